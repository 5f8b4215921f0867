import { Lock, Pencil } from 'lucide-preact';
import { patch } from '../../api/client';
import { useSession } from '../../api/session';
import type { Quota, Tenant } from '../../api/types';
import { GIB, bytes } from '../../lib/format';
import { Button } from '../../ui/button';
import { FormDialog, showDialog } from '../../ui/dialog';
import { Field, type Values } from '../../ui/form';
import { Page } from '../../ui/layout';
import { Loaded } from '../../ui/states';
import { TenantPicker, useTenant } from './tenant';

interface Measure {
  name: keyof Quota;
  label: string;
  isSize?: boolean;
}

const MEASURES: Measure[] = [
  { name: 'maxInstances', label: 'Running sandboxes' },
  { name: 'cpus', label: 'CPUs' },
  { name: 'memory', label: 'Memory', isSize: true },
  { name: 'disk', label: 'Disk', isSize: true },
];

function EditQuota({ tenant, onChange }: { tenant: Tenant; onChange: () => unknown }) {
  function save(values: Values): Promise<unknown> {
    const limits = MEASURES.filter(({ name }) => values[name]).map(({ name, isSize }) => {
      const amount = Number(values[name]);
      return [name, isSize ? Math.round(amount * GIB) : amount];
    });
    return patch(`/v1/tenants/${tenant.name}`, { quota: Object.fromEntries(limits) }).then(
      onChange,
    );
  }

  return (
    <FormDialog title={`Quota of ${tenant.name}`} verb="Save" onSubmit={save}>
      {MEASURES.map(({ name, label, isSize }) => {
        const limit = tenant.quota[name];
        return (
          <Field
            key={name}
            name={name}
            label={isSize ? `${label} (GiB)` : label}
            type="number"
            placeholder="Unlimited"
            initial={limit === undefined ? '' : String(isSize ? limit / GIB : limit)}
          />
        );
      })}
      <p class="muted">Lowering a quota stops nothing that is running.</p>
    </FormDialog>
  );
}

function QuotaCard({ tenant, measure }: { tenant: Tenant; measure: Measure }) {
  const used = tenant.used[measure.name] ?? 0;
  const limit = tenant.quota[measure.name];
  const show = measure.isSize ? bytes : String;
  const share = limit === undefined ? 0 : used / (limit || 1);

  return (
    <section class="card stat" aria-label={measure.label}>
      <h2>{measure.label}</h2>
      <p>
        <strong>{show(used)}</strong> {limit === undefined ? 'with no limit' : `of ${show(limit)}`}
      </p>
      <progress
        class={share >= 0.9 ? 'tone-warn' : 'tone-accent'}
        aria-label={measure.label}
        value={share}
      />
    </section>
  );
}

export function QuotasPage() {
  const tenant = useTenant();
  const isOperator = useSession().role === 'operator';
  const edit = () =>
    tenant.data && showDialog(<EditQuota tenant={tenant.data} onChange={tenant.reload} />);

  const actions = isOperator && (
    <>
      <TenantPicker />
      <Button icon={Pencil} look="primary" onClick={edit}>
        Edit the quota
      </Button>
    </>
  );

  return (
    <Page
      title="Quotas"
      text="A quota counts the limits of a tenant’s sandboxes, not what they use."
      actions={actions}
    >
      {!isOperator && (
        <p class="notice">
          <Lock />
          Only the server’s operator can change a quota.
        </p>
      )}
      <Loaded resource={tenant}>
        {(data) => (
          <div class="stats">
            {MEASURES.map((measure) => (
              <QuotaCard key={measure.name} tenant={data} measure={measure} />
            ))}
          </div>
        )}
      </Loaded>
    </Page>
  );
}
