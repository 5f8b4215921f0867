import type { LucideIcon } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { reportFailure } from './toast';

interface ButtonProps {
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  look?: 'plain' | 'primary' | 'danger' | 'quiet';
  type?: 'button' | 'submit';
  small?: boolean;
  disabled?: boolean;
  pressed?: boolean;
  busy?: boolean;
  /** While a promise from this is pending the button is busy; its failure becomes a toast. */
  onClick?: (event: MouseEvent) => unknown;
  children?: ComponentChildren;
}

export function Button({ icon: Icon, label, look = 'plain', children, ...props }: ButtonProps) {
  const [pending, setPending] = useState(false);
  const busy = pending || props.busy;

  function click(event: MouseEvent): void {
    if (busy) return event.preventDefault();
    const result = props.onClick?.(event);
    if (!(result instanceof Promise)) return;
    setPending(true);
    result.catch(reportFailure).finally(() => setPending(false));
  }

  return (
    <button
      type={props.type ?? 'button'}
      class={`button ${look} ${props.small ? 'small' : ''} ${children ? '' : 'icon-only'}`}
      title={label}
      aria-label={label}
      aria-busy={busy}
      aria-pressed={props.pressed}
      disabled={props.disabled}
      onClick={click}
    >
      {busy ? <span class="spinner" /> : Icon && <Icon />}
      {children}
    </button>
  );
}
