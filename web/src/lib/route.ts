import { Store } from './store';

const segments = (): string[] => location.hash.split('/').slice(1).filter(Boolean);

/** The address `#/sandboxes/ID/jobs` as its three segments. */
export const route = new Store(segments());

addEventListener('hashchange', () => route.set(segments()));

export const href = (...path: string[]): string => `#/${path.join('/')}`;

export function navigate(...path: string[]): void {
  location.hash = href(...path);
}
