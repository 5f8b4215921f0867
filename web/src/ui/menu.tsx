import { Ellipsis, type LucideIcon } from 'lucide-preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Store, useStore } from '../lib/store';
import { Button } from './button';
import { VERTICAL, moveFocus } from './keys';
import { attempt } from './toast';

export interface MenuItem {
  label: string;
  icon: LucideIcon;
  danger?: boolean;
  run: () => unknown;
}

interface OpenMenu {
  anchor: HTMLElement;
  items: MenuItem[];
}

const MARGIN = 6;
const current = new Store<OpenMenu | null>(null);

export const showMenu = (anchor: HTMLElement, items: MenuItem[]): void =>
  current.set({ anchor, items });

export function MenuButton({ label, items }: { label: string; items: MenuItem[] }) {
  if (items.length === 0) return null;
  const open = (event: MouseEvent) => showMenu(event.currentTarget as HTMLElement, items);
  return <Button icon={Ellipsis} label={label} look="quiet" onClick={open} />;
}

function place(menu: HTMLElement, anchor: HTMLElement): void {
  const { right, top, bottom } = anchor.getBoundingClientRect();
  const fitsBelow = bottom + menu.offsetHeight + MARGIN < innerHeight;
  menu.style.left = `${Math.max(right - menu.offsetWidth, MARGIN)}px`;
  menu.style.top = `${fitsBelow ? bottom + MARGIN : top - menu.offsetHeight - MARGIN}px`;
}

function Menu({ anchor, items }: OpenMenu) {
  const ref = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    if (!ref.current) return;
    place(ref.current, anchor);
    ref.current.querySelector('button')?.focus();
  }, [anchor]);

  function close(): void {
    anchor.focus();
    current.set(null);
  }

  function choose(item: MenuItem): void {
    close();
    void attempt(item.run);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === 'Escape' || event.key === 'Tab') close();
    else moveFocus(event, 'button', VERTICAL);
  }

  return (
    <>
      <div class="menu-backdrop" onPointerDown={close} />
      <div ref={ref} class="menu" role="menu" onKeyDown={onKeyDown}>
        {items.map((item) => (
          <button
            key={item.label}
            role="menuitem"
            class={item.danger ? 'tone-bad' : ''}
            onClick={() => choose(item)}
          >
            <item.icon />
            {item.label}
          </button>
        ))}
      </div>
    </>
  );
}

export function MenuHost() {
  const menu = useStore(current);
  return menu && <Menu {...menu} />;
}
