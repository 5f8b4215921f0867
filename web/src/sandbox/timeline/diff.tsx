import { ChevronRight, Undo2 } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Diff } from '../../api/types';
import { count, sentence } from '../../lib/format';
import { shortPath } from '../../lib/paths';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { type PatchLine, parsePatch } from './patch';

interface FileProps {
  change: Diff['changes'][number];
  onRevert?: (path: string) => unknown;
}

const TONES = { added: 'good', modified: 'warn', deleted: 'bad' } as const;
const SIGNS = { added: '+', deleted: '−', same: '', hunk: '' };
// Longer diffs, and those of later files, are drawn when they are opened.
const OPEN_LINES = 300;
const OPEN_FILES = 20;
const FILES_AT_ONCE = 200;

function ChangeHeading({ change: { path, kind, isDir, count: folded }, onRevert }: FileProps) {
  return (
    <>
      <span class="mono grow truncate" title={path}>
        {shortPath(path)}
        {isDir && '/'}
      </span>
      {folded && <small class="muted">{count(folded, 'path')}</small>}
      <Badge tone={TONES[kind]}>{kind}</Badge>
      {onRevert && (
        <Button
          icon={Undo2}
          label={`Revert ${shortPath(path)}`}
          look="quiet"
          small
          onClick={() => onRevert(path)}
        />
      )}
    </>
  );
}

function FileDiff({ lines, early, ...file }: FileProps & { lines: PatchLine[]; early: boolean }) {
  const [open, setOpen] = useState(early && lines.length <= OPEN_LINES);
  return (
    <details class="file-diff" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight class="chevron" />
        <ChangeHeading {...file} />
      </summary>
      {open &&
        lines.map(({ kind, text, before, after }) => (
          <div class={`diff-line ${kind}`}>
            <span>{before}</span>
            <span>{after}</span>
            <span>{SIGNS[kind]}</span>
            <pre>{text}</pre>
          </div>
        ))}
    </details>
  );
}

interface DiffProps {
  diff: Diff;
  /** The folder that the patch's paths start from. */
  root?: string;
  onRevert?: FileProps['onRevert'];
  /** They stand beside the number of paths. */
  children?: ComponentChildren;
}

export function DiffView({ diff, root = '', onRevert, children }: DiffProps) {
  const { changes, patch = '', truncated, message } = diff;
  const patches = useMemo(() => parsePatch(patch, root), [patch]);
  const [most, setMost] = useState(FILES_AT_ONCE);
  if (changes.length === 0) return <p class="notice">No file differs.</p>;

  // A folded folder counts itself only if it came or went.
  const total = changes.reduce(
    (sum, { kind, count: folded = 0 }) => sum + folded + Number(!folded || kind !== 'modified'),
    0,
  );
  const patched = changes.filter(({ path }) => patches.has(path)).slice(0, most);
  const unpatched = changes
    .filter(({ path }) => !patches.has(path))
    .slice(0, most - patched.length);

  return (
    <div class="stack">
      <div class="row">
        <p class="muted grow">
          {count(total, 'path')} changed{truncated && ', and more than can be shown'}.{' '}
          {message && sentence(message)}
        </p>
        {children}
      </div>
      {patched.map((change, index) => (
        <FileDiff
          key={change.path}
          change={change}
          lines={patches.get(change.path) ?? []}
          early={index < OPEN_FILES}
          onRevert={onRevert}
        />
      ))}
      {unpatched.length > 0 && (
        <ul class="file-diff rows">
          {unpatched.map((change) => (
            <li key={change.path}>
              <ChangeHeading change={change} onRevert={onRevert} />
            </li>
          ))}
        </ul>
      )}
      {changes.length > most && (
        <Button onClick={() => setMost(most + FILES_AT_ONCE)}>Show more paths</Button>
      )}
    </div>
  );
}
