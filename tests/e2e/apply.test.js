// workspace_apply: try things in forks, and keep one.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, describe, it } from 'node:test';
import { storeOf, storeSql } from '../support/history.js';
import { connect } from '../support/mcp.js';
import { Projects, asOwner, commit } from '../support/project.js';
import { sharedServer } from '../support/server.js';
import { fork } from '../support/snapshots.js';
import { GIT, apply, named, restore, rows, step, survey, undo } from '../support/undo.js';
import { eventually } from '../support/wait.js';

describe('workspace_apply', () => {
  const projects = new Projects();
  after(() => projects.remove());
  const project = projects.add('shop', { a: 'a\n', b: 'b\n' });
  const server = sharedServer(['--allow', 'a.test', '--mount', `shop=${project}:/workspace`]);

  async function original(more = 'true') {
    const box = await server.sandbox();
    await step(box, `mkdir d; seq 20 >a; echo b >b; echo c >d/c; ${more}`);
    return box;
  }

  it('merges three ways, and then brings only what is new [rootless] [gvisor] [cluster]', async () => {
    const box = await original();
    const child = await fork(box);
    assert.deepEqual((await apply(box, child)).changes, []);
    await step(child, 'sed -i 2s/.*/fork/ a; rm -r d; chmod +x b; echo n >new; ln -s a link');
    await step(box, 'sed -i 18s/.*/here/ a; echo here >b');

    const result = await apply(box, child);
    assert.match(result.checkpoint, /^ck_/);
    const changed = ['modified a', 'modified b', 'deleted d', 'deleted d/c'];
    assert.deepEqual(rows(result), [...changed, 'added link', 'added new']);
    assert.equal(
      await box.sh('sed -n "2p;18p" link; cat b; stat -c %a b'),
      'fork\nhere\nhere\n755',
    );

    await step(box, 'sed -i 2s/.*/mine/ a; rm new');
    await step(child, 'sed -i 10s/.*/again/ a');
    assert.deepEqual(rows(await apply(box, child)), ['modified a']);
    assert.equal(await box.sh('sed -n "2p;10p" a; ls'), 'mine\nagain\na\nb\nlink');
    assert.deepEqual((await apply(box, child)).changes, []);
  });

  it('brings it all again after an undo or a restore, also from a stopped fork', async () => {
    const box = await original();
    const first = await step(box, 'touch mark');
    const [one, two] = [await fork(box), await fork(box)];
    await step(one, 'echo one >b');
    await step(two, 'echo two >b');
    await one.ok('POST', `/v1/sandboxes/${one.id}/stop`);

    for (const takeBack of [() => undo(box), () => restore(box, first)]) {
      for (const [child, word] of [
        [one, 'one'],
        [two, 'two'],
      ]) {
        await apply(box, child);
        assert.equal(await box.sh('cat b'), word);
        await takeBack();
      }
    }
  });

  it('needs `paths` once the last apply has been thinned out of either history', async () => {
    // All entries become ancient, and the start that follows makes retention run.
    async function thin(box) {
      await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);
      const script = `UPDATE entries SET time = number; UPDATE state SET kept_time = 0;
        INSERT INTO entries (id, time, source) SELECT 'ck_' || lower(hex(randomblob(6))),
        unixepoch() * 1000000, 'job' FROM generate_series(1, 100)`;
      execFileSync('sqlite3', ['-cmd', '.timeout 60000', storeOf(server, box), script]);
      await box.sh('true');
      await eventually(() => assert.ok(storeSql(server, box, 'SELECT kept_time FROM state') > 0));
    }

    for (const side of ['box', 'child']) {
      const box = await original();
      const child = await fork(box);
      await step(child, 'touch unwanted');
      await apply(box, child);
      await step(box, 'rm unwanted');
      await step(child, 'touch wanted');
      for (let round = 0; round < 2; round++) {
        await thin({ box, child }[side]);
        await box.refuses('workspace_apply', { from: child.id }, 409, /too old.*`paths`/);
      }
      assert.deepEqual(rows(await apply(box, child, { paths: ['wanted'] })), ['added wanted']);
      assert.deepEqual(rows(await apply(box, child, { paths: ['.'] })), ['added unwanted']);
      assert.deepEqual((await apply(box, child)).changes, []);
    }
  });

  it('changes nothing and names the conflicts', async () => {
    const box = await original();
    const child = await fork(box);
    await step(child, 'sed -i 2s/.*/fork/ a; echo fork | tee b both >fine; echo same >same');
    await step(box, 'sed -i 2s/.*/here/ a; rm b; echo here >both; echo same >same');
    const before = await survey(box);

    await box.refuses('workspace_apply', { from: child.id }, 409, / a \(.*, b \(.*, both \(/);
    const { conflicts } = await apply(box, child, { dryRun: true });
    assert.deepEqual(named(conflicts), ['a', 'b', 'both']);
    assert.equal(await survey(box), before);
    assert.deepEqual(rows(await apply(box, child, { paths: ['fine'] })), ['added fine']);
  });

  it('merges into another fork, whose history has not seen the files [rootless] [gvisor]', async () => {
    const box = await original();
    const [one, two] = [await fork(box), await fork(box)];
    await step(one, 'echo one >b; echo new >d/new; rm a');
    await apply(two, one);
    assert.equal(await survey(two), await survey(one));
    await undo(two);
    assert.equal(await survey(two), await survey(box));
  });

  it("brings the fork's commits, unless both sides have some", async () => {
    const box = await original(`git init -q; git add .; ${GIT} commit -qm first`);
    const [one, two, three] = [await fork(box), await fork(box), await fork(box)];
    await step(box, 'touch -d 2001-01-01 a; git status');
    await step(one, `echo one >b; ${GIT} commit -qam one`);
    await step(two, `echo two >d/c; ${GIT} commit -qam two`);
    await step(three, 'touch -d 2002-01-01 a; git status');

    await apply(box, one);
    assert.equal(await box.sh('git fsck; git log --format=%s; git status -s'), 'one\nfirst');
    const result = await apply(box, two);
    assert.deepEqual([rows(result), named(result.notRestored)], [['modified d/c'], ['.git']]);
    assert.equal(await box.sh('git fsck; git log -1 --format=%s; git status -s'), 'one\n M d/c');
    const nothing = await apply(box, three);
    assert.deepEqual([nothing.changes, nothing.notRestored], [[], undefined]);
  });

  it("gives a person's project the files, and leaves its .git alone", async (t) => {
    asOwner(project, `git init -q && git add . && ${commit}`);
    const box = await server.sandbox({ mounts: ['shop'] });
    const child = await fork(box);
    await step(child, `echo fork >a; echo x >.git/hooks/pre-commit; ${GIT} commit -qam fork`);
    asOwner(project, 'echo mine >b');

    const client = await connect(t, server, undefined, `?sandbox=${box.id}`);
    const { text } = await client.use('workspace_apply', { from: child.id });
    assert.match(text, /^modified \/workspace\/a\nskipped \/workspace\/\.git: .*uncommitted/);
    const state = 'cat a b; git rev-list --count HEAD; ls .git/hooks | grep -v sample || true';
    assert.equal(asOwner(project, state), 'fork\nmine\n1');
  });

  it("holds an agent's own sandbox to the restrictions of a fork that it applies", async () => {
    const child = await fork(await original());
    await step(child, 'echo secret >new');
    await server.ok('PATCH', `/v1/sandboxes/${child.id}`, { network: { mode: 'none' } });

    const agent = server.withKey(server.agentKey);
    const own = await agent.sandbox({ network: { mode: 'none' } });
    const loose = { network: { allow: ['a.test'] } };
    for (const settings of [loose, { network: { mode: 'none' } }])
      await agent.ok('PATCH', `/v1/sandboxes/${own.id}`, settings);
    await own.tool('workspace_apply', { from: child.id });
    assert.equal(await own.sh('cat new'), 'secret');
    await agent.denies('PATCH', `/v1/sandboxes/${own.id}`, loose, 403);
  });

  it('respects access, protected paths and restrictions', async () => {
    const box = await original();
    const child = await fork(box);
    await step(child, 'echo fork | tee a >b');
    await box.refuses('workspace_apply', { from: box.id }, 400, /both are/);
    await child.refuses('workspace_apply', { from: box.id }, 400, /is no fork/);
    const stranger = await (await server.addUser('ana')).sandbox();
    await stranger.refuses('workspace_apply', { from: child.id }, 404);

    const agent = server.withKey(server.agentKey);
    await server.ok('PATCH', `/v1/sandboxes/${child.id}`, { protect: ['d'] });
    const args = { from: child.id, sandbox: box.id };
    await agent.refuses('workspace_apply', args, 403, /stricter "protect"/);

    await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { protect: ['d', 'b'] });
    await agent.refuses('workspace_apply', args, 409, /conflict in b \(it is protected/);
    assert.equal(await box.sh('head -1 a'), '1');
  });
});
