import { History } from 'lucide-preact';
import { get, patch } from '../api/client';
import { describePolicy } from '../api/network';
import { useSession } from '../api/session';
import type { HistoryPage, Sandbox } from '../api/types';
import type { Sample } from '../api/usage';
import { bytes, duration, sentence } from '../lib/format';
import { useResource } from '../lib/resource';
import { href } from '../lib/route';
import { Button } from '../ui/button';
import { Chart } from '../ui/chart';
import { confirmDanger } from '../ui/dialog';
import { Card, Facts, Time } from '../ui/layout';
import { Empty, Loaded } from '../ui/states';
import { mayManage } from './access';
import { useHappenings } from './timeline/happenings';
import { HappeningSummary } from './timeline/summary';

const RECENT = 8;

const MEASURES = [
  { name: 'cpus', label: 'CPU', show: (cpus: number) => String(+cpus.toFixed(2)) },
  { name: 'memory', label: 'Memory', show: bytes },
  { name: 'pids', label: 'Processes', show: (pids: number) => pids.toLocaleString('en') },
  { name: 'disk', label: 'Disk', show: bytes },
] as const;

function Graphs({ sandbox, samples }: { sandbox: Sandbox; samples: Sample[] }) {
  const now = samples.at(-1);
  return (
    <div class="stats">
      {MEASURES.map(({ name, label, show }) => (
        <section key={name} class="card stat" aria-label={label}>
          <h2>{label}</h2>
          <p>
            <strong>{now ? show(now[name]) : '–'}</strong> of {show(sandbox[name])}
          </p>
          <Chart samples={samples} measure={name} limit={sandbox[name]} />
        </section>
      ))}
    </div>
  );
}

function RecentActivity({ sandbox }: { sandbox: Sandbox }) {
  const happenings = useHappenings(sandbox, 'all', RECENT);
  const timelineLink = (
    <a class="button small" href={href('sandboxes', sandbox.id, 'timeline')}>
      Open the timeline
    </a>
  );

  return (
    <Card title="Recent activity" actions={timelineLink}>
      <Loaded resource={happenings}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={History} title="Nothing has happened yet" />
          ) : (
            <ul class="rows">
              {items.slice(0, RECENT).map((item) => (
                <li key={item.key} class="list-row">
                  <HappeningSummary happening={item} />
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

interface SettingProps {
  sandbox: Sandbox;
  onChange: () => unknown;
}

function HistorySetting({ sandbox, onChange }: SettingProps) {
  const { id, history } = sandbox;
  const { data } = useResource(
    () => get<HistoryPage>('/v1/history', { sandbox: id, limit: 1 }),
    [id, history],
  );
  const toggle = () => patch(`/v1/sandboxes/${id}`, { history: !history }).then(onChange);
  const confirmEnd = () =>
    confirmDanger({
      title: `Turn off the history of ${sandbox.name}?`,
      text: 'What happens in the workspace from now on cannot be undone. The entries so far are kept.',
      verb: 'Turn off',
      action: toggle,
    });

  return (
    <span class="row wrapping">
      {history ? `On${data?.size ? `, ${bytes(data.size)}` : ''}` : 'Off'}
      {mayManage(useSession(), sandbox) && (
        <Button small onClick={history ? confirmEnd : toggle}>
          Turn {history ? 'off' : 'on'}
        </Button>
      )}
    </span>
  );
}

export function Overview({ sandbox, samples, onChange }: SettingProps & { samples: Sample[] }) {
  const facts = {
    Owner: sandbox.user,
    'Shared with': sandbox.sharedWith?.join(', '),
    Image: sandbox.image,
    Network: describePolicy(sandbox.network),
    History: <HistorySetting sandbox={sandbox} onChange={onChange} />,
    Checkpoints: sandbox.checkpoints ? 'On' : 'Off',
    'Idle stop': sandbox.idleTimeout ? `After ${duration(sandbox.idleTimeout * 1000)}` : 'Never',
    Reason: sandbox.reason && sentence(sandbox.reason),
    Created: <Time time={sandbox.createdAt} />,
    Expires: sandbox.expiresAt && <Time time={sandbox.expiresAt} />,
  };

  return (
    <div class="scroll">
      <div class="page full">
        <Graphs sandbox={sandbox} samples={samples} />
        <div class="overview">
          <RecentActivity sandbox={sandbox} />
          <Card title="Details">
            <div class="card-body">
              <Facts facts={facts} />
            </div>
          </Card>
        </div>
      </div>
    </div>
  );
}
