// A sandbox's calls, the history of its workspace and its snapshots, as one list with the newest first.
import { useMemo } from 'preact/hooks';
import { get } from '../../api/client';
import { useSession } from '../../api/session';
import type {
  AuditEntry,
  AuditPage,
  Change,
  HistoryPage,
  Sandbox,
  Snapshot,
} from '../../api/types';
import { type Resource, useResource } from '../../lib/resource';
import { mayEnter } from '../access';
import { Feed } from './feed';

export type Filter = 'all' | 'changes' | 'calls' | 'denials' | 'snapshots';

/** A call that changed files has an entry, and a change or a snapshot or both. */
export interface Happening {
  key: string;
  time: string;
  entry?: AuditEntry;
  change?: Change;
  snapshot?: Snapshot;
  /** The snapshot with the state before a checkpoint, unless it has been deleted. */
  previous?: Snapshot;
}

export interface Happenings {
  items: Happening[];
  more: boolean;
}

// Looking around, the console's own included, would bury the work. The audit page has it all.
const LOOKING = /_(list|get|usage|stream|diff|patch|logs|tabs|forward|enter)$/;
const PAGE_SIZE = 200;
// Where nearly all calls only look, a load gives up before it has read the whole audit trail.
const MOST_PAGES_AT_ONCE = 5;

export const isDenial = (entry?: AuditEntry): boolean => entry?.outcome === 'denied';

function isWorthShowing({ operation, outcome, checkpoint }: AuditEntry): boolean {
  if (outcome === 'allowed') return false;
  const failed = outcome !== 'ok' && outcome !== 'cancelled';
  const isDryRun = operation.startsWith('workspace_') && !checkpoint;
  return failed || !(LOOKING.test(operation) || isDryRun || operation === 'snapshot_create');
}

/** The parts of one call arrive at different times, so all are filed under its request. */
function merge(entries: AuditEntry[], changes: Change[], snapshots: Snapshot[]): Happening[] {
  const byKey = new Map<string, Happening>();

  function add(
    part: 'entry' | 'change' | 'snapshot',
    keys: unknown[],
    fields: Omit<Happening, 'key'>,
  ) {
    const key = String(keys.find((each) => each && !byKey.get(String(each))?.[part]));
    byKey.set(key, { ...fields, ...byKey.get(key), key });
  }

  for (const change of changes) {
    const request = change.source === 'call' && change.requestId;
    add('change', [request, change.id], { time: change.createdAt, change });
  }
  const byId = new Map(snapshots.map((snapshot) => [snapshot.id, snapshot]));
  for (const snapshot of snapshots) {
    const request = snapshot.kind === 'checkpoint' && snapshot.operation && snapshot.requestId;
    const previous = byId.get(snapshot.previous ?? '');
    add('snapshot', [request, snapshot.id], { time: snapshot.createdAt, snapshot, previous });
  }
  for (const entry of entries.filter(isWorthShowing))
    add('entry', [entry.checkpoint && entry.requestId, entry.id], { time: entry.time, entry });

  return [...byKey.values()].sort((a, b) => Number(b.time > a.time) - Number(b.time < a.time));
}

const FILTERS: Record<Filter, (happening: Happening) => unknown> = {
  all: () => true,
  changes: ({ change }) => change,
  calls: ({ entry }) => entry && entry.operation !== 'egress',
  denials: ({ entry }) => isDenial(entry),
  snapshots: ({ snapshot }) => snapshot,
};

function auditFeed(sandbox: string, outcome?: string): Feed<AuditEntry> {
  return new Feed(async (cursor) => {
    const page = await get<AuditPage>('/v1/audit', { sandbox, outcome, cursor, limit: PAGE_SIZE });
    return { items: page.entries, next: page.nextCursor };
  });
}

function historyFeed(sandbox: string): Feed<Change> {
  return new Feed(async (before) => {
    const query = { sandbox, before, limit: PAGE_SIZE, fold: true };
    const page = await get<HistoryPage>('/v1/history', query);
    return { items: page.entries, next: page.next };
  });
}

/** Gives a function that loads what is new, and older pages until it has `wanted` items. */
function loader(sandbox: string, filter: Filter, readsHistory: boolean) {
  const has = (...filters: Filter[]) => filters.includes(filter) || undefined;
  const audit =
    has('all', 'calls', 'denials') && auditFeed(sandbox, filter === 'denials' ? 'denied' : '');
  const history = readsHistory ? has('all', 'changes', 'calls') && historyFeed(sandbox) : undefined;
  let asked = 0;

  /** The feed that reaches back least. Before its last item, the list would have gaps. */
  function shortest() {
    const ends = [
      { feed: audit, time: audit?.items.at(-1)?.time ?? '' },
      { feed: history, time: history?.items.at(-1)?.createdAt ?? '' },
    ].filter(({ feed }) => feed?.next !== undefined);
    return ends.sort((a, b) => b.time.localeCompare(a.time))[0];
  }

  async function load(wanted: number): Promise<Happenings> {
    const [listing] = await Promise.all([
      has('all', 'calls', 'snapshots') &&
        get<{ snapshots: Snapshot[] }>('/v1/snapshots', { sandbox }),
      audit?.refresh(),
      // A sandbox whose node is lost still has its calls.
      history
        ?.refresh()
        .catch((error) => (filter === 'changes' ? Promise.reject(error) : undefined)),
    ]);

    for (let pages = wanted > asked ? MOST_PAGES_AT_ONCE : 0; ; pages--) {
      const end = shortest();
      const items = merge(
        audit?.items ?? [],
        history?.items ?? [],
        listing?.snapshots ?? [],
      ).filter((item) => item.time >= (end?.time ?? '') && FILTERS[filter](item));
      if (!end || pages === 0 || items.length >= wanted) {
        asked = wanted;
        return { items, more: Boolean(end) };
      }
      await end.feed?.extend();
    }
  }

  // Two loads at once would add the same page twice.
  let last: Promise<unknown> = Promise.resolve();
  return (wanted: number) => {
    const result = last.then(() => load(wanted));
    last = result.catch(() => undefined);
    return result;
  };
}

/** A larger `wanted` counts from the next load. */
export function useHappenings(
  sandbox: Sandbox,
  filter: Filter,
  wanted: number,
): Resource<Happenings> {
  const keys = [sandbox.id, filter, mayEnter(useSession(), sandbox)] as const;
  const load = useMemo(() => loader(...keys), keys);
  return useResource(() => load(wanted), [...keys], 2000);
}
