import { Boxes, Plug, Plus } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { useSession } from '../api/session';
import type { Sandbox } from '../api/types';
import { useUsage } from '../api/usage';
import { bytes } from '../lib/format';
import type { Resource } from '../lib/resource';
import { href } from '../lib/route';
import { sandboxActions } from '../sandbox/actions';
import { StateBadge } from '../ui/badge';
import { Button } from '../ui/button';
import { Chart } from '../ui/chart';
import { showDialog } from '../ui/dialog';
import { Page, Table, Time } from '../ui/layout';
import { MenuButton } from '../ui/menu';
import { Empty, Loaded } from '../ui/states';
import { CreateSandbox } from './create-sandbox';

function SandboxRow({ sandbox, onChange }: { sandbox: Sandbox; onChange: () => unknown }) {
  const session = useSession();
  const samples = useUsage(sandbox);
  const now = samples.at(-1);
  const live = now && (sandbox.state === 'running' || sandbox.state === 'paused');

  const graph = (measure: 'cpus' | 'memory', text: string) => (
    <div class="sparkline">
      <Chart samples={samples} measure={measure} limit={sandbox[measure]} />
      {text}
    </div>
  );

  return (
    <tr>
      <td>
        <a class="name" href={href('sandboxes', sandbox.id)}>
          {sandbox.name}
        </a>
        <small>
          {sandbox.user} · {sandbox.image} image
        </small>
      </td>
      <td>
        <StateBadge state={sandbox.state} />
      </td>
      <td>{live ? graph('cpus', `${Math.round((now.cpus / sandbox.cpus) * 100)}%`) : '–'}</td>
      <td>{live ? graph('memory', bytes(now.memory)) : '–'}</td>
      <td>{now ? bytes(now.disk) : '–'}</td>
      <td class="muted">
        <Time time={sandbox.createdAt} />
      </td>
      <td class="actions">
        <MenuButton
          label={`Actions for ${sandbox.name}`}
          items={sandboxActions(sandbox, session, onChange)}
        />
      </td>
    </tr>
  );
}

function NoSandboxes() {
  return (
    <Empty
      icon={Boxes}
      title="No sandboxes yet"
      text="An agent’s first call makes its sandbox, and it appears here. You can also create one yourself."
    >
      <a class="button" href={href('connect')}>
        <Plug />
        Connect an agent
      </a>
    </Empty>
  );
}

export function SandboxesPage({ sandboxes }: { sandboxes: Resource<Sandbox[]> }) {
  const [search, setSearch] = useState('');
  const matches = ({ name, user, id, state }: Sandbox) =>
    [name, user, id, state].join(' ').toLowerCase().includes(search.toLowerCase());

  const actions = (
    <>
      <input
        type="search"
        aria-label="Filter the sandboxes"
        placeholder="Filter…"
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <Button
        icon={Plus}
        look="primary"
        onClick={() => showDialog(<CreateSandbox onCreated={sandboxes.reload} />)}
      >
        New sandbox
      </Button>
    </>
  );

  function list(all: Sandbox[]) {
    const shown = all.filter(matches);
    if (all.length === 0) return <NoSandboxes />;
    if (shown.length === 0) return <Empty icon={Boxes} title={`No sandbox matches “${search}”`} />;
    return (
      <Table columns={['Name', 'State', 'CPU', 'Memory', 'Disk', 'Created', '']}>
        {shown.map((sandbox) => (
          <SandboxRow key={sandbox.id} sandbox={sandbox} onChange={sandboxes.reload} />
        ))}
      </Table>
    );
  }

  return (
    <Page title="Sandboxes" text="Isolated Linux workbenches, and what they use." actions={actions}>
      <div class="card">
        <Loaded resource={sandboxes}>{list}</Loaded>
      </div>
    </Page>
  );
}
