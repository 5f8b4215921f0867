import type { ComponentChildren } from 'preact';
import type { AuditEntry, SandboxState } from '../api/types';
import { capitalize } from '../lib/format';

export type Tone = 'good' | 'warn' | 'bad' | 'accent' | 'neutral';

export const STATE_TONES: Record<SandboxState, Tone> = {
  running: 'good',
  paused: 'warn',
  stopped: 'neutral',
  failed: 'bad',
  lost: 'bad',
};

export function Badge({
  tone = 'neutral',
  children,
}: {
  tone?: Tone;
  children: ComponentChildren;
}) {
  return <span class={`badge tone-${tone}`}>{children}</span>;
}

export function StateBadge({ state }: { state: SandboxState }) {
  return (
    <Badge tone={STATE_TONES[state] ?? 'neutral'}>
      <span class="dot" />
      {capitalize(state)}
    </Badge>
  );
}

export function OutcomeBadge({ entry: { outcome, exitCode, count = 1 } }: { entry: AuditEntry }) {
  if (outcome === 'ok' && exitCode) return <Badge tone="warn">exit {exitCode}</Badge>;
  if (outcome === 'cancelled') return <Badge>{outcome}</Badge>;
  return (
    <Badge tone={outcome === 'ok' || outcome === 'allowed' ? 'good' : 'bad'}>
      {outcome.replaceAll('_', ' ')}
      {count > 1 && ` ×${count}`}
    </Badge>
  );
}
