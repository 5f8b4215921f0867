// The reserve on a file system without quotas. tests/quotas/hard.test.js has those with them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { inSandbox } from './support/api.js';
import { MiB, serverOnVolume } from './support/volume.js';
import { sleep, until } from './support/wait.js';

const RESERVE = 128 * MiB;
const SERVERS_DISK = /server's disk is nearly full.*not the sandbox's own limit/;

const writeParts = (count) =>
  `${inSandbox} for i in $(seq ${count}); do head -c 900K /dev/zero >part$i; sleep 0.03; done`;
const writeFile = (box) =>
  box.request('POST', '/v1/tools/file_write', { body: { path: 'note', content: 'x' } });

for (const kind of ['ext4', 'xfs']) {
  describe(`metered disk on ${kind}`, () => {
    const start = (test) => serverOnVolume(test, { kind, size: 320 * MiB, reserve: RESERVE });

    // Something other than a sandbox takes the space. Returns a function that gives it back.
    async function crowd(volume) {
      const path = `${volume.path}/ballast`;
      fs.writeFileSync(path, Buffer.alloc(volume.free() - RESERVE + 16 * MiB));
      await sleep(1000);
      return () => fs.rmSync(path);
    }

    it('stops the sandbox that writes into the reserve, and no other', async (test) => {
      const { server, volume } = await start(test);
      const [writer, idle] = [await server.sandbox(), await server.sandbox()];
      await idle.sh('head -c 20M /dev/zero >old');
      await idle.tool('shell_background', { command: 'sleep 100' });

      const result = await writer.exec(writeParts(300), { timeout: 120 });
      assert.equal(result.exitCode, 137);
      assert.match(result.message, SERVERS_DISK);
      assert.doesNotMatch(result.message, /disk limit/);
      assert.ok(volume.free() < RESERVE && volume.free() > RESERVE / 2, `${volume.free()}`);
      await writer.refuses('file_write', { path: 'note', content: 'x' }, 507, SERVERS_DISK);

      assert.equal(await idle.count('sleep 100'), 1);
      assert.equal((await idle.exec('echo small >new')).message, undefined);
      assert.equal((await writeFile(idle)).status, 200);

      await writer.sh('rm part*');
      await until(async () => (await writeFile(writer)).status === 200);
      assert.equal((await writer.exec('head -c 20M /dev/zero >again')).message, undefined);
    });

    it('tells before it kills, and relents when the host makes room', async (test) => {
      const { server, volume } = await start(test);
      const box = await server.sandbox();
      await box.tool('shell_background', { command: 'sleep 100' });
      const makeRoom = await crowd(volume);

      await box.sh('head -c 3M /dev/zero >some');
      await until(async () => (await writeFile(box)).status === 507);
      assert.match((await box.exec('true')).message, SERVERS_DISK);
      assert.equal(await box.count('sleep 100'), 1);

      makeRoom();
      await until(async () => (await writeFile(box)).status === 200);
    });

    it('lets a sandbox start, delete and reuse room in a shortage', async (test) => {
      const { server, volume } = await start(test);
      const box = await server.sandbox();
      await box.sh('head -c 6M /dev/zero >old');
      await crowd(volume);

      await box.sh('head -c 3M /dev/zero >new');
      await until(async () => (await writeFile(box)).status === 507);
      await box.sh('rm old');
      await until(async () => (await writeFile(box)).status === 200);
      assert.ok(volume.free() < RESERVE);
      assert.equal(await (await server.sandbox()).sh('echo fine | tee note'), 'fine');
    });

    it("names the sandbox's own limit when that comes first", async (test) => {
      const { server } = await start(test);
      const box = await server.sandbox({ disk: '16m' });
      const result = await box.exec(writeParts(100));
      assert.equal(result.exitCode, 137);
      assert.match(result.message, /disk limit of 16 MiB/);
      assert.doesNotMatch(result.message, /server/);

      await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { disk: '128m' });
      await until(async () => (await writeFile(box)).status === 200);
    });

    it('is a note of the doctor', async (test) => {
      const { server } = await start(test);
      const row = server.doctorsRow('disk limits');
      assert.equal(row.result, 'note');
      assert.match(row.detail, /^metered/);
    });
  });
}
