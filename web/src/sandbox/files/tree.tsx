import { ChevronRight, Ellipsis, File, FileSymlink, Folder, FolderOpen } from 'lucide-preact';
import { useState } from 'preact/hooks';
import type { FileEntry } from '../../api/types';
import { sentence } from '../../lib/format';
import { WORKSPACE, parentOf } from '../../lib/paths';
import { VERTICAL, moveFocus } from '../../ui/keys';
import type { Folders, Listing } from './folders';

interface TreeProps {
  folders: Folders;
  dropTarget?: string;
  onOpen: (entry: FileEntry) => void;
  onPreview: (entry: FileEntry) => void;
  onMenu: (entry: FileEntry, row: HTMLElement) => void;
}

type Line = { level: number } & ({ entry: FileEntry } | { note: string; folder: string });

function noteOn({ entries, truncated, error }: Listing): string | undefined {
  if (error) return sentence(error.message);
  if (!entries) return 'Loading…';
  if (truncated) return 'There are more files than can be shown.';
  return entries.length === 0 ? 'Empty' : undefined;
}

function linesOf(folders: Folders, folder: string, level: number): Line[] {
  const listing = folders.open.get(folder);
  if (!listing) return [];

  const note = noteOn(listing);
  const lines = (listing.entries ?? []).flatMap(({ name, ...rest }) => {
    // By way of a link, the server's path would be that of another row.
    const entry = { ...rest, name, path: `${folder}/${name}` };
    return [{ level, entry }, ...(entry.isDir ? linesOf(folders, entry.path, level + 1) : [])];
  });
  return note ? [...lines, { level, note, folder }] : lines;
}

function iconOf({ isDir, link }: FileEntry, expanded: boolean) {
  if (isDir) return expanded ? FolderOpen : Folder;
  return link ? FileSymlink : File;
}

interface RowProps extends TreeProps {
  entry: FileEntry;
  level: number;
  tabbable: boolean;
  onFocus: () => void;
}

function Row({ entry, level, folders, ...props }: RowProps) {
  const expanded = folders.open.has(entry.path);
  const Icon = iconOf(entry, expanded);
  const activate = () => (entry.isDir ? folders.toggle(entry.path) : props.onOpen(entry));

  function openMenu(event: Event): void {
    event.preventDefault();
    event.stopPropagation();
    props.onMenu(entry, (event.currentTarget as Element).closest('[role=treeitem]') as HTMLElement);
  }

  function onKeyDown(event: KeyboardEvent): void {
    const toggles = entry.isDir && [' ', expanded ? 'ArrowLeft' : 'ArrowRight'].includes(event.key);
    if (event.key === 'Enter' || toggles) activate();
    else if (event.key === ' ') props.onPreview(entry);
    else if (event.key === 'F10' && event.shiftKey) openMenu(event);
    else return;
    event.preventDefault();
  }

  return (
    <div
      role="treeitem"
      class={`tree-row ${props.dropTarget === entry.path ? 'drop-target' : ''}`}
      style={{ '--level': level }}
      aria-label={entry.name}
      aria-level={level}
      aria-expanded={entry.isDir ? expanded : undefined}
      data-folder={entry.isDir ? entry.path : parentOf(entry.path)}
      tabIndex={props.tabbable ? 0 : -1}
      onFocus={props.onFocus}
      onClick={activate}
      onKeyDown={onKeyDown}
      onContextMenu={openMenu}
    >
      <ChevronRight class="chevron" />
      <Icon class={entry.isDir ? 'tone-accent' : 'muted'} />
      <span class="grow truncate">{entry.name}</span>
      <button
        class="button quiet small icon-only"
        aria-label={`Actions for ${entry.name}`}
        tabIndex={-1}
        onClick={openMenu}
      >
        <Ellipsis />
      </button>
    </div>
  );
}

export function FileTree(props: TreeProps) {
  const [focused, setFocused] = useState<string>();
  const lines = linesOf(props.folders, WORKSPACE, 1);
  const paths = lines.flatMap((line) => ('entry' in line ? line.entry.path : []));
  const tabStop = paths.find((path) => path === focused) ?? paths[0];

  return (
    <div
      class="tree"
      role="tree"
      aria-label="Files"
      onKeyDown={(event) => moveFocus(event, '[role=treeitem]', VERTICAL)}
    >
      {lines.map((line) =>
        'entry' in line ? (
          <Row
            key={line.entry.path}
            {...props}
            {...line}
            tabbable={line.entry.path === tabStop}
            onFocus={() => setFocused(line.entry.path)}
          />
        ) : (
          <small
            key={`${line.folder}/`}
            class="tree-note"
            style={{ '--level': line.level }}
            data-folder={line.folder}
          >
            {line.note}
          </small>
        ),
      )}
    </div>
  );
}
