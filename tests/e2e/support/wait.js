import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

export async function until(check, seconds = 20) {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const value = await check();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`still false after ${seconds} s: ${check}`);
    await sleep(20);
  }
}

export const times = (count, action) =>
  Promise.all(Array.from({ length: count }, (_, index) => action(index)));
