// How far a fast writer of many files gets past a metered limit, and into the host's reserve.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { inSandbox } from '../e2e/support/api.js';
import { MiB, Volume, VolumeServer } from '../e2e/support/volume.js';
import { sleep, until } from '../e2e/support/wait.js';
import { median } from './support/figures.js';

const ROUNDS = 7;
const ROOM = 256 * MiB; // before the limit or the reserve
const MOST = 3072 * MiB; // that one writer writes, if nothing stops it
const SECONDS = 60;

const WRITERS = [
  { name: '1 MiB files', size: MiB, others: 0 },
  { name: '16 KiB files', size: 16384, others: 0 },
  { name: '1 MiB files, beside 50,000 others', size: MiB, others: 50000 },
];

const WRITE = `import sys
block = bytes(int(sys.argv[1]))
for name in range(int(sys.argv[2])):
    with open(str(name), "wb", 0) as file:
        file.write(block)`;

const usage = async (server, box) => (await server.ok('GET', `/v1/sandboxes/${box.id}/usage`)).disk;

async function overshoot(server, volume, { size, others }, boundary) {
  const box = await server.sandbox({ disk: '100g' });
  await box.sh(`${inSandbox} mkdir others; cd others; seq ${others} | xargs -r touch; sync`, {
    timeout: SECONDS,
  });
  const before = await usage(server, box);
  if (boundary === 'limit')
    await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { disk: before + ROOM });
  const room = boundary === 'limit' ? ROOM : volume.free() - server.reserve;

  // So that the writer begins anywhere in the meter's period.
  await sleep(1000 + Math.random() * 200);
  const writer = `python3 -c '${WRITE}' ${size} ${MOST / size}`;
  const result = await box.exec(inSandbox + writer, { timeout: SECONDS });
  assert.match(result.message ?? 'it was not stopped', /were killed/);
  const written = (await usage(server, box)) - before;

  await server.tool('sandbox_delete', { id: box.id });
  await until(() => !fs.existsSync(`${server.dir}/trash/${box.id}`), SECONDS);
  return { past: (written - room) / MiB, speed: written / MiB / (result.durationMs / 1000) };
}

async function measure(volume, boundary) {
  const reserve = boundary === 'limit' ? 0 : volume.free() - ROOM;
  const server = Object.assign(new VolumeServer(volume, reserve), { reserve });
  try {
    await server.start();
    for (const writer of WRITERS) {
      const rounds = [];
      while (rounds.length < ROUNDS) rounds.push(await overshoot(server, volume, writer, boundary));

      const [past, speed] = ['past', 'speed'].map((key) => rounds.map((round) => round[key]));
      const figures = [median(speed), median(past), Math.max(...past)].map(Math.round);
      console.log(`| ${[`The ${boundary}`, writer.name, ...figures].join(' | ')} |`);
    }
  } finally {
    await server.remove();
  }
}

console.log('\n| Past | Writer | MiB/s | Median overshoot, MiB | Largest, MiB |');
console.log(`|${' --- |'.repeat(5)}`);
const volume = new Volume();
try {
  await volume.mount({ kind: 'ext4', size: MOST + 1024 * MiB });
  for (const boundary of ['limit', 'reserve']) await measure(volume, boundary);
} finally {
  await volume.remove();
}
