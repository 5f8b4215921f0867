import { ArrowLeft } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { get } from '../../api/client';
import { ruleFor } from '../../api/network';
import { useSession } from '../../api/session';
import type { Sandbox, Tenant } from '../../api/types';
import { moment } from '../../lib/format';
import { useResource } from '../../lib/resource';
import { AllowButton } from '../../pages/admin/allow-button';
import { EntryFacts } from '../../pages/admin/audit';
import { Button } from '../../ui/button';
import { Tabs } from '../../ui/tabs';
import { owns } from '../access';
import { ChangeDetail } from './change';
import { type Happening, isDenial } from './happenings';
import { SnapshotDetail } from './snapshot';
import { authorOf, captionOf, titleOf } from './summary';

interface DetailProps {
  sandbox: Sandbox;
  happening: Happening;
  /** The workspace's files have changed. */
  onChanged: () => unknown;
  /** All files have, and the processes have ended. */
  onRestored: () => void;
  onClose: () => void;
}

const SCOPES = [
  { id: 'workspace', label: 'Workspace' },
  { id: 'all', label: 'All files' },
] as const;

function Denial({ destination }: { destination: string }) {
  const name = useSession().tenant;
  const tenant = useResource(() => get<Tenant>(`/v1/tenants/${name}`), [name]);
  return (
    <div class="notice">
      <span class="grow">The network policy did not allow {ruleFor(destination)}.</span>
      {tenant.data && (
        <AllowButton tenant={tenant.data} destination={destination} onChange={tenant.reload} />
      )}
    </div>
  );
}

/** With `checkpoints` on, a call has both a change of the workspace and a snapshot. */
function Files({ sandbox, happening, onChanged, onRestored }: DetailProps) {
  const { change, snapshot, previous } = happening;
  const [scope, setScope] = useState<'workspace' | 'all'>('workspace');
  const isOwner = owns(useSession(), sandbox);

  function files() {
    if (change && scope === 'workspace')
      return <ChangeDetail {...{ sandbox, change, onChanged }} />;
    if (snapshot && isOwner)
      return <SnapshotDetail {...{ sandbox, snapshot, previous, onRestored }} />;
    return <p class="notice">Only {sandbox.user} can compare or restore this snapshot.</p>;
  }

  return (
    <>
      {change && snapshot && (
        <div class="row">
          <Tabs label="Scope" tabs={SCOPES} selected={scope} onSelect={setScope} />
        </div>
      )}
      {files()}
    </>
  );
}

export function HappeningDetail(props: DetailProps) {
  const { entry, change, snapshot, time } = props.happening;
  const hasFiles = change ?? snapshot;
  const caption = captionOf(props.happening);
  const author = authorOf(entry ?? change ?? {});

  return (
    <section class="detail scroll" aria-label="Details">
      <div class="detail-body stack">
        <header class="row">
          <span class="narrow-only">
            <Button
              icon={ArrowLeft}
              label="Back to the timeline"
              look="quiet"
              onClick={props.onClose}
            />
          </span>
          <div class="grow">
            <h2>
              {titleOf(props.happening)} {snapshot?.name !== snapshot?.id && snapshot?.name}
            </h2>
            <p class="muted">
              {moment(time)}
              {author && ` · ${author}`}
            </p>
          </div>
        </header>
        {entry?.detail && isDenial(entry) && <Denial destination={entry.detail} />}
        {entry && !hasFiles && <EntryFacts entry={entry} />}
        {hasFiles && caption && <pre class="output">{caption}</pre>}
        {hasFiles && <Files {...props} />}
      </div>
    </section>
  );
}
