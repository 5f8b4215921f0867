import { fileUrl, put, url } from '../../api/client';
import type { FileEntry } from '../../api/types';
import { type Upload, tarOf } from './tar';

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
  const path = entry.fullPath.slice(1);
  if (entry.isDirectory) {
    const children = await childrenOf(entry as FileSystemDirectoryEntry);
    return [{ path }, ...(await Promise.all(children.map(uploadsIn))).flat()];
  }
  const file = await new Promise<File>((...settle) =>
    (entry as FileSystemFileEntry).file(...settle),
  );
  return [{ path, file }];
}

export const uploadsOf = (files: Iterable<File>): Upload[] =>
  [...files].map((file) => ({ path: file.name, file }));

/** All the files and folders of a drop, at any depth. */
export async function droppedUploads({ items, files }: DataTransfer): Promise<Upload[]> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (entries.length === 0) return uploadsOf(files);
  return (await Promise.all(entries.map(uploadsIn))).flat();
}

/** Several files go as one archive, so that all arrive or none, and one undo takes them back. */
export async function upload(
  sandbox: string,
  folder: string,
  uploads: Upload[],
  onProgress: (sent: number) => void,
) {
  const [only] = uploads;
  if (uploads.length === 1 && only?.file) {
    await put(fileUrl(sandbox, `${folder}/${only.path}`), only.file, onProgress);
    return;
  }
  // The archive's modes are only guesses.
  const target = url('/v1/archive', { sandbox, path: folder, keepModes: true });
  await put(target, await tarOf(uploads), onProgress);
}

export function download(sandbox: string, { path, isDir }: Pick<FileEntry, 'path' | 'isDir'>) {
  const href = isDir
    ? url('/v1/archive', { sandbox, path, format: 'zip' })
    : fileUrl(sandbox, path);
  Object.assign(document.createElement('a'), { href, download: '' }).click();
}
