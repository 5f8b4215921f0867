// One user's snapshots and imports, on a disk that others need too.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { PassThrough } from 'node:stream';
import { describe, it } from 'node:test';
import { assertRefusal, inSandbox } from '../support/api.js';
import { Neighbours, checkpointsOf } from '../support/neighbours.js';
import { entriesOf, exported, importing, layerBytes, snap } from '../support/snapshots.js';
import { MiB } from '../support/volume.js';
import { until } from '../support/wait.js';

const SHARE = /one user's may take three quarters of the spare space/;

describe('shares of the disk', () => {
  const host = new Neighbours();

  it('checkpoints give way to files, snapshots and imports, but for a named one', async () => {
    const box = await host.neighbour.sandbox();
    await box.sh('head -c 56M /dev/zero >file');
    const id = await snap(box);
    const archive = await exported(box, id);
    await box.ok('DELETE', `/v1/snapshots/${id}`);
    await box.sh('rm file');
    await until(() => entriesOf(host.server, 'trash').length === 0);

    const { box: hoarder, made } = await host.hoardCheckpoints(8);
    await host.hog.ok('PATCH', `/v1/snapshots/${made.at(-1)}`, { name: 'kept' });
    assert.ok(host.spare() < 56 * MiB, `${host.spare()}`);
    const { status, json, text } = await importing(host.neighbour, archive);
    assert.equal(status, 201, text);
    await box.ok('DELETE', `/v1/snapshots/${json.id}`);

    const { exitCode, message } = await box.exec(
      `${inSandbox} for i in $(seq 55); do head -c 1M /dev/zero >part$i || exit; done`,
      { timeout: 120 },
    );
    assert.deepEqual([exitCode, message], [0, undefined]);
    await snap(box);
    assert.ok((await checkpointsOf(hoarder)).includes(made.at(-1)));
  });

  it("one user's snapshots leave room for others", async () => {
    const box = await host.hog.sandbox();
    await box.sh('head -c 16M /dev/zero >large');
    const made = [];
    for (;;) {
      await box.sh(`printf ${made.length} | dd of=large conv=notrunc`);
      const response = await box.request('POST', '/v1/snapshots', { body: {} });
      if (response.status >= 300) {
        assertRefusal(response, 507, SHARE);
        break;
      }
      assert.ok(made.push(response.json.id) < 16);
    }
    assert.ok(layerBytes(host.server) > host.spareAtFirst / 2, `${layerBytes(host.server)}`);
    await box.denies('POST', `/v1/sandboxes/${box.id}/fork`, {}, 507, SHARE);
    await box.tool('snapshot_restore', { snapshot: made.at(-1) }); // which takes no more room
    await host.assertNeighbourCarriesOn();

    for (const id of made.slice(0, 3)) await box.ok('DELETE', `/v1/snapshots/${id}`);
    await until(() => entriesOf(host.server, 'trash').length === 0);
    await snap(box);
  });

  it('imports that wait for their end leave room for others', async () => {
    const box = await host.hog.sandbox();
    await box.sh('head -c 24M /dev/urandom >large');
    const id = await snap(box);
    const archive = await exported(box, id);
    await box.ok('DELETE', `/v1/snapshots/${id}`);
    await box.ok('DELETE', `/v1/sandboxes/${box.id}`);
    await until(() => entriesOf(host.server, 'trash').length === 0);

    const imports = [];
    for (let i = 0; i < 8; i++) {
      const [body, before] = [new PassThrough(), host.spare()];
      const each = { body, answer: importing(host.hog, body).catch((cause) => ({ cause })) };
      each.answer.then(() => (each.ended = true));
      body.write(archive.subarray(0, -1024));
      await until(() => each.ended || before - host.spare() > 23 * MiB, 60);
      imports.push(each);
    }
    assert.ok(imports.some(({ ended }) => ended));
    await host.assertNeighbourCarriesOn();

    for (const { body } of imports) body.end(archive.subarray(-1024));
    const answers = await Promise.all(imports.map(({ answer }) => answer));
    assert.ok(answers.some(({ status }) => status === 201));
  });

  it('snapshots leave inodes for others', async () => {
    const inodes = () => fs.statfsSync(host.volume.path).ffree;
    const box = await host.hog.sandbox();
    const count = Math.floor(inodes() * 0.46);
    await box.sh(`${inSandbox} seq ${count} | xargs touch`, { timeout: 120 });

    await box.refuses('snapshot_create', {}, 507, /no room/);
    assert.ok(inodes() > count, `${inodes()}`);
    await host.assertNeighbourCarriesOn();
  });
});
