// Something other than Hutch takes every last block. tests/e2e/disk.test.js has the reserve.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { assertRefusal } from '../e2e/support/api.js';
import { snap } from '../e2e/support/snapshots.js';
import { follow } from '../e2e/support/streams.js';
import { MiB, serverOnVolume } from '../e2e/support/volume.js';
import { until } from '../e2e/support/wait.js';
import { initialize, rpc } from './support/rpc.js';
import { assertAllCanBeDeleted, assertSettled } from './support/wreck.js';

const DISK_FULL = /disk (is (nearly )?full|has no room)/;

// Takes what is free now. XFS finds a little more each time that a write fails.
function fill(volume) {
  const ballast = fs.openSync(`${volume.path}/ballast`, 'a');
  for (const size of [MiB, 64 * 1024, 4096, 4096, 4096]) {
    assert.throws(() => {
      for (const block = Buffer.alloc(size); ;) fs.writeSync(ballast, block);
    }, /ENOSPC/);
    fs.fsyncSync(ballast);
  }
  fs.closeSync(ballast);
}

for (const [kind, size] of [
  ['ext4', 96 * MiB],
  ['xfs', 320 * MiB],
]) {
  describe(`a full disk on ${kind}`, { timeout: 180_000 }, () => {
    it('gives clear errors, damages nothing, and recovers when room is made', async (t) => {
      const { server, volume } = await serverOnVolume(t, { kind, size, reserve: 8 * MiB });
      const [box, stopped] = [await server.sandbox(), await server.sandbox()];
      await box.sh('echo kept >note; echo spare >spare');
      await box.tool('shell_background', { id: 'job', command: 'sleep 600' });
      await server.ok('POST', `/v1/sandboxes/${stopped.id}/stop`);
      const unwanted = await server.sandbox();
      // More than the share of ext4 that only root may use, which the ballast takes too.
      await unwanted.sh('head -c 12M /dev/zero >large');
      const snapshot = await snap(box);
      const session = await initialize(box);
      const keys = [];

      // Files have a little room left in their last block, so each is tried until it fails.
      async function assertRefused(api, method, path, bodyOf, keep = () => {}) {
        let count = 0;
        const refusal = await until(async () => {
          const response = await api.request(method, path, { body: bodyOf(count++) });
          if (response.status >= 300) return response;
          keep(response.json);
          fill(volume);
        });
        assertRefusal(refusal, 507, DISK_FULL);
      }

      async function assertReadsWork() {
        assert.equal((await box.tool('file_read', { path: 'note' })).content, 'kept\n');
        assert.equal(await box.sh('cat note'), 'kept');
        assert.equal((await box.tool('shell_check', { id: 'job' })).status, 'running');
        assert.equal((await server.ok('GET', `/v1/snapshots/${snapshot}`)).id, snapshot);
        assert.ok((await server.tool('sandbox_list')).sandboxes.length >= 2);
        for (const each of [session, await initialize(box)]) {
          const { json } = await rpc(box, each, 'tools/call', {
            name: 'file_read',
            arguments: { path: 'note' },
          });
          assert.match(json.result?.content[0].text ?? json.error.message, /kept/);
        }
      }

      fill(volume);
      const content = 'x'.repeat(MiB / 2);
      await assertRefused(box, 'POST', '/v1/tools/file_write', () => ({ path: 'note', content }));
      await assertRefused(box, 'PUT', '/v1/files/note', () => content);
      await assertRefused(box, 'POST', '/v1/snapshots', () => ({}));
      await assertRefused(server, 'POST', '/v1/sandboxes', () => ({}));
      await assertRefused(server, 'POST', `/v1/sandboxes/${box.id}/fork`, () => ({}));
      await assertRefused(box, 'POST', `/v1/snapshots/${snapshot}/restore`, () => ({}));
      await assertRefused(server, 'POST', `/v1/sandboxes/${stopped.id}/start`, () => ({}));
      await assertRefused(
        server,
        'POST',
        '/v1/keys',
        (count) => ({ name: `key${count}` }),
        (made) => keys.push(made.key),
      );
      await until(async () => !(await initialize(box)), 60); // so Redis is refusing writes too
      await assertReadsWork();

      for (const part of server.parts()) {
        fill(volume);
        const old = server.pid(part);
        server.killed++;
        process.kill(old, 'SIGKILL');
        await until(() => server.pid(part) !== old);
      }
      await until(
        async () => (await server.request('GET', '/v1/sandboxes').catch(() => ({}))).status === 200,
      );
      await assertReadsWork();

      await box.sh('rm spare');
      fill(volume);
      await server.ok('DELETE', `/v1/sandboxes/${unwanted.id}`);

      fs.rmSync(`${volume.path}/ballast`);
      await until(() => initialize(box));
      await until(
        async () => (await box.request('PUT', '/v1/files/large', { body: content })).status < 300,
      );
      const stream = await follow(t, box, '/v1/events');
      await box.sh('touch new');
      await stream.sees({ name: 'file', path: '/workspace/new' });
      keys.push((await server.ok('POST', '/v1/keys', { name: `key${keys.length}` })).key);
      for (const key of keys) await server.withKey(key).ok('GET', '/v1/keys');
      assert.equal(await stopped.sh('echo started'), 'started');
      for (const each of [snapshot, await snap(box)])
        assert.equal(await (await server.sandbox({ snapshot: each })).sh('cat note'), 'kept');
      await assertReadsWork();
      await assertSettled(server);
      await assertAllCanBeDeleted(server);
    });
  });
}
