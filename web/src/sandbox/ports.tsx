import { ExternalLink, Radio, RotateCw } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { get, tool } from '../api/client';
import { useEvents } from '../api/events';
import { useRefresh } from '../api/refresh';
import type { Link } from '../api/types';
import { useResource } from '../lib/resource';
import { Button } from '../ui/button';
import { useSubmit } from '../ui/form';
import { Empty, Failure, Loaded, Loading } from '../ui/states';
import { Tabs } from '../ui/tabs';
import { Frame } from './frame';

interface PortsProps {
  sandbox: string;
  chosen?: number;
  onChoose: (port: number) => void;
}

interface PreviewProps {
  sandbox: string;
  port: number;
  picker: VNode;
}

function Preview({ sandbox, port, picker }: PreviewProps) {
  const [visit, setVisit] = useState({ path: '/', count: 0 });
  const expose = () => tool<Link>('port_expose', { sandbox, port, path: visit.path });
  const { data: link, error, reload } = useResource(expose, [visit]);
  const { submit } = useSubmit(async ({ path = '/' }) =>
    setVisit({ path: path.replace(/^\/?/, '/'), count: visit.count + 1 }),
  );

  return (
    <>
      <form class="toolbar" onSubmit={submit}>
        {picker}
        <Button type="submit" icon={RotateCw} label="Reload" look="quiet" />
        <input
          class="grow mono"
          name="path"
          aria-label="Path"
          defaultValue="/"
          spellcheck={false}
        />
        {link && (
          <a class="button" href={link.url} target="_blank" rel="noreferrer">
            <ExternalLink />
            Open in a new tab
          </a>
        )}
      </form>
      {link && <Frame title={`Port ${port}`} url={link.url} />}
      {!link && error && <Failure title="There is no preview" error={error} retry={reload} />}
      {!link && !error && <Loading />}
    </>
  );
}

export function PortsView({ sandbox, chosen, onChoose }: PortsProps) {
  const ports = useResource(() => get<{ ports: { port: number }[] }>('/v1/ports', { sandbox }), []);
  const refresh = useRefresh(sandbox, ports.reload);
  useEvents(sandbox, ({ type }) => (type === 'port' || type === 'overflow') && refresh());

  function show(numbers: number[]) {
    const port = numbers.find((each) => each === chosen) ?? numbers[0];
    if (port === undefined) {
      const text =
        'Start a server, such as `python3 -m http.server`, and its preview appears here.';
      return <Empty icon={Radio} title="Nothing is listening" text={text} />;
    }

    const tabs = numbers.map((each) => ({ id: String(each), label: `Port ${each}`, icon: Radio }));
    const picker = (
      <Tabs
        label="Listening ports"
        tabs={tabs}
        selected={String(port)}
        onSelect={(id) => onChoose(Number(id))}
      />
    );
    return <Preview key={port} sandbox={sandbox} port={port} picker={picker} />;
  }

  return <Loaded resource={ports}>{(data) => show(data.ports.map(({ port }) => port))}</Loaded>;
}
