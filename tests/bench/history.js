// What history costs among 200,000 files, beside a sandbox that has it turned off.
import { execFileSync } from 'node:child_process';
import { Server } from '../support/server.js';
import { median, report, time } from './support/figures.js';

const patiently = { timeout: 300 };
const FILL = `python3 - <<'END'
import os
for number in range(200000):
    os.makedirs(folder := f"tree/{number // 10000}/{number // 50}", exist_ok=True)
    with open(f"{folder}/{number}", "w") as file:
        file.write(f"{number}\\n" * 100)
END`;
// Python's library stands for a project, and lodash and Babel for its dependencies.
const SOURCES = `set -e; cd /opt
  cp -r /usr/lib/python3.*/ project; cd project; find . -name __pycache__ -prune -exec rm -r {} +
  git init -q; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a; git gc -q
  mkdir /opt/package; cd /opt/package; cp -r /usr/share/nodejs/{lodash*,@babel} .
  echo '{"name": "modules", "version": "1.0.0"}' >package.json; tar czf ../modules.tgz ../package`;

// The median time in each sandbox. They take turns, and each starts with nothing left to save.
async function race(boxes, rounds, commandFor, isHeavy = false) {
  const samples = boxes.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, box] of boxes.entries()) {
      const commands = [commandFor(round)].flat();
      const run = async () => {
        for (const command of commands) await box.sh(command, patiently);
      };
      if (isHeavy) execFileSync('sync');
      samples[index].push(...(await time(1, run)));
      if (isHeavy) await box.sh('true', patiently);
    }
  }
  return samples.map(median);
}

const clone = (name) => `git clone -q file:///opt/project ${name}`;
const install = (name) => `mkdir ${name}; cd ${name}; npm install --offline /opt/modules.tgz`;

const server = new Server(['--rate-limit', '100000']);
try {
  await server.start();
  const boxes = [await server.sandbox(), await server.sandbox({ history: false })];
  for (const box of boxes)
    for (const command of [FILL, SOURCES, 'true']) await box.sh(command, patiently);
  execFileSync('sync');

  const nothing = await race(boxes, 301, () => 'true');
  const edit = await race(boxes, 101, (round) => `echo ${round} >>tree/0/0/0`);
  const installed = await race(boxes, 7, (round) => install(`app${round}`), true);
  const cloned = await race(boxes, 7, (round) => clone(`clone${round}`), true);
  const followed = await race(boxes, 7, (round) => [clone(`again${round}`), 'true'], true);
  report(
    ['Median, ms', 'History on', 'History off'],
    [
      ['a call that changes nothing', ...nothing, 1.1],
      ['a one-file edit (10 ms more at most)', ...edit, 1 + 10 / edit[1]],
      ['`npm install`', ...installed, 1.1],
      ['`git clone`', ...cloned, 1.1],
      ['`git clone`, and at once another call', ...followed],
    ],
  );
} finally {
  await server.remove();
}
