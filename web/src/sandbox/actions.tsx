import { Camera, GitFork, Pause, Play, Square, Trash2 } from 'lucide-preact';
import { post, remove } from '../api/client';
import type { Sandbox, Session, Snapshot } from '../api/types';
import { navigate } from '../lib/route';
import { FormDialog, confirmDanger, showDialog } from '../ui/dialog';
import { Checkbox, Field, type Values } from '../ui/form';
import type { MenuItem } from '../ui/menu';
import { toast } from '../ui/toast';
import { mayManage, owns } from './access';
import { stopSandbox } from './stopping';

interface ActionProps {
  sandbox: Sandbox;
  onChange: () => unknown;
}

function Fork({ sandbox, onChange }: ActionProps) {
  async function fork({ name, offline }: Values): Promise<void> {
    const network = offline && { mode: 'none' };
    const { id } = await post<Sandbox>(`/v1/sandboxes/${sandbox.id}/fork`, { name, network });
    onChange();
    navigate('sandboxes', id);
  }

  return (
    <FormDialog title={`Fork ${sandbox.name}`} verb="Fork" onSubmit={fork}>
      <p class="muted">The fork has the same files and settings, and none of the processes.</p>
      <Field label="Name" name="name" initial={`${sandbox.name}-fork`} />
      <Checkbox label="Without network" name="offline" hint="The fork can reach no host." />
    </FormDialog>
  );
}

export function TakeSnapshot({ sandbox, onChange }: ActionProps) {
  async function take({ name }: Values): Promise<void> {
    const snapshot = await post<Snapshot>('/v1/snapshots', { sandbox: sandbox.id, name });
    onChange();
    toast(`Took the snapshot ${snapshot.name}.`);
  }

  return (
    <FormDialog title="Take a snapshot" verb="Take it" onSubmit={take}>
      <p class="muted">It holds all the files of {sandbox.name}, installed packages included.</p>
      <Field label="Name" name="name" placeholder="before-upgrade" />
    </FormDialog>
  );
}

function confirmDeletion({ sandbox, onChange }: ActionProps): void {
  confirmDanger({
    title: `Delete ${sandbox.name}?`,
    text: 'Its processes end, and its files, history and checkpoints are gone for good. Its other snapshots stay.',
    verb: 'Delete',
    action: async () => {
      await remove(`/v1/sandboxes/${sandbox.id}`);
      navigate('sandboxes');
      await onChange();
    },
  });
}

export function stateActions(sandbox: Sandbox, me: Session, onChange: () => unknown): MenuItem[] {
  if (!mayManage(me, sandbox) || sandbox.state === 'lost') return [];
  const { id, state } = sandbox;
  const send = (verb: string) => () => post(`/v1/sandboxes/${id}/${verb}`).then(onChange);
  const stop = { label: 'Stop', icon: Square, run: () => stopSandbox(id, onChange) };

  if (state === 'running') return [{ label: 'Pause', icon: Pause, run: send('pause') }, stop];
  if (state === 'paused') return [{ label: 'Resume', icon: Play, run: send('resume') }, stop];
  return [{ label: 'Start', icon: Play, run: send('start') }];
}

export function otherActions(sandbox: Sandbox, me: Session, onChange: () => unknown): MenuItem[] {
  const props = { sandbox, onChange };
  const copies = [
    { label: 'Take a snapshot', icon: Camera, run: () => showDialog(<TakeSnapshot {...props} />) },
    { label: 'Fork', icon: GitFork, run: () => showDialog(<Fork {...props} />) },
  ];
  const deletion = {
    label: 'Delete',
    icon: Trash2,
    danger: true,
    run: () => confirmDeletion(props),
  };
  return [...(owns(me, sandbox) ? copies : []), ...(mayManage(me, sandbox) ? [deletion] : [])];
}

export function sandboxActions(sandbox: Sandbox, me: Session, onChange: () => unknown): MenuItem[] {
  return [...stateActions(sandbox, me, onChange), ...otherActions(sandbox, me, onChange)];
}
