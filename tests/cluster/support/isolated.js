// Importing this runs the program again under isolate.sh.
import { spawnSync } from 'node:child_process';

if (!process.env.HUTCH_SCRATCH) {
  const isolate = new URL('isolate.sh', import.meta.url).pathname;
  // So that it cleans up when this process is killed, as by a timeout.
  const command = ['--pdeathsig', 'TERM', isolate, ...process.argv];
  process.exit(spawnSync('setpriv', command, { stdio: 'inherit' }).status ?? 1);
}

export const scratch = process.env.HUTCH_SCRATCH;
