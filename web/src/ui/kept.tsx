import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';

interface KeptProps {
  shown: boolean;
  class?: string;
  children: ComponentChildren;
}

/** Mounts its children when they are first shown, and from then on only hides them. */
export function Kept({ shown, class: className = 'layer', children }: KeptProps) {
  const everShown = useRef(false);
  everShown.current ||= shown;
  if (!everShown.current) return null;
  return (
    <div class={className} inert={!shown}>
      {children}
    </div>
  );
}
