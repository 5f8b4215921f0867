import { fileUrl, request, url } from '../../api/client';
import type { FileEntry } from '../../api/types';

export interface Upload {
  /** Beneath the folder that it goes to. */
  path: string;
  file: File;
}

async function childrenOf(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const children: FileSystemEntry[] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((...settle) =>
      reader.readEntries(...settle),
    );
    if (batch.length === 0) return children;
    children.push(...batch);
  }
}

async function uploadsIn(entry: FileSystemEntry): Promise<Upload[]> {
  if (entry.isDirectory) {
    const children = await childrenOf(entry as FileSystemDirectoryEntry);
    return (await Promise.all(children.map(uploadsIn))).flat();
  }
  const file = await new Promise<File>((...settle) =>
    (entry as FileSystemFileEntry).file(...settle),
  );
  return [{ path: entry.fullPath.slice(1), file }];
}

export const uploadsOf = (files: Iterable<File>): Upload[] =>
  [...files].map((file) => ({ path: file.name, file }));

/** All the files of a drop, those in folders too. */
export async function droppedUploads({ items, files }: DataTransfer): Promise<Upload[]> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (entries.length === 0) return uploadsOf(files);
  return (await Promise.all(entries.map(uploadsIn))).flat();
}

export async function upload(sandbox: string, folder: string, { path, file }: Upload) {
  const headers = { 'Content-Type': 'application/octet-stream' };
  await request(fileUrl(sandbox, `${folder}/${path}`), { method: 'PUT', headers, body: file });
}

export function download(sandbox: string, { path, isDir }: Pick<FileEntry, 'path' | 'isDir'>) {
  const href = isDir
    ? url('/v1/archive', { sandbox, path, format: 'zip' })
    : fileUrl(sandbox, path);
  Object.assign(document.createElement('a'), { href, download: '' }).click();
}
