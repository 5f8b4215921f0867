import { get, patch } from './client';
import type { NetworkPolicy, Tenant } from './types';

/** A rule with no port stands for ports 80 and 443. */
export const ruleFor = (destination: string): string => destination.replace(/:(80|443)$/, '');

export function hasRuleFor(policy: NetworkPolicy, destination: string): boolean {
  const rules = policy.mode === 'none' ? [] : (policy.allow ?? []);
  return rules.includes(destination) || rules.includes(ruleFor(destination));
}

/** Reads the policy just before, so that another operator's change is not undone. */
export async function changePolicy(
  tenant: string,
  change: (policy: Required<NetworkPolicy>) => NetworkPolicy,
): Promise<void> {
  const { network } = await get<Tenant>(`/v1/tenants/${tenant}`);
  await patch(`/v1/tenants/${tenant}`, { network: change({ allow: [], ...network }) });
}

export function allowRule(tenant: string, rule: string): Promise<void> {
  return changePolicy(tenant, ({ mode, allow }) => ({
    mode: mode === 'none' ? 'allowlist' : mode,
    allow: [...new Set([...allow, rule])],
  }));
}

export function describePolicy({ mode, allow = [] }: NetworkPolicy): string {
  if (mode === 'open') return 'Any public address';
  return mode === 'none' || allow.length === 0 ? 'No network' : allow.join(', ');
}
