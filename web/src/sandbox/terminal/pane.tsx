import { Unplug, Users } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { useLatest } from '../../lib/hooks';
import { useResource } from '../../lib/resource';
import { Button } from '../../ui/button';
import { Empty, Failure } from '../../ui/states';
import { attempt } from '../../ui/toast';
import type { OpenFile } from './links';
import type { Ending } from './screen';

export interface Shell {
  id: string;
  attached?: boolean;
  workDir?: string;
  env?: Record<string, string>;
}

interface PaneProps {
  sandbox: string;
  shell: Shell;
  onOpenFile: OpenFile;
  onExit: () => void;
  onLeave: () => void;
}

const INTERRUPTIONS = {
  replaced: {
    icon: Users,
    title: 'This terminal is open somewhere else',
    text: 'A terminal has one screen at a time. Taking it over detaches the other.',
    verb: 'Take over',
  },
  lost: {
    icon: Unplug,
    title: 'The terminal is not connected',
    text: 'Its shell lives on for as long as the sandbox runs.',
    verb: 'Reconnect',
  },
};

export function TerminalPane(props: PaneProps) {
  const { sandbox, shell } = props;
  const latest = useLatest(props);
  const ref = useRef<HTMLDivElement>(null);
  const screen = useResource(() => import('./screen'), []);
  const [ending, setEnding] = useState<Ending | undefined>(shell.attached ? 'replaced' : undefined);

  useEffect(() => {
    if (ending === 'exit') latest.current.onExit();
    if (ending || !ref.current) return;
    return screen.data?.openScreen(ref.current, {
      query: { sandbox, id: shell.id, workDir: shell.workDir, env: JSON.stringify(shell.env) },
      onOpenFile: (path, line) => attempt(() => latest.current.onOpenFile(path, line)),
      onEnd: setEnding,
      onLeave: () => latest.current.onLeave(),
    });
  }, [screen.data, ending]);

  if (screen.error) return <Failure error={screen.error} retry={() => location.reload()} />;
  if (!ending || ending === 'exit') return <div ref={ref} class="terminal-screen" />;

  const { verb, ...explanation } = INTERRUPTIONS[ending];
  return (
    <Empty {...explanation}>
      <Button onClick={() => setEnding(undefined)}>{verb}</Button>
    </Empty>
  );
}
