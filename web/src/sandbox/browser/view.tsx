import { ArrowLeft, ArrowRight, Eye, MousePointer2, RotateCw } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { get, post } from '../../api/client';
import { useRefresh } from '../../api/refresh';
import type { AuditPage } from '../../api/types';
import { useResource } from '../../lib/resource';
import { Button } from '../../ui/button';
import { useSubmit } from '../../ui/form';
import { reportFailure } from '../../ui/toast';
import { Desktop } from './desktop';
import { Logs, useLogs } from './logs';

const OWN_READS = ['browser_logs', 'browser_tabs'];

async function currentAddress(sandbox: string): Promise<string> {
  type Tabs = { tabs: { url: string; active?: boolean }[] };
  const { tabs } = await post<Tabs>('/v1/browser/tabs', { sandbox });
  return tabs.find(({ active }) => active)?.url.replace(/^about:blank$/, '') ?? '';
}

/**
 * Calls on a browser take turns, and each is audited. So the console does not poll the browser,
 * but watches the audit trail for the agent's calls.
 */
function useBrowserCalls(sandbox: string, enabled: boolean, onCall: () => void): void {
  async function newestCall(): Promise<number | undefined> {
    const { entries } = await get<AuditPage>('/v1/audit', { sandbox, limit: 30 });
    return entries.find(
      ({ operation }) => operation.startsWith('browser_') && !OWN_READS.includes(operation),
    )?.id;
  }

  const { data: newest } = useResource(newestCall, [], enabled ? 1500 : undefined);
  useEffect(() => void (newest && onCall()), [newest]);
}

function withScheme(address: string): string {
  if (address.startsWith('/') || /^[a-z][a-z-]*:(?!\d)/i.test(address)) return address;
  return `${/^(localhost|[\d.]+)(:|\/|$)/.test(address) ? 'http' : 'https'}://${address}`;
}

interface AddressBarProps {
  sandbox: string;
  address?: string;
  onNavigated: () => void;
}

function AddressBar({ sandbox, address = '', onNavigated }: AddressBarProps) {
  const [draft, setDraft] = useState<string>();
  const act = (action: string) => post('/v1/browser/act', { sandbox, action }).then(onNavigated);
  const { submit, busy } = useSubmit(async ({ url = '' }) => {
    await post('/v1/browser/navigate', { sandbox, url: withScheme(url) }).catch(reportFailure);
    await onNavigated();
    setDraft(undefined);
  });

  return (
    <form class="row tight grow" onSubmit={submit}>
      <Button icon={ArrowLeft} label="Back" look="quiet" onClick={() => act('back')} />
      <Button icon={ArrowRight} label="Forward" look="quiet" onClick={() => act('forward')} />
      <Button
        icon={RotateCw}
        label="Reload the page"
        look="quiet"
        busy={busy}
        onClick={() => act('reload')}
      />
      <input
        class="grow"
        name="url"
        aria-label="Address"
        placeholder="A URL, or a path such as /workspace/index.html"
        value={draft ?? address}
        autocomplete="off"
        spellcheck={false}
        required
        onInput={(event) => setDraft(event.currentTarget.value)}
      />
    </form>
  );
}

export function BrowserView({ sandbox, shown }: { sandbox: string; shown: boolean }) {
  const [controlled, setControlled] = useState(false);
  const toolbar = useRef<HTMLDivElement>(null);
  const address = useResource(() => currentAddress(sandbox), []);
  const logs = useLogs(sandbox);
  const refresh = () => Promise.all([address.reload(), logs.log.reload()]);
  const refreshSoon = useRefresh(sandbox, refresh, 1000);
  const onInput = controlled ? refreshSoon : undefined;
  useBrowserCalls(sandbox, shown, refreshSoon);

  function handBack(): void {
    setControlled(false);
    toolbar.current?.querySelector('input')?.focus();
  }

  return (
    <>
      <div ref={toolbar} class="toolbar">
        <AddressBar sandbox={sandbox} address={address.data} onNavigated={refresh} />
        <Button
          icon={controlled ? Eye : MousePointer2}
          look={controlled ? 'primary' : 'plain'}
          onClick={() => setControlled(!controlled)}
        >
          {controlled ? 'Only watch' : 'Take over'}
        </Button>
      </div>
      <div
        class="layers"
        onPointerDownCapture={onInput}
        onKeyUpCapture={(event) => event.key === 'Enter' && onInput?.()}
      >
        <Desktop sandbox={sandbox} controlled={controlled} onLeave={handBack} />
      </div>
      <Logs {...logs} />
    </>
  );
}
