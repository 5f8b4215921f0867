import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { notGvisor } from '../support/runtime.js';
import { sql } from '../support/database.js';
import { connect } from '../support/mcp.js';
import { notRootless, sharedServer } from '../support/server.js';
import { snapshotCases } from '../support/snapshot-cases.js';
import { changes, entriesOf, fork, layerBytes, snap } from '../support/snapshots.js';
import { MiB } from '../support/volume.js';
import { until, withShortTimeout } from '../support/wait.js';

describe('a snapshot [rootless] [gvisor] [postgres] [slow]', () => {
  const server = sharedServer();
  const listed = async (api, more) => (await api.tool('snapshot_list', more)).snapshots;

  for (const [name, run] of Object.entries(snapshotCases)) {
    const options = /attributes/.test(name) ? notGvisor('Extended attributes') : {};
    it(name, options, () => run(server));
  }

  it('lets an agent see what it changed, and go back, over MCP', async (t) => {
    const client = await connect(t, server, undefined, '?sandbox=undo');
    const sh = async (command) => (await client.use('shell_exec', { command })).text;
    await sh('echo one >kept; echo gone >doomed');
    await client.use('snapshot_create', { name: 'before the change' });
    await sh('echo two >kept; rm doomed; mkdir new; sleep 100 &');

    const { text } = await client.use('snapshot_diff', { from: 'before the change', patch: true });
    assert.match(
      text,
      /^deleted \/workspace\/doomed\nmodified \/workspace\/kept\nadded \/workspace\/new\/\n\n/,
    );
    assert.match(
      text,
      /--- a\/workspace\/kept\n\+\+\+ b\/workspace\/kept\n@@ -1 \+1 @@\n-one\n\+two\n/,
    );

    const restored = await client.use('snapshot_restore', { snapshot: 'before the change' });
    const { name, state, previousSnapshot } = JSON.parse(restored.text);
    assert.deepEqual([name, state], ['undo', 'running']);
    assert.match(await sh('cat *; pgrep sleep; true'), /^gone\none\n\[The sandbox was restored to/);
    assert.equal(await sh('ls'), 'doomed\nkept\n');

    await client.use('snapshot_restore', { snapshot: previousSnapshot });
    assert.match(await sh('cat kept'), /^two\n/);
    assert.match(
      (await client.use('snapshot_list')).text,
      /^sn_\w+ \S+ manual of sb_\w+ "before the change"\n(sn_\w+ \S+ restore of sb_\w+\n){2}$/,
    );
  });

  it('gives patches that `patch` applies, whatever the names and line ends', async () => {
    const box = await server.sandbox();
    await box.sh(String.raw`printf 'a\r\nb' >'c rlf'; seq 50 >$'new\ttab'; seq 3 >gone
      printf '\0' >binary; seq 300000 >large; echo same >touched; echo same >mode
      touch empty kind; ln -s a link`);
    const from = await snap(box);
    const old = await fork(box);
    await box.sh(String.raw`printf 'a\r\nc' >'c rlf'; sed -i 25d $'new\ttab'; rm gone; echo é >añadido
      printf '\0\0' >binary; echo more >>large; touch touched; chmod +x mode; echo x >/etc/first
      mv empty __init__.py; ln -sf b link; ln -sf /etc kind`);

    const diff = await box.tool('snapshot_diff', { from, patch: true });
    assert.equal(diff.changes.length, 12);
    assert.deepEqual(diff.changes.at(-1), { path: '/etc/first', kind: 'added' });
    assert.match(
      diff.patch,
      /^Binary files a\/workspace\/binary and b\/workspace\/binary differ$/m,
    );
    assert.match(diff.patch, /^Large files a\/workspace\/large and/m);
    await old.sh('patch --binary -d / -p1', { stdin: diff.patch });
    const sums = 'cksum c* n* añadido /etc/first && find . -printf "%p %y %m %l\\n" | sort';
    assert.equal(await old.sh(sums), await box.sh(sums));

    assert.deepEqual(await changes(box, from, { path: '../etc/' }), ['added /etc/first']);
    assert.deepEqual(await changes(box, await snap(box), { to: from, path: 'gone' }), [
      'added /workspace/gone',
    ]);
  });

  it('puts source first in a diff, and folds .git and generated folders', async () => {
    const box = await server.sandbox();
    const commit = 'git add -A; git -c user.name=a -c user.email=a@b commit -qm change';
    await box.sh(`git init -q; echo 1 >z.txt; ${commit}`);
    const from = await snap(box);
    await box.sh(`echo 2 >z.txt; ${commit}; mkdir node_modules; touch node_modules/{a,b} /etc/new`);

    const diff = await box.tool('snapshot_diff', { from, patch: true });
    assert.deepEqual(
      diff.changes.map(({ path }) => path),
      ['/workspace/z.txt', '/etc/new', '/workspace/.git', '/workspace/node_modules'],
    );
    assert.equal(diff.changes.at(-1).count, 2);
    assert.doesNotMatch(diff.patch, /\.git\/|node_modules/);
    assert.deepEqual(await changes(box, from, { paths: ['node_modules', '/etc', '/etc/new'] }), [
      'added /workspace/node_modules',
      'added /workspace/node_modules/a',
      'added /workspace/node_modules/b',
      'added /etc/new',
    ]);
    const tooMany = Array(10).fill('x'.repeat(100));
    await box.refuses('snapshot_diff', { from, paths: tooMany }, 400, /1000 bytes/);
    await box.refuses('snapshot_restore', { snapshot: from, paths: ['z.txt'] }, 400, /checkpoint/);
  });

  it('gives patches of the workspace that `git apply` takes, binary files too', async () => {
    const box = await server.sandbox();
    await box.sh(`mkdir src; seq 9 >src/text; head -c 999 /dev/urandom | tee binary >gone
      touch mode; ln -s a link; git init -q`);
    const from = await snap(box);
    const old = await fork(box);
    await box.sh(`sed -i 5d src/text; head -c 99 /dev/urandom | tee -a binary >'src/new one'
      rm gone; chmod +x mode; ln -sf b link; touch empty /etc/elsewhere`);

    const { patch, truncated } = await box.tool('snapshot_diff', {
      from,
      patch: true,
      paths: ['.'],
    });
    assert.equal(truncated, false);
    await old.sh('git apply', { stdin: patch });
    const sums = 'cksum binary src/* && find * -printf "%p %y %m %l\\n" | sort';
    assert.equal(await old.sh(sums), await box.sh(sums));
  });

  it('is found by name in the sandbox that is meant, and never by a guess', async () => {
    const ana = await server.addUser('named');
    const [a, b, c] = [await ana.sandbox(), await ana.sandbox(), await ana.sandbox()];
    const [ofA, ofB] = [await snap(a, 'before'), await snap(b, 'before')];
    await c.refuses('snapshot_restore', { snapshot: 'before' }, 409, /give an id/);
    assert.equal((await a.ok('DELETE', '/v1/snapshots/before')).id, ofA);
    await a.denies('DELETE', '/v1/snapshots/before', undefined, 409, /give an id/);
    assert.equal((await c.tool('snapshot_restore', { snapshot: 'before' })).snapshot, ofB);
  });

  it('reads a file with many names once, and is charged for each name', async () => {
    const box = await server.sandbox();
    await box.sh(`head -c 32M /dev/urandom >f; python3 -c "
import os
for name in range(4000): os.link('f', '%0200d' % name)"`);
    const before = layerBytes(server);
    const { id, size } = await box.tool('snapshot_create');
    assert.ok(layerBytes(server) - before < size + 2 ** 18);
    await box.sh('touch f');
    assert.deepEqual(await box.tool('snapshot_diff', { from: id }), {
      changes: [],
      truncated: false,
    });
  });

  it('caps a long diff, and refuses a tree that is too deep, saying what to do', async () => {
    const box = await server.sandbox();
    const from = await snap(box);
    await box.sh('seq 5001 | xargs touch');
    const diff = await box.tool('snapshot_diff', { from });
    assert.deepEqual([diff.changes.length, diff.truncated], [5000, true]);
    assert.match(diff.message, /`paths`/);

    const deep = await server.sandbox();
    await deep.sh('mkdir -p $(printf "d/%.0s" $(seq 511))');
    await snap(deep);
    await deep.sh('mkdir -p $(printf "d/%.0s" $(seq 512))');
    await deep.refuses('snapshot_create', {}, 413, /more than 512 deep/);
    await deep.refuses('snapshot_restore', { snapshot: from }, 413, /remove or move/);
    assert.equal((await listed(deep)).length, 1);
    assert.equal(await deep.sh('ls'), 'd');
  });

  it('is the lower layer of a fork, which has the settings and its own life', async () => {
    const box = await server.sandbox({ memory: '256m', env: { A: '1', B: '1' } });
    await box.sh('head -c 8M /dev/urandom >big; echo parent >who');
    await snap(box);
    const before = layerBytes(server);
    const child = await fork(box, { name: 'child', env: { B: '2' } });
    assert.ok(layerBytes(server) - before < MiB);
    assert.ok((await server.ok('GET', '/v1/sandboxes/child/usage')).disk < MiB);
    assert.equal((await server.ok('GET', '/v1/sandboxes/child')).memory, 256 * MiB);

    assert.equal(await child.sh('echo $A$B >>who; cat who'), 'parent\n12');
    assert.equal(await box.sh('cat who'), 'parent');
    await server.denies('POST', `/v1/sandboxes/${box.id}/fork`, { name: 'child' }, 409);
    assert.deepEqual(
      (await listed(box)).map(({ kind }) => kind),
      ['manual', 'fork'],
    );

    const { snapshot } = await server.ok('GET', '/v1/sandboxes/child');
    await server.ok('DELETE', `/v1/snapshots/${snapshot}`);
    await server.refuses('sandbox_create', { snapshot }, 404, /no snapshot/);
    await server.ok('POST', '/v1/sandboxes/child/stop');
    assert.equal(await child.sh('wc -c <big'), String(8 * MiB));
    await server.ok('DELETE', '/v1/sandboxes/child');
    await until(() => !entriesOf(server, 'layers').includes(snapshot));
  });

  it('is left by each call that changed files, tied to its audit entry', () =>
    withShortTimeout(0.5, async (delay) => {
      const box = await server.sandbox({ checkpoints: true, maxCheckpoints: 4 });
      const { checkpoint } = await box.exec('echo 1 >a');
      assert.equal((await box.exec('cat a; rm $(mktemp); seq 100000')).checkpoint, undefined);
      await box.tool('file_write', { path: 'b', content: '2' });

      const [baseline, first, second] = await listed(box);
      assert.deepEqual([first.id, first.detail], [checkpoint, 'echo 1 >a']);
      assert.deepEqual([baseline.operation, second.operation], [undefined, 'file_write']);
      assert.deepEqual(await changes(box, baseline.id, { to: first.id }), ['added /workspace/a']);
      const { entries } = await server.ok('GET', `/v1/audit?requestId=${first.requestId}`);
      assert.deepEqual(
        entries.map((entry) => entry.checkpoint),
        [checkpoint],
      );

      // What a job does between calls is not laid at the next call's door.
      const job = await box.tool('shell_background', { command: `sleep ${delay}; echo 3 >late` });
      await box.tool('shell_check', { id: job.id, wait: 60 });
      await server.ok('PATCH', `/v1/snapshots/${checkpoint}`, { name: 'keep' });
      await box.sh('rm a');
      const [between, last] = (await listed(box)).slice(-2);
      assert.deepEqual(await changes(box, between.id, { to: last.id }), ['deleted /workspace/a']);

      await box.sh('touch c');
      assert.deepEqual(
        (await listed(box)).map(({ detail }) => detail),
        ['echo 1 >a', 'b ⟦content=(1 bytes)⟧', undefined, 'rm a', 'touch c'],
      );
      await server.ok('DELETE', `/v1/sandboxes/${box.id}`);
      const left = (await listed(server)).filter(({ sandbox }) => sandbox === box.id);
      assert.deepEqual(
        left.map(({ name }) => name),
        ['keep'],
      );
      await until(() => !entriesOf(server, 'layers').includes(last.id));
    }));

  it(
    "is its owner's, the tenant's once shared, and never another tenant's",
    notRootless('second tenant'),
    async () => {
      const boss = await server.addTenant('team');
      const [ana, bo] = [
        await boss.addUser('ana', { tenant: 'team' }),
        await boss.addUser('bo', { tenant: 'team' }),
      ];
      const stranger = await server.addTenant('strangers');
      const box = await ana.sandbox();
      await box.sh('echo private >x');
      const snapshot = await snap(box, 'mine');
      const path = `/v1/snapshots/${snapshot}`;

      const expectRefusals = async (api, status) => {
        await api.denies('GET', `${path}/export`, undefined, status);
        await api.refuses('sandbox_create', { snapshot }, status);
        await api.refuses('snapshot_restore', { snapshot }, status);
        await api.refuses('snapshot_diff', { from: snapshot }, status);
        await api.refuses('snapshot_diff', { from: await snap(api), to: snapshot }, status);
        await api.denies('PATCH', path, { shared: true }, status);
      };
      await expectRefusals(bo, 404);
      await expectRefusals(boss, 403);
      await box.ok('PATCH', `/v1/sandboxes/${box.id}`, { sharedWith: 'bo' });
      for (const api of [bo, boss]) {
        await api.refuses('snapshot_create', { sandbox: box.id }, 403, /owner/);
        await api.denies('POST', `/v1/sandboxes/${box.id}/fork`, {}, 403, /owner/);
      }

      assert.equal((await ana.ok('PATCH', path, { shared: true })).shared, true);
      assert.equal(await (await bo.sandbox({ snapshot })).sh('cat x'), 'private');
      assert.ok((await listed(bo)).some(({ id }) => id === snapshot));
      await bo.refuses('sandbox_create', { snapshot: 'mine' }, 404);
      await bo.denies('DELETE', path, undefined, 403, /owner/);
      await expectRefusals(stranger, 404);
      for (const method of ['GET', 'DELETE']) await stranger.denies(method, path, undefined, 404);

      await ana.ok('DELETE', `/v1/sandboxes/${box.id}`);
      await boss.denies('DELETE', '/v1/tenants/team/users/ana', undefined, 409, /snapshots \(1\)/);
      await server.ok('DELETE', '/v1/tenants/team?force=true');
      await until(() => !entriesOf(server, 'layers').includes(snapshot));
    },
  );

  it(
    "counts against the tenant's disk for as long as its layer is there",
    notRootless('second tenant'),
    async () => {
      const boss = await server.addTenant('small', { quota: { disk: '64m' } });
      const box = await boss.sandbox({ disk: '32m' });
      await box.sh('head -c 20M /dev/urandom >big; sleep 600 &');
      const first = await snap(box);
      await box.sh('head -c 20M /dev/urandom >big');
      await box.refuses('snapshot_create', {}, 403, /quota "disk" leaves 1\d/);
      await box.refuses('snapshot_restore', { snapshot: first }, 403, /quota/);
      assert.equal(await box.count('sleep 600'), 1);

      await box.sh('rm big');
      const child = await boss.sandbox({ snapshot: first, disk: '8m' });
      await boss.ok('DELETE', `/v1/snapshots/${first}`);
      await boss.refuses('sandbox_create', { disk: '16m' }, 403, /sandboxes and snapshots have 60/);
      await boss.ok('DELETE', `/v1/sandboxes/${child.id}`);
      await until(() => !entriesOf(server, 'released').includes(first));
      await boss.sandbox({ disk: '32m' });
    },
  );

  it('is found again, or forgotten, after its worker died', async () => {
    const id = await snap(await server.sandbox());
    sql(
      server,
      `UPDATE snapshots SET state = 'creating', image = NULL WHERE id = '${id}';
       INSERT INTO snapshots (id, tenant_id, user_id, kind, state, details, created_at)
       VALUES ('sn_0000000000000000', 't', 'u', 'manual', 'creating', '{}', '')`,
    );
    await until(
      () => sql(server, "SELECT count(*) FROM snapshots WHERE state = 'creating'") === '0',
    );
    assert.equal((await server.ok('GET', `/v1/snapshots/${id}`)).image, 'default');
    assert.equal(sql(server, "SELECT count(*) FROM snapshots WHERE user_id = 'u'"), '0');
  });
});
