// Runs test files in the virtual machine itself, on the installed programs.
import { spawnSync } from 'node:child_process';
import { patience } from '../../e2e/support/wait.js';
import { installWithoutService } from './hutch.js';

export async function runInside(...files) {
  await installWithoutService();
  const node = `HUTCH_BUILD=/usr HUTCH_PATIENCE=${patience} node --test-reporter=spec`;
  for (const file of files) {
    const words = ['run', `${node} /checkout/${file}`];
    const { status } = spawnSync(new URL('../vm.sh', import.meta.url).pathname, words, {
      stdio: 'inherit',
    });
    if (status !== 0) process.exitCode = 1;
  }
}
