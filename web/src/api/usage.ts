// The server knows only what a sandbox uses now, so the console keeps the history for its graphs.
import { useResource } from '../lib/resource';
import { get } from './client';
import type { Sandbox, Usage } from './types';

export interface Sample extends Usage {
  time: number;
  /** CPUs kept busy since the sample before. */
  cpus: number;
}

const HISTORY_MS = 5 * 60_000;
const GAP_MS = 15_000;
const histories = new Map<string, Sample[]>();

async function takeSample(id: string): Promise<Sample[]> {
  const usage = await get<Usage>(`/v1/sandboxes/${id}/usage`);
  const time = Date.now();
  const earlier = (histories.get(id) ?? []).filter((sample) => sample.time > time - HISTORY_MS);
  const last = earlier.at(-1);
  if (last && time - last.time < 500) return earlier;

  const busy = last ? (usage.cpuSeconds - last.cpuSeconds) / ((time - last.time) / 1000) : 0;
  const history = [...earlier, { ...usage, time, cpus: Math.max(busy, 0) }];
  histories.set(id, history);
  return history;
}

/** Splits a history where the console was not looking, so that a graph makes nothing up. */
export function unbrokenRuns(samples: Sample[]): Sample[][] {
  const runs: Sample[][] = [];
  let previous = -Infinity;
  for (const sample of samples) {
    if (sample.time - previous > GAP_MS) runs.push([]);
    runs.at(-1)?.push(sample);
    previous = sample.time;
  }
  return runs;
}

export function useUsage({ id, state }: Sandbox): Sample[] {
  const every = state === 'running' ? 2000 : 10_000;
  return useResource(() => takeSample(id), [id, state], every).data ?? histories.get(id) ?? [];
}
