import { ChevronRight } from 'lucide-preact';
import { useMemo, useState } from 'preact/hooks';
import type { Diff } from '../../api/types';
import { count } from '../../lib/format';
import { shortPath } from '../../lib/paths';
import { Badge } from '../../ui/badge';
import { type PatchLine, parsePatch } from './patch';

type Change = Diff['changes'][number];

const TONES = { added: 'good', modified: 'warn', deleted: 'bad' } as const;
const SIGNS = { added: '+', deleted: '−', same: '', hunk: '' };
// Longer diffs, and those of later files, are drawn when they are opened.
const OPEN_LINES = 300;
const OPEN_FILES = 20;

function ChangeHeading({ change: { path, kind, isDir } }: { change: Change }) {
  return (
    <>
      <span class="mono grow truncate" title={path}>
        {shortPath(path)}
        {isDir && '/'}
      </span>
      <Badge tone={TONES[kind]}>{kind}</Badge>
    </>
  );
}

function FileDiff({
  change,
  lines,
  early,
}: {
  change: Change;
  lines: PatchLine[];
  early: boolean;
}) {
  const [open, setOpen] = useState(early && lines.length <= OPEN_LINES);
  return (
    <details class="file-diff" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight class="chevron" />
        <ChangeHeading change={change} />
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

export function DiffView({ diff: { changes, patch = '', truncated } }: { diff: Diff }) {
  const patches = useMemo(() => parsePatch(patch), [patch]);
  const unpatched = changes.filter(({ path }) => !patches.has(path));
  if (changes.length === 0) return <p class="notice">No file differs.</p>;

  return (
    <div class="stack">
      <p class="muted">
        {count(changes.length, 'path')} changed{truncated && ', and more than can be shown'}.
      </p>
      {changes
        .filter(({ path }) => patches.has(path))
        .map((change, index) => (
          <FileDiff
            key={change.path}
            change={change}
            lines={patches.get(change.path) ?? []}
            early={index < OPEN_FILES}
          />
        ))}
      {unpatched.length > 0 && (
        <ul class="file-diff rows">
          {unpatched.map((change) => (
            <li key={change.path}>
              <ChangeHeading change={change} />
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
