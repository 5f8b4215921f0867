import {
  BookOpen,
  Boxes,
  Gauge,
  KeyRound,
  LogOut,
  type LucideIcon,
  Moon,
  Plug,
  ScrollText,
  Shield,
  Sun,
  Users,
} from 'lucide-preact';
import { signOut, useSession } from '../api/session';
import type { Sandbox } from '../api/types';
import { href, route } from '../lib/route';
import { useStore } from '../lib/store';
import { theme, toggleTheme } from '../lib/theme';
import { STATE_TONES } from '../ui/badge';
import { Button } from '../ui/button';

function PageLink({ to, icon: Icon, label }: { to: string; icon: LucideIcon; label: string }) {
  const path = useStore(route).join('/') || 'sandboxes';
  return (
    <a href={href(to)} title={label} aria-current={path === to ? 'page' : undefined}>
      <Icon />
      <span class="nav-label">{label}</span>
    </a>
  );
}

function SandboxLink({ sandbox: { id, name, state } }: { sandbox: Sandbox }) {
  const current = useStore(route)[1] === id;
  return (
    <a href={href('sandboxes', id)} title={state} aria-current={current ? 'page' : undefined}>
      <span class={`dot tone-${STATE_TONES[state]}`} />
      <span class="truncate">{name}</span>
    </a>
  );
}

function Account() {
  const { user, tenant, role } = useSession();
  const dark = useStore(theme) === 'dark';

  return (
    <div class="account">
      <div class="grow nav-label">
        <strong class="truncate">{user}</strong>
        <small class="truncate">
          {role} in {tenant}
        </small>
      </div>
      <Button
        icon={dark ? Sun : Moon}
        label={dark ? 'Use the light theme' : 'Use the dark theme'}
        look="quiet"
        small
        onClick={toggleTheme}
      />
      <Button icon={LogOut} label="Sign out" look="quiet" small onClick={signOut} />
    </div>
  );
}

export function Sidebar({ sandboxes }: { sandboxes: Sandbox[] }) {
  const manages = useSession().role !== 'member';

  return (
    <aside class="sidebar">
      <a class="brand" href={href('sandboxes')}>
        <img src="/assets/logo.svg" alt="" />
        <span class="nav-label">Hutch</span>
      </a>
      <nav aria-label="Console">
        <PageLink to="sandboxes" icon={Boxes} label="Sandboxes" />
        <div class="nav-sandboxes">
          {sandboxes.map((sandbox) => (
            <SandboxLink key={sandbox.id} sandbox={sandbox} />
          ))}
        </div>
        <PageLink to="connect" icon={Plug} label="Connect an agent" />
        <PageLink to="reference" icon={BookOpen} label="API reference" />
        <h2 class="nav-label">{manages ? 'Administration' : 'Account'}</h2>
        {manages && <PageLink to="users" icon={Users} label="Users" />}
        <PageLink to="keys" icon={KeyRound} label="Keys" />
        <PageLink to="quotas" icon={Gauge} label="Quotas" />
        <PageLink to="network" icon={Shield} label="Allow-list" />
        <PageLink to="audit" icon={ScrollText} label="Audit" />
      </nav>
      <Account />
    </aside>
  );
}
