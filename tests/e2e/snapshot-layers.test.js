import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { sharedServer } from '../support/server.js';
import { fork } from '../support/snapshots.js';

describe("a sandbox on snapshots' layers [rootless]", () => {
  const server = sharedServer();
  const baseOf = (box) => `/proc/${server.guestPid(box.id)}/fd/5`;

  it('gives its guest, and no command, the workspace as the layers have it', async () => {
    const box = await server.sandbox();
    await box.sh('echo old >changed; echo old >gone; chown 33 gone');
    assert.ok(fs.statSync(baseOf(box)).isCharacterDevice());

    const child = await fork(box);
    await child.sh('echo new >changed; rm gone; touch added');
    const base = baseOf(child);
    assert.deepEqual(fs.readdirSync(base), ['changed', 'gone']);
    assert.deepEqual(fs.readdirSync(`${base}/..`), ['changed', 'gone']);
    assert.equal(fs.readFileSync(`${base}/changed`, 'utf8'), 'old\n');
    assert.throws(() => fs.writeFileSync(`${base}/changed`, ''), { code: 'EROFS' });
    assert.notEqual(fs.statSync(`${base}/gone`).uid, 33);
    assert.equal(await child.sh('ls -d /proc/*/fd/*/gone 2>/dev/null; true'), '');

    await child.sh('cd /; mv workspace elsewhere; ln -s /etc workspace');
    assert.ok(!fs.statSync(baseOf(await fork(child))).isDirectory());
  });
});
