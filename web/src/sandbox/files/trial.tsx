// Runs a file in a fork that has no network, and is deleted afterwards.
import { Play } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { get, post, remove } from '../../api/client';
import type { CommandResult, Diff, Sandbox } from '../../api/types';
import { duration } from '../../lib/format';
import { baseName, extensionOf, parentOf, shellQuote } from '../../lib/paths';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { Dialog } from '../../ui/dialog';
import { FormError, useSubmit } from '../../ui/form';
import { DiffView } from '../timeline/diff';

interface Trial {
  result: CommandResult;
  diff: Diff;
}

const TIMEOUT_SECONDS = 30;
// The fork goes even if this page is closed first.
const TTL_SECONDS = 300;
const INTERPRETERS = new Map([
  ['py', 'python3'],
  ['js', 'node'],
  ['mjs', 'node'],
  ['cjs', 'node'],
  ['sh', 'bash'],
]);

function commandFor(path: string): string {
  const file = shellQuote(`./${baseName(path)}`);
  const interpreter = INTERPRETERS.get(extensionOf(path));
  return interpreter ? `${interpreter} ${file}` : `chmod +x ${file} && ${file}`;
}

async function runInFork(original: string, command: string, workDir: string): Promise<Trial> {
  const name = `throwaway-${Date.now().toString(36)}`;
  const settings = { name, network: { mode: 'none' }, ttl: TTL_SECONDS, checkpoints: false };
  const { id: sandbox, snapshot } = await post<Sandbox>(`/v1/sandboxes/${original}/fork`, settings);
  try {
    const call = { sandbox, command, workDir, timeout: TIMEOUT_SECONDS };
    const result = await post<CommandResult>('/v1/shell/exec', call);
    const diff = await get<Diff>(`/v1/snapshots/${snapshot}/diff`, { sandbox, patch: true });
    return { result, diff };
  } finally {
    await remove(`/v1/sandboxes/${sandbox}`);
  }
}

function Report({ trial: { result, diff } }: { trial: Trial }) {
  return (
    <>
      <div class="row">
        <h3>Output</h3>
        <Badge tone={result.exitCode === 0 ? 'good' : 'bad'}>
          {result.timedOut ? 'timed out' : `exit ${result.exitCode}`}
        </Badge>
        <span class="muted">{duration(result.durationMs)}</span>
      </div>
      <pre class="output">{result.stdout + result.stderr || 'No output.'}</pre>
      {result.networkDenied && (
        <p class="notice bad">It tried to reach {result.networkDenied.join(', ')}.</p>
      )}
      <h3>What it changed in the fork</h3>
      <DiffView diff={diff} />
    </>
  );
}

export function TrialRun({ sandbox, path }: { sandbox: string; path: string }) {
  const [trial, setTrial] = useState<Trial>();
  const { submit, busy, error } = useSubmit(async ({ command = '' }) => {
    setTrial(undefined);
    setTrial(await runInFork(sandbox, command, parentOf(path)));
  });

  return (
    <Dialog title={`Run ${baseName(path)} in a throwaway fork`} wide>
      <div class="dialog-body stack">
        <p class="muted">
          It gets {TIMEOUT_SECONDS} seconds in a copy of this sandbox that has no network. The copy
          is then deleted, and nothing here changes.
        </p>
        <form class="row" onSubmit={submit}>
          <input
            class="grow mono"
            name="command"
            aria-label="Command"
            defaultValue={commandFor(path)}
            spellcheck={false}
            required
          />
          <Button type="submit" icon={Play} look="primary" busy={busy}>
            Run
          </Button>
        </form>
        <FormError error={error} />
        {trial && <Report trial={trial} />}
      </div>
    </Dialog>
  );
}
