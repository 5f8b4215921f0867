import { Plus, SlidersHorizontal, SquareTerminal, Trash2 } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { get, remove } from '../../api/client';
import { parseEnvironment } from '../../lib/environment';
import { WORKSPACE } from '../../lib/paths';
import { useResource } from '../../lib/resource';
import { Button } from '../../ui/button';
import { FormDialog, showDialog } from '../../ui/dialog';
import { Field, type Values } from '../../ui/form';
import { Kept } from '../../ui/kept';
import { Empty, Loaded } from '../../ui/states';
import { Tabs } from '../../ui/tabs';
import type { OpenFile } from './links';
import { type Shell, TerminalPane } from './pane';

interface ViewProps {
  sandbox: string;
  onOpenFile: OpenFile;
}

function freeName(shells: Shell[]): string {
  let number = 1;
  while (shells.some(({ id }) => id === `shell-${number}`)) number++;
  return `shell-${number}`;
}

function NewTerminal({ shells, onCreate }: { shells: Shell[]; onCreate: (shell: Shell) => void }) {
  function create({ id = '', workDir, env }: Values): void {
    if (!/^[A-Za-z\d][\w.-]*$/.test(id))
      throw new Error('A name has letters, digits, dots, dashes and underscores.');
    if (shells.some((shell) => shell.id === id)) throw new Error('A terminal has that name.');
    onCreate({ id, workDir, env: parseEnvironment(env) });
  }

  return (
    <FormDialog title="New terminal" verb="Open" onSubmit={create}>
      <div class="columns">
        <Field label="Name" name="id" initial={freeName(shells)} required />
        <Field label="Folder" name="workDir" placeholder={WORKSPACE} />
      </div>
      <Field
        label="Environment"
        name="env"
        type="lines"
        placeholder="NAME=value"
        hint="For this terminal alone."
      />
    </FormDialog>
  );
}

function Terminals({ sandbox, onOpenFile, existing }: ViewProps & { existing: Shell[] }) {
  // A terminal that someone else has open is never taken from them unasked.
  const [shells, setShells] = useState(() =>
    existing.some(({ attached }) => !attached)
      ? existing
      : [...existing, { id: freeName(existing) }],
  );
  const [chosen, setChosen] = useState(shells.find(({ attached }) => !attached)?.id);
  const current = shells.find(({ id }) => id === chosen) ?? shells.at(-1);
  const ref = useRef<HTMLDivElement>(null);
  const focus = (selector: string) => ref.current?.querySelector<HTMLElement>(selector)?.focus();
  const forget = (gone: string) => setShells((all) => all.filter(({ id }) => id !== gone));

  useEffect(() => focus('.layer:not([inert]) > .terminal-screen textarea'), [current]);

  function add(shell: Shell): void {
    setShells((all) => [...all, shell]);
    setChosen(shell.id);
  }

  /** Asks again, as another window may have taken the next name. */
  async function addPlain(): Promise<void> {
    add({ id: freeName([...shells, ...(await listShells(sandbox))]) });
  }

  async function close({ id }: Shell): Promise<void> {
    await remove(`/v1/terminals/${id}`, { sandbox }).finally(() => forget(id));
  }

  return (
    <div ref={ref} class="layer">
      <div class="toolbar">
        <Tabs
          label="Terminals"
          tabs={shells.map(({ id }) => ({ id, label: id }))}
          selected={current?.id}
          onSelect={setChosen}
        />
        <Button icon={Plus} label="New terminal" look="quiet" onClick={addPlain} />
        <Button
          icon={SlidersHorizontal}
          label="New terminal with its own environment"
          look="quiet"
          onClick={() => showDialog(<NewTerminal shells={shells} onCreate={add} />)}
        />
        <small class="grow truncate hint">
          <kbd>Shift</kbd> <kbd>Esc</kbd> leaves the terminal
        </small>
        {current && (
          <Button
            icon={Trash2}
            label={`Close ${current.id}`}
            look="quiet"
            onClick={() => close(current)}
          />
        )}
      </div>
      <div class="layers">
        {shells.map((shell) => (
          <Kept key={shell.id} shown={shell === current}>
            <TerminalPane
              sandbox={sandbox}
              shell={shell}
              onOpenFile={onOpenFile}
              onExit={() => forget(shell.id)}
              onLeave={() => focus('[aria-selected=true]')}
            />
          </Kept>
        ))}
        {!current && (
          <Empty icon={SquareTerminal} title="No terminal is open">
            <Button onClick={addPlain}>Open one</Button>
          </Empty>
        )}
      </div>
    </div>
  );
}

async function listShells(sandbox: string): Promise<Shell[]> {
  return (await get<{ terminals: Shell[] }>('/v1/terminals', { sandbox })).terminals;
}

export function TerminalsView(props: ViewProps) {
  const shells = useResource(() => listShells(props.sandbox), []);
  return <Loaded resource={shells}>{(all) => <Terminals {...props} existing={all} />}</Loaded>;
}
