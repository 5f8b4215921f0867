type Axis = [previous: string, next: string];

export const HORIZONTAL: Axis = ['ArrowLeft', 'ArrowRight'];
export const VERTICAL: Axis = ['ArrowUp', 'ArrowDown'];

/** Moves the focus by arrows, Home and End among the elements in the event's current target. */
export function moveFocus(event: KeyboardEvent, selector: string, [previous, next]: Axis): void {
  const items = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>(selector)];
  const at = items.indexOf(document.activeElement as HTMLElement);
  const places = { [previous]: at - 1, [next]: (at + 1) % items.length, Home: 0, End: -1 };
  const place = places[event.key];
  if (place === undefined) return;

  event.preventDefault();
  items.at(place)?.focus();
}
