// A snapshot of all the sandbox's files: its diffs, and restoring it.
import { RotateCcw } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { get, post } from '../../api/client';
import type { Diff, Sandbox, Snapshot } from '../../api/types';
import { moment } from '../../lib/format';
import { useResource } from '../../lib/resource';
import { Button } from '../../ui/button';
import { confirmDanger } from '../../ui/dialog';
import { Loaded } from '../../ui/states';
import { Tabs } from '../../ui/tabs';
import { toast } from '../../ui/toast';
import { DiffView } from './diff';

interface SnapshotProps {
  sandbox: Sandbox;
  snapshot: Snapshot;
  previous?: Snapshot;
  onRestored: () => void;
}

const COMPARISONS = [
  { id: 'step', label: 'What led to it' },
  { id: 'since', label: 'What changed since' },
] as const;

function confirmRestore(sandbox: Sandbox, snapshot: Snapshot, onRestored: () => void): void {
  confirmDanger({
    title: `Restore ${sandbox.name}?`,
    text: `All its files go back to how they were on ${moment(snapshot.createdAt)}, and its processes end. What is there now is saved as a snapshot first.`,
    verb: 'Restore',
    action: async () => {
      await post(`/v1/snapshots/${snapshot.id}/restore`, { sandbox: sandbox.id });
      onRestored();
      toast(`Restored ${sandbox.name}.`);
    },
  });
}

export function SnapshotDetail({ sandbox, snapshot, previous, onRestored }: SnapshotProps) {
  const [comparison, setComparison] = useState(
    previous && snapshot.kind === 'checkpoint' ? 'step' : 'since',
  );
  const [from, to] = previous && comparison === 'step' ? [previous.id, snapshot.id] : [snapshot.id];
  const diff = useResource(
    () => get<Diff>(`/v1/snapshots/${from}/diff`, { to, patch: true, sandbox: sandbox.id }),
    [from, to],
  );

  function restored(): void {
    onRestored();
    void diff.reload();
  }

  return (
    <>
      <div class="row wrapping">
        <Tabs
          label="Comparison"
          tabs={COMPARISONS.slice(previous ? 0 : 1)}
          selected={comparison}
          onSelect={setComparison}
        />
        <span class="grow" />
        {previous && comparison === 'step' && (
          <Button onClick={() => confirmRestore(sandbox, previous, restored)}>
            Restore to before
          </Button>
        )}
        <Button
          icon={RotateCcw}
          look="primary"
          onClick={() => confirmRestore(sandbox, snapshot, restored)}
        >
          Restore to this point
        </Button>
      </div>
      {snapshot.kind === 'checkpoint' && snapshot.operation && !previous && (
        <p class="notice">The state before this was pruned.</p>
      )}
      <Loaded resource={diff}>{(data) => <DiffView diff={data} />}</Loaded>
    </>
  );
}
