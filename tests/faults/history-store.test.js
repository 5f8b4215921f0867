// What becomes of a sandbox's history outside its calls: in backups, and on a disk that fills.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { inSandbox } from '../support/api.js';
import { backUp, begin, beginBackup, finish, moved, restore } from '../support/backups.js';
import { awaitIntervention } from '../support/disk.js';
import { ownServer } from '../support/server.js';
import { entriesOf, fork, snap } from '../support/snapshots.js';
import { MiB, serverOnVolume } from '../support/volume.js';
import { eventually, until } from '../support/wait.js';

const historyOf = async (box) => (await box.ok('GET', '/v1/history?limit=200')).entries;
const usageOf = (box) => box.ok('GET', `/v1/sandboxes/${box.id}/usage`);

async function restored(test, bytes) {
  const copy = ownServer(test);
  await restore(copy, bytes);
  return copy.start();
}

describe('history in a backup', () => {
  it('comes back for a sandbox that ran, one that was stopped, and a fork', async (test) => {
    const server = await ownServer(test).start();
    const box = await server.sandbox();
    await box.sh('mkdir src; head -c 2M /dev/urandom >src/noise; echo a >src/a; ln -s src link');
    const survey = 'find . -printf "%p %y %m %l\\n" | sort; cksum src/*';
    const seen = await box.sh(survey);
    const boxes = [box, await fork(box), await fork(box)];
    for (const each of boxes) await each.sh('rm -r src link');
    await server.ok('POST', `/v1/sandboxes/${boxes[2].id}/stop`);
    const before = await Promise.all(boxes.map(historyOf));

    const live = await backUp(server);
    await server.stop();
    for (const bytes of [live, await backUp(server)]) {
      const copy = await restored(test, bytes);
      for (const [index, each] of boxes.map((one) => moved(one, copy)).entries()) {
        assert.deepEqual(await historyOf(each), before[index]);
        await each.tool('workspace_undo');
        assert.equal(await each.sh(survey), seen);
      }
      await copy.stop();
    }
  });

  it('agrees with the files, though calls change both meanwhile', async (test) => {
    const server = await ownServer(test).start();
    const box = await server.sandbox();
    const checkpoints = [];
    const write = async () => {
      const content = `${checkpoints.length}`;
      checkpoints.push((await box.tool('file_write', { path: 'turn', content })).checkpoint);
    };
    await write();
    await write();

    let bytes;
    const backingUp = backUp(server).then((all) => (bytes = all));
    for (let turn = 0; !bytes && turn < 100; turn++) await write();
    await backingUp;

    const again = moved(box, await restored(test, bytes));
    const turn = await again.sh('cat turn');
    const { checkpoint, previousSnapshot } = await again.tool('snapshot_restore', {
      snapshot: checkpoints[0],
    });
    assert.equal(await again.sh('cat turn'), '0');
    await again.tool('workspace_undo', { checkpoint });
    assert.equal(await again.sh('cat turn'), turn);
    assert.ok(checkpoints.indexOf(previousSnapshot) <= Number(turn));
  });

  it('is named and left out if it is damaged, and the sandbox is saved', async (test) => {
    const server = await ownServer(test).start();
    const box = await server.sandbox();
    await box.sh('echo kept >note');
    await server.stop();
    const file = `${server.dir}/history/${box.id}.db`;
    fs.rmSync(`${file}-wal`, { force: true });
    fs.writeFileSync(file, 'x'.repeat(8192));

    const { status, bytes, stderr } = await finish(beginBackup(server));
    assert.equal(status, 3);
    assert.match(stderr, new RegExp(`the history of ${box.id}: its store cannot be read`));
    const names = execFileSync('tar', ['--zstd', '-t'], { input: bytes, stdio: 'pipe' });
    assert.doesNotMatch(String(names), /^history/m);

    const copy = ownServer(test);
    assert.equal((await finish(begin(copy, 'restore', '-'), bytes)).status, 3);
    const again = moved(box, await copy.start());
    await again.sh('rm note');
    await again.tool('workspace_undo');
    assert.equal(await again.sh('cat note'), 'kept');
    await again.ok('DELETE', `/v1/sandboxes/${box.id}`);
    await until(() => entriesOf(copy, 'history').length === 0);
  });
});

describe('history on a disk that fills', { timeout: 900_000 }, () => {
  const RESERVE = 64 * MiB;

  // The neighbour has deleted a file, and the member's history holds 96 MiB of old versions.
  async function start(test) {
    const settings = { kind: 'ext4', size: 768 * MiB, reserve: RESERVE };
    const { server, volume } = await serverOnVolume(test, settings);
    const neighbour = await (await server.addUser('neighbour')).sandbox();
    await neighbour.sh('head -c 256K /dev/urandom >work');
    const sum = await neighbour.sh('cksum work; rm work');
    const assertCanUndo = async () => {
      await neighbour.tool('workspace_undo');
      assert.equal(await neighbour.sh('cksum work'), sum);
    };

    const box = await (await server.addUser('member')).sandbox();
    for (let turn = 0; turn < 12; turn++) {
      await box.sh(
        `${inSandbox} rm -f part-*; head -c 8M /dev/urandom | split -b 1M - part-${turn}`,
      );
      await historyOf(box);
    }
    const { history, disk } = await usageOf(box);
    assert.ok(history > 90 * MiB && disk < 16 * MiB, `${history} ${disk}`);
    return { server, volume, box, neighbour, assertCanUndo };
  }

  it('gives way before a writer is stopped, and the heaviest user pays', async (test) => {
    const { server, volume, box, neighbour, assertCanUndo } = await start(test);
    volume.leaveFree(RESERVE + 40 * MiB);
    const { exitCode, message } = await neighbour.exec(
      `${inSandbox} for i in $(seq 64); do head -c 1M /dev/zero >/var/tmp/$i; sleep 0.05; done`,
      { timeout: 240 },
    );
    assert.deepEqual([exitCode, message], [0, undefined]);

    const entry = await awaitIntervention(server, box, 'limit_prune', 'host_disk');
    assert.match(entry.detail, /old versions from its history/);
    await until(async () => (await usageOf(box)).history < 72 * MiB);
    await assertCanUndo();
  });

  it('gives way to a snapshot', async (test) => {
    const { volume, neighbour, assertCanUndo } = await start(test);
    await neighbour.sh('head -c 48M /dev/zero | split -b 1M - /var/tmp/part-');
    volume.leaveFree(RESERVE + 40 * MiB);
    await eventually(() => snap(neighbour));
    await assertCanUndo();
  });

  it("keeps each user's share when another fills the disk", async (test) => {
    const { volume, box, assertCanUndo } = await start(test);
    volume.leaveFree(RESERVE + 40 * MiB);
    const { message } = await box.exec(
      `${inSandbox} for i in $(seq 400); do head -c 1M /dev/zero >/var/tmp/$i; sleep 0.02; done`,
      { timeout: 240 },
    );
    assert.match(message, /server's disk is nearly full/);
    await until(async () => (await usageOf(box)).history < 16 * MiB);

    volume.removeBallast();
    await assertCanUndo();
  });
});
