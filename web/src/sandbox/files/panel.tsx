import { Download, RotateCw, Upload as UploadIcon } from 'lucide-preact';
import { useRef, useState } from 'preact/hooks';
import { useSession } from '../../api/session';
import type { FileEntry, Sandbox } from '../../api/types';
import { count } from '../../lib/format';
import { WORKSPACE } from '../../lib/paths';
import { Button } from '../../ui/button';
import { showMenu } from '../../ui/menu';
import { attempt, toast } from '../../ui/toast';
import { owns } from '../access';
import { useFolders } from './folders';
import { fileMenu } from './menu';
import { showPreview } from './preview';
import type { Upload } from './tar';
import { download, droppedUploads, upload, uploadsOf } from './transfer';
import { FileTree } from './tree';

interface PanelProps {
  sandbox: Sandbox;
  onOpen: (path: string) => unknown;
}

function folderUnder({ target }: DragEvent): string {
  return (target as Element).closest<HTMLElement>('[data-folder]')?.dataset.folder ?? WORKSPACE;
}

function useUploader(sandbox: string) {
  const [progress, setProgress] = useState<string>();

  async function send(folder: string, uploads: Upload[]): Promise<void> {
    if (uploads.length === 0) return;
    const files = count(uploads.filter(({ file }) => file).length, 'file');
    const show = (sent: number) => setProgress(`Uploading ${files}: ${Math.floor(sent * 100)}%`);
    try {
      show(0);
      await upload(sandbox, folder, uploads, show);
      toast(`Uploaded ${files} to ${folder}.`);
    } finally {
      setProgress(undefined);
    }
  }

  return { progress, send };
}

export function FilesPanel({ sandbox, onOpen }: PanelProps) {
  const { id } = sandbox;
  const mayFork = owns(useSession(), sandbox);
  const folders = useFolders(id);
  const { progress, send } = useUploader(id);
  const [dropTarget, setDropTarget] = useState<string>();
  const picker = useRef<HTMLInputElement>(null);
  const open = ({ path }: FileEntry) => void attempt(() => onOpen(path));

  function onDragOver(event: DragEvent): void {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    setDropTarget(folderUnder(event));
  }

  function onDrop(event: DragEvent): void {
    const { dataTransfer } = event;
    const folder = folderUnder(event);
    event.preventDefault();
    setDropTarget(undefined);
    if (dataTransfer) void attempt(async () => send(folder, await droppedUploads(dataTransfer)));
  }

  function onPick(event: Event): void {
    const input = event.currentTarget as HTMLInputElement;
    const uploads = uploadsOf(input.files ?? []);
    input.value = '';
    void attempt(() => send(WORKSPACE, uploads));
  }

  return (
    <section
      class={`layer ${dropTarget === WORKSPACE ? 'drop-target' : ''}`}
      aria-label="Workspace"
      onDragOver={onDragOver}
      onDragLeave={() => setDropTarget(undefined)}
      onDrop={onDrop}
    >
      <header class="toolbar tight">
        <h2 class="grow">Workspace</h2>
        <Button
          icon={UploadIcon}
          label="Upload files"
          look="quiet"
          small
          onClick={() => picker.current?.click()}
        />
        <Button
          icon={Download}
          label="Download the workspace"
          look="quiet"
          small
          onClick={() => download(id, { path: WORKSPACE, isDir: true })}
        />
        <Button
          icon={RotateCw}
          label="Refresh the files"
          look="quiet"
          small
          onClick={folders.refresh}
        />
        <input ref={picker} type="file" multiple hidden onChange={onPick} />
      </header>
      <FileTree
        folders={folders}
        dropTarget={dropTarget}
        onOpen={open}
        onPreview={({ path }) => showPreview(id, path)}
        onMenu={(entry, row) =>
          showMenu(
            row,
            fileMenu({ sandbox: id, entry }, mayFork, () => open(entry)),
          )
        }
      />
      <div class="statusbar muted" role="status">
        {progress && <span class="spinner" />}
        <span class="truncate">{progress ?? 'Drop files or folders to upload'}</span>
      </div>
    </section>
  );
}
