// The listings of the folders that are open in the tree, kept up to date by events.
import { useEffect, useRef, useState } from 'preact/hooks';
import { post } from '../../api/client';
import { useEvents } from '../../api/events';
import { useRefresh } from '../../api/refresh';
import type { FileEntry } from '../../api/types';
import { WORKSPACE, parentOf } from '../../lib/paths';

export interface Listing {
  entries?: FileEntry[];
  truncated?: boolean;
  error?: Error;
}

export interface Folders {
  open: ReadonlyMap<string, Listing>;
  toggle: (path: string) => void;
  refresh: () => Promise<unknown>;
}

const byKindAndName = (a: FileEntry, b: FileEntry): number =>
  Number(b.isDir) - Number(a.isDir) || a.name.localeCompare(b.name, 'en', { numeric: true });

async function list(sandbox: string, path: string): Promise<Listing> {
  try {
    const listing = await post<Listing>('/v1/file/list', { sandbox, path, showHidden: true });
    return { ...listing, entries: listing.entries?.sort(byKindAndName) ?? [] };
  } catch (error) {
    return { error: error as Error };
  }
}

export function useFolders(sandbox: string): Folders {
  const [open, setOpen] = useState(new Map<string, Listing>([[WORKSPACE, {}]]));
  const stale = useRef(new Set<string>());

  async function load(path: string): Promise<void> {
    const listing = await list(sandbox, path);
    setOpen((old) => (old.has(path) ? new Map(old).set(path, listing) : old));
  }

  const loadStale = useRefresh(sandbox, () => {
    for (const path of stale.current) void load(path);
    stale.current.clear();
  });

  function toggle(path: string): void {
    const within = (other: string) => `${other}/`.startsWith(`${path}/`);
    if (open.has(path))
      return setOpen((old) => new Map([...old].filter(([other]) => !within(other))));
    setOpen((old) => new Map(old).set(path, {}));
    void load(path);
  }

  useEffect(() => void load(WORKSPACE), []);
  useEvents(sandbox, (event) => {
    if (event.type === 'overflow') for (const path of open.keys()) stale.current.add(path);
    else if (event.type === 'file' && open.has(parentOf(event.path)))
      stale.current.add(parentOf(event.path));
    if (stale.current.size > 0) loadStale();
  });

  return { open, toggle, refresh: () => Promise.all([...open.keys()].map(load)) };
}
