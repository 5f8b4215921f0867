import { PanelBottomClose, PanelBottomOpen, RotateCw } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client';
import { bytes, clock, duration } from '../../lib/format';
import { useResource } from '../../lib/resource';
import { Badge, type Tone } from '../../ui/badge';
import { Button } from '../../ui/button';
import { Table } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { Tabs } from '../../ui/tabs';

interface LogEntry {
  time: string;
  url?: string;
  level?: string;
  text?: string;
  line?: number;
  method?: string;
  status?: number;
  error?: string;
  durationMs?: number;
  size?: number;
}

const KINDS = [
  { id: 'network', label: 'Network' },
  { id: 'console', label: 'Console' },
] as const;

function Requests({ entries }: { entries: LogEntry[] }) {
  return (
    <Table columns={['Status', 'Method', 'URL', 'Size', 'Took']}>
      {entries.map(({ status = 0, error, method, url, size, durationMs }) => (
        <tr>
          <td>
            <Badge tone={error || status >= 400 ? 'bad' : status ? 'good' : 'neutral'}>
              {status || error || 'pending'}
            </Badge>
          </td>
          <td class="mono">{method}</td>
          <td class="mono fill" title={url}>
            {url}
          </td>
          <td class="muted">{size !== undefined && bytes(size)}</td>
          <td class="muted">{durationMs !== undefined && duration(durationMs)}</td>
        </tr>
      ))}
    </Table>
  );
}

function toneOf(level = ''): Tone {
  if (level === 'error') return 'bad';
  return level.startsWith('warn') ? 'warn' : 'neutral';
}

function Messages({ entries }: { entries: LogEntry[] }) {
  return (
    <Table columns={['Level', 'Message', 'Source', 'Time']}>
      {entries.map(({ level, text, url, line, time }) => (
        <tr>
          <td>
            <Badge tone={toneOf(level)}>{level}</Badge>
          </td>
          <td class="mono fill wrap">{text}</td>
          <td class="muted" title={url}>
            {url?.split('/').at(-1)?.slice(0, 40)}
            {line !== undefined && `:${line}`}
          </td>
          <td class="muted">{clock(time)}</td>
        </tr>
      ))}
    </Table>
  );
}

export function useLogs(sandbox: string) {
  const [kind, setKind] = useState<(typeof KINDS)[number]['id']>('network');
  const load = () => post<{ entries: LogEntry[] }>('/v1/browser/logs', { sandbox, kind });
  return { kind, setKind, log: useResource(load, [kind]) };
}

export function Logs({ kind, setKind, log }: ReturnType<typeof useLogs>) {
  const [open, setOpen] = useState(true);

  function show({ entries }: { entries: LogEntry[] }) {
    const [List, what] = kind === 'network' ? [Requests, 'requests'] : [Messages, 'messages'];
    if (entries.length === 0) return <p class="placeholder muted">No {what} yet.</p>;
    return <List entries={entries.toReversed()} />;
  }

  return (
    <section class="browser-logs dense" aria-label="The browser’s logs">
      <div class="toolbar">
        <Tabs label="Logs" tabs={KINDS} selected={kind} onSelect={setKind} />
        <span class="grow" />
        <Button icon={RotateCw} label="Refresh the log" look="quiet" onClick={log.reload} />
        <Button
          icon={open ? PanelBottomClose : PanelBottomOpen}
          label={open ? 'Hide the logs' : 'Show the logs'}
          look="quiet"
          onClick={() => setOpen(!open)}
        />
      </div>
      <div class="scroll" tabIndex={0} hidden={!open}>
        <Loaded resource={log}>{show}</Loaded>
      </div>
    </section>
  );
}
