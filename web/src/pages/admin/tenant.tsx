// Which tenant the administration pages show. Only the operator has a choice.
import { get, session } from '../../api/client';
import { useSession } from '../../api/session';
import type { Tenant } from '../../api/types';
import { type Resource, useResource } from '../../lib/resource';
import { Store, useStore } from '../../lib/store';
import { Picker } from '../../ui/form';

const chosen = new Store<string | undefined>(undefined);
session.subscribe(() => chosen.set(undefined));

export function useTenantName(): string {
  const { tenant } = useSession();
  return useStore(chosen) ?? tenant;
}

export function useTenant(): Resource<Tenant> {
  const name = useTenantName();
  return useResource(() => get<Tenant>(`/v1/tenants/${name}`), [name]);
}

function OperatorsPicker() {
  const name = useTenantName();
  const { data } = useResource(() => get<{ tenants: Tenant[] }>('/v1/tenants'), []);
  const names = data?.tenants.map((tenant) => tenant.name) ?? [];
  if (names.length < 2) return null;
  return (
    <Picker label="Tenant" value={name} options={names} onChange={(next) => chosen.set(next)} />
  );
}

export function TenantPicker() {
  return useSession().role === 'operator' ? <OperatorsPicker /> : null;
}
