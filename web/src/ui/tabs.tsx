import type { LucideIcon } from 'lucide-preact';
import { useEffect, useRef } from 'preact/hooks';
import { HORIZONTAL, moveFocus } from './keys';

export interface Tab<Id> {
  id: Id;
  label: string;
  icon?: LucideIcon;
}

interface TabsProps<Id> {
  label: string;
  tabs: readonly Tab<Id>[];
  selected: Id | undefined;
  look?: 'underlined' | 'pills';
  onSelect: (id: Id) => void;
}

export function Tabs<Id extends string>({ look = 'pills', ...props }: TabsProps<Id>) {
  // On a narrow screen, the selected tab may lie beyond the edge.
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const tab = list.current?.querySelector('[aria-selected=true]');
    const hidden =
      (tab?.getBoundingClientRect().right ?? 0) -
      (list.current?.getBoundingClientRect().right ?? 0);
    if (hidden > 0) list.current?.scrollBy(hidden, 0);
  }, [props.selected]);

  return (
    <div
      ref={list}
      class={`tabs ${look}`}
      role="tablist"
      aria-label={props.label}
      onKeyDown={(event) => moveFocus(event, '[role=tab]', HORIZONTAL)}
    >
      {props.tabs.map(({ id, label, icon: Icon }) => (
        <button
          key={id}
          type="button"
          role="tab"
          aria-selected={id === props.selected}
          tabIndex={id === props.selected ? 0 : -1}
          onClick={() => props.onSelect(id)}
        >
          {Icon && <Icon />}
          {label}
        </button>
      ))}
    </div>
  );
}
