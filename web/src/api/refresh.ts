import { useEffect, useRef } from 'preact/hooks';
import { useLatest } from '../lib/hooks';
import { get } from './client';
import type { Sandbox } from './types';

/**
 * For reloading something inside a sandbox when nobody asked. Requests within `ms` become one.
 * A sandbox that stops also sends events, and a reload would start it again, so its state is
 * asked first.
 */
export function useRefresh(sandbox: string, reload: () => unknown, ms = 250): () => void {
  const latest = useLatest(reload);
  const timer = useRef<number | undefined>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);

  async function refresh(): Promise<void> {
    timer.current = undefined;
    const record = await get<Sandbox>(`/v1/sandboxes/${sandbox}`).catch(() => undefined);
    if (record?.state === 'running') latest.current();
  }

  return () => void (timer.current ??= setTimeout(refresh, ms));
}
