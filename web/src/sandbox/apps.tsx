import { ExternalLink, RotateCw } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { post } from '../api/client';
import type { Link } from '../api/types';
import { Button } from '../ui/button';
import { Failure, Loading } from '../ui/states';
import { Frame } from './frame';

export interface App {
  url?: string;
  error?: Error;
  /** Starts it unless that has been done, and says whether it is there. */
  launch: () => Promise<boolean>;
  relaunch: () => Promise<boolean>;
}

export function useApp(sandbox: string, name: string): App {
  const [state, setState] = useState<Pick<App, 'url' | 'error'>>({});
  const launched = useRef<Promise<boolean> | undefined>(undefined);

  async function start(): Promise<boolean> {
    setState({});
    try {
      setState(await post<Link>(`/v1/apps/${name}/open`, { sandbox }));
      return true;
    } catch (error) {
      setState({ error: error as Error });
      return false;
    }
  }

  return {
    ...state,
    launch: () => (launched.current ??= start()),
    relaunch: () => (launched.current = start()),
  };
}

export function AppView({ name, app }: { name: string; app: App }) {
  useEffect(() => void app.launch(), []);

  if (app.error)
    return <Failure title={`${name} is not available`} error={app.error} retry={app.relaunch} />;
  if (!app.url) return <Loading text={`Starting ${name}…`} />;

  return (
    <>
      <Frame title={name} url={app.url} clipboard />
      <div class="statusbar">
        <span class="grow muted">
          {name} runs inside the sandbox, on the files that the agent sees.
        </span>
        <Button icon={RotateCw} look="quiet" small onClick={app.relaunch}>
          Reload
        </Button>
        <a class="button quiet small" href={app.url} target="_blank" rel="noreferrer">
          <ExternalLink />
          Open in a new tab
        </a>
      </div>
    </>
  );
}
