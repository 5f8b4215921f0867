import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, describe, it } from 'node:test';
import { inSandbox } from '../support/api.js';
import { runModel } from '../support/snapshot-model.js';
import { snapshotCases } from '../support/snapshot-cases.js';
import { deleteAllAndExpectNoLayer, snap } from '../support/snapshots.js';
import { MiB, serverOnVolume } from '../support/volume.js';

const SUBVOLUME_INODE = 256;

describe('on btrfs [slow]', () => {
  let server, volume, removeAll;
  before(async () => {
    const test = { after: (action) => (removeAll = action) };
    ({ server, volume } = await serverOnVolume(test, {
      kind: 'btrfs',
      size: 2048 * MiB,
      reserve: 64 * MiB,
    }));
  });
  after(() => removeAll());

  it('a snapshot is a subvolume, and copies nothing', async () => {
    // History would store its own copy meanwhile.
    const box = await server.sandbox({ history: false });
    await box.sh('head -c 40M /dev/urandom >big; sync');
    const free = volume.free();
    const id = await snap(box);
    assert.equal(fs.statSync(`${server.dir}/layers/${id}`).ino, SUBVOLUME_INODE);
    assert.ok(free - volume.free() < 4 * MiB);
  });

  it('the disk limit is hard, and a full sandbox can be restored', async () => {
    assert.match(server.doctorsRow('disk limits').detail, /^hard/);
    const box = await server.sandbox({ disk: '16m' });
    const snapshot = await snap(box);
    const fill = () =>
      box.exec(`${inSandbox} for i in $(seq 40); do head -c 1M /dev/urandom >$i || exit; done`);

    for (const round of ['first', 'after a restore']) {
      const { exitCode, stderr, message } = await fill();
      assert.deepEqual([exitCode, /quota exceeded/.test(stderr)], [1, true], round);
      assert.match(message, /disk limit of 16 MiB/);
      const held = Number(await box.sh('cat * | wc -c'));
      assert.ok(held > 8 * MiB && held <= 16 * MiB, `${held}`);
      await box.tool('snapshot_restore', { snapshot });
    }

    await fill();
    await server.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    await box.sh('rm * && head -c 8M /dev/urandom >again');
    await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { disk: '100m' });
    assert.equal((await fill()).exitCode, 0);
  });

  for (const [name, run] of Object.entries(snapshotCases))
    it(`a snapshot ${name}`, () => run(server));

  it('snapshots hold what the model does, and all subvolumes go with them', async () => {
    await runModel(
      server,
      server,
      Number(process.env.HUTCH_SEED ?? 2),
      Number(process.env.HUTCH_ROUNDS ?? 45),
    );
    await deleteAllAndExpectNoLayer(server);
    assert.equal(volume.run('btrfs', 'subvolume', 'list', volume.point), '');
  });
});
