import { FolderTree, Lock, Moon, SearchX } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { ApiError, get } from '../api/client';
import { useEventStream, useEvents } from '../api/events';
import { useSession } from '../api/session';
import type { Sandbox } from '../api/types';
import { useUsage } from '../api/usage';
import { sentence } from '../lib/format';
import { useTitle } from '../lib/hooks';
import { useResource } from '../lib/resource';
import { href, navigate } from '../lib/route';
import { useStore } from '../lib/store';
import { StateBadge } from '../ui/badge';
import { Button } from '../ui/button';
import { MenuButton } from '../ui/menu';
import { Empty, Loaded, Loading } from '../ui/states';
import { Tabs } from '../ui/tabs';
import { mayEnter, owns } from './access';
import { otherActions, stateActions } from './actions';
import { Overview } from './overview';
import { stopping } from './stopping';
import { Timeline } from './timeline/timeline';
import { VIEWS, type View, isInside } from './views';
import { Workbench } from './workbench';

interface SandboxProps {
  sandbox: Sandbox;
  onChange: () => unknown;
}

function StateButtons({ sandbox, onChange }: SandboxProps) {
  return (
    <>
      {stateActions(sandbox, useSession(), onChange).map(({ label, icon, run }) => (
        <Button key={label} icon={icon} onClick={run}>
          {label}
        </Button>
      ))}
    </>
  );
}

function Header({ sandbox, onChange }: SandboxProps) {
  const more = otherActions(sandbox, useSession(), onChange);
  return (
    <header class="sandbox-header">
      <h1 class="truncate">{sandbox.name}</h1>
      <StateBadge state={sandbox.state} />
      <span class="mono muted grow truncate">{sandbox.id}</span>
      <StateButtons sandbox={sandbox} onChange={onChange} />
      <MenuButton label="More actions" items={more} />
    </header>
  );
}

function Closed({ sandbox, onChange }: SandboxProps) {
  if (!mayEnter(useSession(), sandbox)) {
    const text = `Only ${sandbox.user} can let you in, by adding you to its \`sharedWith\`.`;
    return <Empty icon={Lock} title={`This sandbox is ${sandbox.user}’s`} text={text} />;
  }

  const title = `This sandbox ${sandbox.state === 'failed' ? 'has' : 'is'} ${sandbox.state}`;
  const kept = sandbox.state === 'paused' ? 'Its processes are frozen.' : 'Its files are kept.';
  return (
    <Empty
      icon={Moon}
      title={title}
      text={`${sandbox.reason ? sentence(sandbox.reason) : ''} ${kept}`}
    >
      <StateButtons sandbox={sandbox} onChange={onChange} />
    </Empty>
  );
}

function SandboxView({ sandbox, view, onChange }: SandboxProps & { view: View }) {
  const me = useSession();
  const samples = useUsage(sandbox);
  const isStopping = useStore(stopping) === sandbox.id;
  const open = sandbox.state === 'running' && !isStopping && mayEnter(me, sandbox);
  const [restores, setRestores] = useState(0);
  const [treeShown, setTreeShown] = useState<Partial<Record<View, boolean>>>({ terminal: true });
  const showsTree = open && isInside(view) && Boolean(treeShown[view]);

  useTitle(sandbox.name);
  useEventStream(
    owns(me, sandbox) ? undefined : sandbox.id,
    owns(me, sandbox) || (open && isInside(view)),
  );
  useEvents(sandbox.id, ({ type }) => type === 'sandbox' && onChange());

  function restored(): void {
    setRestores(restores + 1);
    onChange();
  }

  return (
    <>
      <Header sandbox={sandbox} onChange={onChange} />
      <div class="sandbox-tabs">
        <Tabs
          label="Views"
          look="underlined"
          tabs={VIEWS}
          selected={view}
          onSelect={(next) => navigate('sandboxes', sandbox.id, next)}
        />
        {open && isInside(view) && (
          <Button
            icon={FolderTree}
            look="quiet"
            small
            pressed={showsTree}
            onClick={() => setTreeShown({ ...treeShown, [view]: !showsTree })}
          >
            Files
          </Button>
        )}
      </div>
      <div class="layers" role="tabpanel">
        {open && <Workbench key={restores} sandbox={sandbox} view={view} showsTree={showsTree} />}
        {isStopping && isInside(view) && <Loading text="Stopping…" />}
        {!open && !isStopping && isInside(view) && <Closed sandbox={sandbox} onChange={onChange} />}
        {view === 'overview' && (
          <Overview sandbox={sandbox} samples={samples} onChange={onChange} />
        )}
        {view === 'timeline' && <Timeline sandbox={sandbox} onRestored={restored} />}
      </div>
    </>
  );
}

interface SandboxPageProps {
  id: string;
  tab?: string;
  onChange: () => unknown;
}

export function SandboxPage({ id, tab, onChange }: SandboxPageProps) {
  const sandbox = useResource(() => get<Sandbox>(`/v1/sandboxes/${id}`), [id], 3000);
  const view = VIEWS.find((each) => each.id === tab)?.id ?? 'overview';
  const changed = () => Promise.all([sandbox.reload(), onChange()]);

  if (sandbox.error instanceof ApiError && sandbox.error.status === 404) {
    return (
      <Empty icon={SearchX} title="There is no such sandbox" text="It may have been deleted.">
        <a class="button" href={href('sandboxes')}>
          Go to the sandboxes
        </a>
      </Empty>
    );
  }
  return (
    <Loaded resource={sandbox}>
      {(data) => <SandboxView sandbox={data} view={view} onChange={changed} />}
    </Loaded>
  );
}
