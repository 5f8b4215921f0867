// A sandbox's audit entries and snapshots, as one list with the newest first.
import { get } from '../../api/client';
import type { AuditEntry, AuditPage, Snapshot } from '../../api/types';
import { type Resource, useResource } from '../../lib/resource';

export type Filter = 'all' | 'calls' | 'denials' | 'snapshots';

/** A call that left a checkpoint has both an entry and a snapshot. */
export interface Happening {
  key: string;
  time: string;
  entry?: AuditEntry;
  snapshot?: Snapshot;
  /** The snapshot before this one. */
  previous?: Snapshot;
}

export interface Happenings {
  items: Happening[];
  more: boolean;
}

// Looking around, the console's own included, would bury the work. The audit page has it all.
const LOOKING = /_(list|get|usage|stream|diff|logs|tabs|forward|enter)$/;
const PAGE_SIZE = 500;

export const isDenial = (entry?: AuditEntry): boolean => entry?.outcome === 'denied';

function isWorthShowing({ operation, outcome }: AuditEntry): boolean {
  if (outcome === 'allowed') return false;
  const failed = outcome !== 'ok' && outcome !== 'cancelled';
  return failed || !(LOOKING.test(operation) || operation === 'snapshot_create');
}

async function loadEntries(sandbox: string, filter: Filter, wanted: number): Promise<AuditPage> {
  const outcome = filter === 'denials' ? 'denied' : undefined;
  const entries: AuditEntry[] = [];
  let cursor: number | undefined;
  do {
    const limit = Math.min(wanted - entries.length, PAGE_SIZE);
    const page = await get<AuditPage>('/v1/audit', { sandbox, outcome, limit, cursor });
    entries.push(...page.entries);
    cursor = page.nextCursor;
  } while (cursor && entries.length < wanted);
  return { entries, nextCursor: cursor };
}

function merge(entries: AuditEntry[], snapshots: Snapshot[]): Happening[] {
  const byKey = new Map<string, Happening>();
  for (const [index, snapshot] of snapshots.entries()) {
    const { id: key, createdAt: time } = snapshot;
    byKey.set(key, { key, time, snapshot, previous: snapshots[index - 1] });
  }
  for (const entry of entries.filter(isWorthShowing)) {
    const key = entry.checkpoint ?? String(entry.id);
    byKey.set(key, { ...byKey.get(key), key, time: entry.time, entry });
  }
  return [...byKey.values()].sort((a, b) => b.time.localeCompare(a.time));
}

const FILTERS: Record<Filter, (happening: Happening) => unknown> = {
  all: () => true,
  calls: ({ entry }) => entry && entry.operation !== 'egress',
  denials: ({ entry }) => isDenial(entry),
  snapshots: ({ snapshot }) => snapshot,
};

async function load(sandbox: string, filter: Filter, depth: number): Promise<Happenings> {
  const [{ entries, nextCursor }, { snapshots }] = await Promise.all([
    loadEntries(sandbox, filter, depth),
    get<{ snapshots: Snapshot[] }>('/v1/snapshots', { sandbox }),
  ]);
  const items = merge(entries, snapshots).filter(FILTERS[filter]);
  return { items, more: Boolean(nextCursor) && filter !== 'snapshots' };
}

/** `depth` is how many audit entries to look through. It counts from the next load. */
export function useHappenings(
  sandbox: string,
  filter: Filter,
  depth: number,
): Resource<Happenings> {
  return useResource(() => load(sandbox, filter, depth), [sandbox, filter], 2000);
}
