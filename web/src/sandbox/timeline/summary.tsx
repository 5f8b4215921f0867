import {
  AppWindow,
  Box,
  Camera,
  Code,
  FileText,
  Globe,
  History,
  Laptop,
  ListChecks,
  type LucideIcon,
  Radio,
  ShieldBan,
  SquareTerminal,
  Undo2,
} from 'lucide-preact';
import { useSession } from '../../api/session';
import type { Change, Snapshot } from '../../api/types';
import { clock, count, day, moment } from '../../lib/format';
import { Badge, OutcomeBadge } from '../../ui/badge';
import { type Happening, isDenial } from './happenings';

const FAMILY_ICONS: Record<string, LucideIcon> = {
  shell: SquareTerminal,
  terminal: SquareTerminal,
  file: FileText,
  code: Code,
  browser: Globe,
  port: Radio,
  app: AppWindow,
  vscode: Code,
  egress: ShieldBan,
  snapshot: Camera,
  archive: FileText,
  workspace: Undo2,
  job: ListChecks,
  editor: Code,
  host: Laptop,
  start: History,
};

const SNAPSHOT_KINDS: Record<Snapshot['kind'], string> = {
  manual: 'Snapshot',
  checkpoint: 'Checkpoint',
  fork: 'Snapshot for a fork',
  restore: 'Snapshot before a restore',
  move: 'Moving to another node',
  import: 'Imported snapshot',
};

const SOURCES: Record<Change['source'], string> = {
  start: 'Start of the history',
  call: 'Calls',
  job: 'Job',
  terminal: 'Terminal',
  editor: 'Editor',
  host: 'On the host',
  sandbox: 'A program in the sandbox',
  mixed: 'Several changes',
};

export function titleOf({ entry, change, snapshot }: Happening): string {
  if (entry?.operation === 'egress') return 'Connection';
  if (change && change.source !== 'call')
    return `${SOURCES[change.source]} ${change.job ?? ''}`.trim();
  const operation = entry?.operation ?? change?.operation ?? snapshot?.operation;
  return operation ?? (change ? SOURCES.call : SNAPSHOT_KINDS[snapshot?.kind ?? 'manual']);
}

export const captionOf = ({ entry, change, snapshot }: Happening): string | undefined =>
  entry?.detail ?? change?.detail ?? snapshot?.detail;

const BUS_KEY = '(bus)';

/** A call on the bus is filed under the owner, whoever started the program that made it. */
export function authorOf(
  { user, key }: { user?: string; key?: string },
  me?: string,
): string | undefined {
  if (key === BUS_KEY) return 'a program in the sandbox';
  if (!key) return user;
  return user === me ? key : `${user}, with the key ${key}`;
}

function shortTime(time: string): string {
  return day(time) === day(new Date().toISOString()) ? clock(time) : day(time);
}

function ChangeCounts({ change: { added, modified, deleted } }: { change: Change }) {
  const parts = [
    { tone: 'good', sign: '+', amount: added, kind: 'added' },
    { tone: 'warn', sign: '~', amount: modified, kind: 'modified' },
    { tone: 'bad', sign: '−', amount: deleted, kind: 'deleted' },
  ].filter(({ amount }) => amount > 0);

  return (
    <small class="counts mono">
      {parts.map(({ tone, sign, amount, kind }) => (
        <span key={kind} class={`tone-${tone}`} title={`${count(amount, 'path')} ${kind}`}>
          {sign}
          {amount.toLocaleString('en')}
        </span>
      ))}
    </small>
  );
}

export function HappeningSummary({ happening }: { happening: Happening }) {
  const { entry, change, snapshot, time } = happening;
  const me = useSession().user;
  const operation =
    entry?.operation ?? (change?.source === 'call' ? change.operation : change?.source);
  const family = operation?.split('_')[0] ?? 'snapshot';
  const caller = entry ?? change;
  const paths = change?.paths.map(({ path }) => path).join(', ');
  const Icon = FAMILY_ICONS[family] ?? Box;
  const tone = isDenial(entry) ? 'bad' : (change ?? snapshot) ? 'accent' : 'neutral';
  const name = snapshot?.name === snapshot?.id ? undefined : snapshot?.name;
  const failed = entry && (entry.outcome !== 'ok' || Boolean(entry.exitCode));

  return (
    <>
      <span class={`tile tone-${tone}`}>
        <Icon />
      </span>
      <span class="grow">
        <span class="truncate">
          <span class="name">{titleOf(happening)}</span>
          {caller?.key && <span class="muted"> by {authorOf(caller, me)}</span>}
        </span>
        <small class="mono truncate">{captionOf(happening) ?? paths ?? name}</small>
        {snapshot?.kind === 'checkpoint' && !snapshot.operation && !name && (
          <small class="truncate">The files as they were between two calls</small>
        )}
      </span>
      {change && <ChangeCounts change={change} />}
      {entry && snapshot && !change && <Badge tone="accent">changed files</Badge>}
      {failed && <OutcomeBadge entry={entry} />}
      <time class="muted" dateTime={time} title={moment(time)}>
        {shortTime(time)}
      </time>
    </>
  );
}
