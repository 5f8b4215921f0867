// An entry of the workspace's history: its diff, and the ways back.
import { Download, RotateCcw, Undo2 } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { ApiError, get, post, url } from '../../api/client';
import type { Change, Diff, Outcome, PathProblem, Sandbox } from '../../api/types';
import { count, moment, sentence } from '../../lib/format';
import { WORKSPACE, shortPath } from '../../lib/paths';
import { useResource } from '../../lib/resource';
import { Button } from '../../ui/button';
import { confirmDanger } from '../../ui/dialog';
import { Loaded, Prose } from '../../ui/states';
import { toast } from '../../ui/toast';
import { DiffView } from './diff';

interface ChangeProps {
  sandbox: Sandbox;
  change: Change;
  onChanged: () => unknown;
}

/** A refusal names only the first conflicts, so they are asked for again as a dry run's result. */
async function undo(sandbox: string, checkpoint?: string, paths?: string[]): Promise<Outcome> {
  const send = (dryRun?: true) =>
    post<Outcome>('/v1/history/undo', { sandbox, checkpoint, paths, dryRun });
  return send().catch(async (error) => {
    const plan = error instanceof ApiError && error.status === 409 ? await send(true) : undefined;
    return plan?.conflicts?.length ? plan : Promise.reject(error);
  });
}

function Problems({ title, problems }: { title: string; problems?: PathProblem[] }) {
  // The button of a file may be far below.
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => void notice.current?.scrollIntoView({ block: 'nearest' }), [problems]);
  if (!problems?.length) return null;

  return (
    <div ref={notice} class="notice bad problems" role="alert">
      <strong>{title}</strong>
      <ul>
        {problems.map(({ path, reason }) => (
          <li key={path}>
            <code>{shortPath(path)}</code>: {reason}
          </li>
        ))}
      </ul>
    </div>
  );
}

function OutcomeNotes({ outcome: { conflicts, notRestored, message } }: { outcome: Outcome }) {
  if (conflicts?.length) {
    const title =
      'Nothing was changed, because of later work. You can still revert the other files, or restore to before.';
    return <Problems title={title} problems={conflicts} />;
  }
  return (
    <>
      <Problems title="These could not be brought back." problems={notRestored} />
      {message && (
        <p class="notice" role="status">
          <span>
            <Prose text={sentence(message)} />
          </span>
        </p>
      )}
    </>
  );
}

function ChangeDiff({
  sandbox,
  change,
  onRevert,
}: Omit<ChangeProps, 'onChanged'> & { onRevert: (path: string) => unknown }) {
  const range = { sandbox: sandbox.id, to: change.id };
  const diff = useResource(
    () => get<Diff>(`/v1/snapshots/${change.previous}/diff`, { ...range, patch: true }),
    [change.id],
  );
  return (
    <Loaded resource={diff}>
      {(data) => (
        <DiffView diff={data} root={WORKSPACE} onRevert={onRevert}>
          <a
            class="button quiet small"
            href={url('/v1/history/patch', { ...range, from: change.previous })}
            download={`${change.id}.patch`}
          >
            <Download />
            Patch
          </a>
        </DiffView>
      )}
    </Loaded>
  );
}

export function ChangeDetail({ sandbox, change, onChanged }: ChangeProps) {
  const [outcome, setOutcome] = useState<Outcome>();
  const { id, previous, merged = 1 } = change;

  function report(done: string, result: Outcome): void {
    const { checkpoint, conflicts } = result;
    setOutcome(result);
    onChanged();
    // With `checkpoints` on it is a snapshot's id, and a plain undo must do.
    const entry = checkpoint?.startsWith('ck_') ? checkpoint : undefined;
    const run = async () => report('Put it back', await undo(sandbox.id, entry));
    if (checkpoint) toast(`${done}.`, { label: 'Take that back', run });
    else if (!conflicts?.length) toast('Nothing needed to change.');
  }

  function confirmRestore(checkpoint: string, when: string): void {
    confirmDanger({
      title: `Restore the workspace of ${sandbox.name}?`,
      text: `Its files go back to how they were ${when} ${moment(change.createdAt)}. No process ends, what was changed on the host stays, and you can undo this.`,
      verb: 'Restore',
      action: async () => {
        const route = `/v1/snapshots/${checkpoint}/restore`;
        report('Restored the workspace', await post<Outcome>(route, { sandbox: sandbox.id }));
      },
    });
  }

  const revert = async (path: string) =>
    report(`Reverted ${shortPath(path)}`, await undo(sandbox.id, id, [path]));

  return (
    <>
      <div class="row wrapping">
        {previous && (
          <>
            <Button
              icon={Undo2}
              look="primary"
              onClick={async () => report('Undid the change', await undo(sandbox.id, id))}
            >
              Undo
            </Button>
            <Button
              icon={RotateCcw}
              onClick={() => confirmRestore(previous, 'before this change of')}
            >
              Restore to before
            </Button>
          </>
        )}
        <Button onClick={() => confirmRestore(id, 'on')}>Restore to this point</Button>
        <span class="mono muted">{id}</span>
      </div>
      {outcome && <OutcomeNotes outcome={outcome} />}
      {merged > 1 && (
        <p class="notice">This stands for {count(merged, 'older change')}, merged to save space.</p>
      )}
      {previous ? (
        <ChangeDiff sandbox={sandbox} change={change} onRevert={revert} />
      ) : (
        <p class="notice">The history begins here.</p>
      )}
    </>
  );
}
