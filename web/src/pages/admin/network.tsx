import { Lock, Plus, ShieldCheck, X } from 'lucide-preact';
import { get } from '../../api/client';
import { allowRule, changePolicy } from '../../api/network';
import { useSession } from '../../api/session';
import type { AuditEntry, AuditPage, NetworkPolicy, Tenant } from '../../api/types';
import { useResource } from '../../lib/resource';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { confirmDanger } from '../../ui/dialog';
import { FormError, useSubmit } from '../../ui/form';
import { Card, Page, Table, Time } from '../../ui/layout';
import { Empty, Loaded } from '../../ui/states';
import { Tabs } from '../../ui/tabs';
import { attempt } from '../../ui/toast';
import { AllowButton } from './allow-button';
import { TenantPicker, useTenant } from './tenant';

type Mode = NetworkPolicy['mode'];

interface PolicyProps {
  tenant: Tenant;
  onChange: () => unknown;
}

const MODES: Record<Mode, { label: string; meaning: string }> = {
  none: { label: 'No network', meaning: 'Sandboxes reach nothing, and no rules are kept.' },
  allowlist: { label: 'Allow-list', meaning: 'Sandboxes reach only what these rules allow.' },
  open: {
    label: 'Open',
    meaning: 'Sandboxes reach any public address, and what these rules allow.',
  },
};

function ModeSwitch({ tenant, onChange }: PolicyProps) {
  const tabs = Object.entries(MODES).map(([id, { label }]) => ({ id: id as Mode, label }));
  const apply = (mode: Mode) =>
    changePolicy(tenant.name, ({ allow }) => ({ mode, allow })).then(onChange);

  function select(mode: Mode): void {
    if (mode === tenant.network.mode) return;
    if (mode === 'allowlist') return void attempt(() => apply(mode));
    confirmDanger({
      title: mode === 'open' ? 'Open the network?' : 'Turn the network off?',
      text: `${MODES[mode].meaning} This counts at once, for all of the tenant ${tenant.name}.`,
      verb: mode === 'open' ? 'Open it' : 'Turn it off',
      action: () => apply(mode),
    });
  }

  return <Tabs label="Mode" tabs={tabs} selected={tenant.network.mode} onSelect={select} />;
}

function AddRule({ tenant, onChange }: PolicyProps) {
  const { submit, busy, error } = useSubmit(async ({ rule = '' }, form) => {
    await allowRule(tenant.name, rule);
    await onChange();
    form.reset();
  });

  return (
    <form class="stack" onSubmit={submit}>
      <div class="row">
        <input
          class="grow"
          name="rule"
          aria-label="New rule"
          placeholder="example.com, *.example.com, host:22, 10.0.0.0/8 or @packages"
          spellcheck={false}
          required
        />
        <Button type="submit" icon={Plus} busy={busy}>
          Add the rule
        </Button>
      </div>
      <FormError error={error} />
    </form>
  );
}

function Rules(props: PolicyProps & { editable: boolean }) {
  const { tenant, onChange, editable } = props;
  const { mode, allow = [] } = tenant.network;
  const drop = (rule: string) =>
    changePolicy(tenant.name, (policy) => ({
      ...policy,
      allow: policy.allow.filter((each) => each !== rule),
    })).then(onChange);

  return (
    <Card
      title="Rules"
      text={MODES[mode].meaning}
      actions={editable ? <ModeSwitch {...props} /> : <Badge>{MODES[mode].label}</Badge>}
    >
      <div class="card-body stack">
        <ul class="chips">
          {allow.map((rule) => (
            <li key={rule}>
              {rule}
              {editable && (
                <Button
                  icon={X}
                  label={`Remove ${rule}`}
                  look="quiet"
                  small
                  onClick={() => drop(rule)}
                />
              )}
            </li>
          ))}
        </ul>
        {allow.length === 0 && <p class="muted">There are no rules.</p>}
        {editable && <AddRule {...props} />}
      </div>
    </Card>
  );
}

/** The newest denial of each destination, with the count of them all. */
async function loadDenials(tenant: string): Promise<AuditEntry[]> {
  const query = { tenant, operation: 'egress', outcome: 'denied', limit: 500 };
  const denials = new Map<string | undefined, AuditEntry>();
  for (const entry of (await get<AuditPage>('/v1/audit', query)).entries) {
    const newer = denials.get(entry.detail);
    denials.set(entry.detail, {
      ...(newer ?? entry),
      count: (newer?.count ?? 0) + (entry.count ?? 1),
    });
  }
  return [...denials.values()];
}

function Denials({ tenant, onChange }: PolicyProps) {
  const denials = useResource(() => loadDenials(tenant.name), [tenant.name], 5000);

  function list(entries: AuditEntry[]) {
    if (entries.length === 0) return <Empty icon={ShieldCheck} title="Nothing has been denied" />;
    return (
      <Table columns={['Destination', 'User', 'Attempts', 'Last', '']}>
        {entries.map(({ detail = '', user, count, time }) => (
          <tr key={detail}>
            <td class="mono wrap">{detail}</td>
            <td>{user}</td>
            <td>{count}</td>
            <td class="muted">
              <Time time={time} />
            </td>
            <td class="actions">
              <AllowButton tenant={tenant} destination={detail} onChange={onChange} />
            </td>
          </tr>
        ))}
      </Table>
    );
  }

  return (
    <Card title="Recently denied" text="Where sandboxes tried to go, and the proxy said no.">
      <Loaded resource={denials}>{list}</Loaded>
    </Card>
  );
}

export function NetworkPage() {
  const tenant = useTenant();
  const editable = useSession().role === 'operator';

  return (
    <Page
      title="Allow-list"
      text="A sandbox’s one way out is Hutch’s proxy. Changes count at once."
      actions={<TenantPicker />}
    >
      <Loaded resource={tenant}>
        {(data) => (
          <>
            {!editable && (
              <p class="notice">
                <Lock />
                <span>
                  Only the server’s operator can change this, here or with{' '}
                  <code>hutch tenant allow {data.name} HOST</code>.
                </span>
              </p>
            )}
            <Rules tenant={data} onChange={tenant.reload} editable={editable} />
            <Denials tenant={data} onChange={tenant.reload} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
