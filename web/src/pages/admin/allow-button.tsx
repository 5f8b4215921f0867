import { Check } from 'lucide-preact';
import { allowRule, hasRuleFor, ruleFor } from '../../api/network';
import { useSession } from '../../api/session';
import type { Tenant } from '../../api/types';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { confirmDanger } from '../../ui/dialog';
import { toast } from '../../ui/toast';

interface AllowButtonProps {
  tenant: Tenant;
  /** As the audit trail has it: host:port. */
  destination: string;
  onChange: () => unknown;
}

// A sandbox chooses what it is denied, so that must never be read as a wildcard or a range.
const ONE_DESTINATION = /^([\w.-]+|\[[\da-f:.]+\]):\d+$/i;

export function AllowButton({ tenant, destination, onChange }: AllowButtonProps) {
  const { role } = useSession();
  const rule = ruleFor(destination);

  async function allow(): Promise<void> {
    await allowRule(tenant.name, rule);
    await onChange();
    toast(`The tenant ${tenant.name} may now reach ${rule}.`);
  }

  function confirmAndAllow(): void {
    confirmDanger({
      title: `Allow ${rule}?`,
      text: 'A rule with a port also reaches a private address, or one of this server’s own.',
      verb: 'Allow',
      action: allow,
    });
  }

  if (!ONE_DESTINATION.test(destination)) return null;
  if (hasRuleFor(tenant.network, destination)) {
    return (
      <Badge tone="good">
        <Check /> On the allow-list
      </Badge>
    );
  }
  if (role !== 'operator') return <span class="muted">Ask the operator</span>;
  return (
    <Button small label={`Allow ${rule}`} onClick={rule === destination ? confirmAndAllow : allow}>
      Allow
    </Button>
  );
}
