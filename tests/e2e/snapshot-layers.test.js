import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { inSandbox } from '../support/api.js';
import { sql } from '../support/database.js';
import { sharedServer } from '../support/server.js';
import { changes, entriesOf, exported, fork, imported, snap } from '../support/snapshots.js';
import { MiB, serverOnVolume } from '../support/volume.js';
import { until } from '../support/wait.js';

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

describe('files that snapshots share [gvisor]', () => {
  const server = sharedServer();

  it('show only their own names, in a fork and after a restore', async () => {
    const box = await server.sandbox();
    await box.sh('seq 9 | tee data.txt >one; ln one two');
    const snapshot = await snap(box);
    const early = await server.sandbox({ snapshot });
    await snap(box);
    const late = await fork(box);
    await box.tool('snapshot_restore', { snapshot });

    for (const copy of [early, late, box]) {
      assert.equal(await copy.sh('stat -c %h data.txt one two'), '1\n2\n2');
      assert.equal(
        await copy.sh('gzip data.txt && zcat data.txt.gz | cmp - one && ls'),
        'data.txt.gz\none\ntwo',
      );
    }
  });

  it('are in no snapshot of a restore that was cut short, since the sandbox has them too', async () => {
    const box = await server.sandbox();
    const id = await snap(box);
    fs.symlinkSync(box.id, `${server.dir}/layers/${id}/taken`);
    sql(server, `UPDATE snapshots SET state = 'creating' WHERE id = '${id}'`);
    await until(() => !sql(server, `SELECT 1 FROM snapshots WHERE id = '${id}'`));
    assert.ok(!entriesOf(server, 'layers').includes(id));
  });

  // The overlay then copies no contents, so whatever reads a layer must find them beneath it.
  it('keep their contents when only their modes and names change', async () => {
    const box = await server.sandbox();
    await box.sh('mkdir -p a/b; for name in a/b/moved a/mode linked; do echo $name >$name; done');
    const from = await snap(box);
    let copy = await server.sandbox({ snapshot: from });
    await copy.sh(`chmod 600 a/mode; ln linked twin; mv a/b/moved a/b/renamed; mv a/b c
      cp /etc/passwd expected; mv /etc/passwd /etc/passwd.real; cp expected /etc/passwd`);
    const read = 'cmp expected /etc/passwd.real && cat a/mode twin c/renamed';
    const expected = 'a/mode\nlinked\na/b/moved';

    const { patch } = await copy.tool('snapshot_diff', { from, patch: true, paths: ['a', 'c'] });
    assert.match(patch, /^\+a\/b\/moved$/m);
    assert.doesNotMatch(patch, /binary|^-a\/mode/m);
    await copy.sh('chmod 644 a/mode');
    assert.deepEqual(await changes(copy, from, { path: 'a/mode' }), []);

    const snapshot = await imported(server, await exported(server, await snap(copy)));
    assert.equal(await (await server.sandbox({ snapshot })).sh(read), expected);

    // Past the most layers that a sandbox can lie on, so that they are flattened.
    for (let depth = 0; depth < 17; depth++) {
      await copy.sh('mv c d; mv d/renamed moving; mv moving d/renamed; mv d c; touch twin');
      const next = await fork(copy);
      await server.ok('DELETE', `/v1/sandboxes/${copy.id}`);
      copy = next;
    }
    assert.equal(await copy.sh(read), expected);
  });
});

describe('on a nearly full disk [slow]', () => {
  it('a restore undoes a log in the workspace that has taken all the spare space', async (t) => {
    const settings = { kind: 'ext4', size: 256 * MiB, reserve: 32 * MiB };
    const { server, volume } = await serverOnVolume(t, settings);
    const box = await server.sandbox();
    await box.sh('echo good >kept');
    const snapshot = await snap(box);
    await box.sh(`${inSandbox} yes | head -c 64M >log; rm kept; sync`);
    await box.sh('true'); // history has saved by now
    volume.leaveFree(24 * MiB);

    const { previousSnapshot } = await box.tool('snapshot_restore', { snapshot });
    assert.equal(await box.sh('ls'), 'kept');
    await server.ok('DELETE', `/v1/snapshots/${previousSnapshot}`);
    await until(() => volume.free() > 64 * MiB);
  });

  it('a restore needs no room for what it replaces, and says how to free that', async (t) => {
    const settings = { kind: 'ext4', size: 256 * MiB, reserve: 32 * MiB };
    const { server, volume } = await serverOnVolume(t, settings);
    const box = await server.sandbox();
    await box.sh('echo good >kept');
    const snapshot = await snap(box);
    await box.sh(`${inSandbox} head -c 64M /dev/urandom >/var/log/runaway; rm kept; sync`);
    const sum = await box.sh('cksum /var/log/runaway');
    volume.leaveFree(48 * MiB);

    const { previousSnapshot, message } = await box.tool('snapshot_restore', { snapshot });
    assert.match(message, new RegExp(`64.* MiB; snapshot_delete ${previousSnapshot} frees`));
    assert.equal(await box.sh('cat kept; ls /var/log/runaway 2>/dev/null; true'), 'good');
    await box.refuses('snapshot_restore', { snapshot }, 507, /delete files or snapshots/);
    const old = await server.sandbox({ snapshot: previousSnapshot });
    assert.equal(await old.sh('cksum /var/log/runaway'), sum);

    await server.ok('DELETE', `/v1/sandboxes/${old.id}`);
    await server.ok('DELETE', `/v1/snapshots/${previousSnapshot}`);
    await until(() => volume.free() > 96 * MiB);
    assert.deepEqual(entriesOf(server, 'layers'), [snapshot]);
  });
});
