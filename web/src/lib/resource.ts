import { useEffect, useRef, useState } from 'preact/hooks';
import { useLatest } from './hooks';
import { pageVisible } from './visibility';

export interface Resource<T> {
  /** The last good answer, which stays while a reload is under way or has failed. */
  data?: T;
  error?: Error;
  reload: () => Promise<void>;
}

interface Outcome<T> {
  identity: string;
  data?: T;
  error?: Error;
}

/** Loads when `keys` change and, given `everyMs`, again and again while the page is visible. */
export function useResource<T>(
  load: () => Promise<T>,
  keys: unknown[],
  everyMs?: number,
): Resource<T> {
  const identity = JSON.stringify(keys);
  const latest = useLatest({ load, identity });
  const [outcome, setOutcome] = useState<Outcome<T>>({ identity });
  const turns = useRef({ started: 0, shown: 0 });

  async function reload(): Promise<void> {
    const { load, identity } = latest.current;
    const turn = ++turns.current.started;
    const answer = await load().then(
      (data) => ({ data, error: undefined }),
      (error: Error) => ({ error }),
    );
    if (turn < turns.current.shown) return;
    turns.current.shown = turn;
    setOutcome((old) => ({ ...(old.identity === identity && old), identity, ...answer }));
  }

  useEffect(() => void reload(), [identity]);
  useEffect(() => (everyMs ? poll(reload, everyMs) : undefined), [identity, everyMs]);

  return outcome.identity === identity ? { ...outcome, reload } : { reload };
}

function poll(action: () => Promise<void>, everyMs: number): () => void {
  let busy = false;

  async function tick(): Promise<void> {
    if (busy || !pageVisible.value) return;
    busy = true;
    await action();
    busy = false;
  }

  const timer = setInterval(tick, everyMs);
  const unsubscribe = pageVisible.subscribe(tick);
  return () => {
    clearInterval(timer);
    unsubscribe();
  };
}
