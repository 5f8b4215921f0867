// The server's events, from one stream that the whole page shares.
import { useEffect } from 'preact/hooks';
import { useLatest } from '../lib/hooks';
import { pageVisible } from '../lib/visibility';
import { useStore } from '../lib/store';
import { url } from './client';
import type { ServerEvent } from './types';

type Listener = (event: ServerEvent) => void;

const TYPES: ServerEvent['type'][] = ['file', 'port', 'job', 'sandbox', 'overflow'];
const RETRY_MS = 3000;
const listeners = new Set<Listener>();

function announce(event: ServerEvent): void {
  for (const listener of listeners) listener(event);
}

function follow(address: string): () => void {
  let source: EventSource;
  let retry: number | undefined;

  function connect(): void {
    source = new EventSource(address);
    // Whatever happened while there was no stream is as good as dropped.
    source.onopen = () => announce({ type: 'overflow' });
    source.onerror = () => {
      source.close();
      retry = setTimeout(connect, RETRY_MS);
    };
    for (const type of TYPES)
      source.addEventListener(type, ({ data }) => announce(JSON.parse(data)));
  }

  connect();
  return () => {
    clearTimeout(retry);
    source.close();
  };
}

/**
 * Follows all the user's own sandboxes, which wakes none, or else the one named, which does.
 * A hidden page lets go of its stream, as a browser has only six connections to a server.
 */
export function useEventStream(sandbox: string | undefined, enabled: boolean): void {
  const visible = useStore(pageVisible);
  useEffect(() => {
    if (visible && enabled) return follow(url('/v1/events', { sandbox }));
  }, [sandbox, visible, enabled]);
}

export function useEvents(sandbox: string, listener: Listener): void {
  const latest = useLatest(listener);
  useEffect(() => {
    const filtered: Listener = (event) => {
      if (!event.sandbox || event.sandbox === sandbox) latest.current(event);
    };
    listeners.add(filtered);
    return () => void listeners.delete(filtered);
  }, [sandbox]);
}
