// workspace_undo, and snapshot_restore of a checkpoint.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, describe, it } from 'node:test';
import { awaitFile, inSandbox } from '../support/api.js';
import { entriesOf } from '../support/history.js';
import { connect } from '../support/mcp.js';
import { Projects, asOwner, asWorkspaces, commit, flagsFor, restart } from '../support/project.js';
import { ownServer, sharedServer } from '../support/server.js';
import { GIT, SURVEY, named, restore, rows, step, survey, undo } from '../support/undo.js';
import { MiB, serverOnVolume } from '../support/volume.js';
import { until } from '../support/wait.js';

const ALL_KINDS = `mkdir -p src/deep empty locked/in to-file/sub; echo a >src/a; echo b >src/deep/b
  : >nothing; head -c 700K /dev/urandom >blob; echo run >tool; chmod 4750 tool; ln -s src/a link
  ln -s nowhere dangling; echo x >to-folder; echo y >to-link; echo z >to-file/sub/z
  echo odd >$'new\\nline'; echo odd >$'latin\\xe9'; echo o >owned; chown 123:456 owned
  echo l >locked/in/l; chmod 555 locked/in locked`;
const CHANGE_ALL = `rm -r src empty nothing dangling $'new\\nline' $'latin\\xe9' to-folder to-file
  echo more >>blob; chmod 644 tool; ln -sfn elsewhere link; ln -sf blob to-link; chown 0:0 owned
  mkdir -p to-folder/in added/empty; echo i >to-folder/in/i; echo f >to-file
  chmod -R u+w locked; rm -r locked`;

describe('undo', () => {
  const server = sharedServer();

  it('takes back every kind of change, and can be undone [rootless] [gvisor] [cluster]', async () => {
    const box = await server.sandbox();
    const first = await step(box, ALL_KINDS);
    const before = await survey(box);
    const second = await step(box, CHANGE_ALL);
    const changed = await survey(box);

    const undone = await undo(box);
    assert.deepEqual([undone.undone, undone.earlier], [second, first]);
    assert.equal(undone.notRestored, undefined);
    assert.equal(await survey(box), before);

    const redone = await undo(box);
    assert.deepEqual([redone.undone, redone.earlier], [undone.checkpoint, second]);
    assert.equal(await survey(box), changed);

    const { previousSnapshot, state } = await restore(box, first);
    assert.deepEqual([previousSnapshot, state], [redone.checkpoint, 'running']);
    assert.equal(await survey(box), before);
    await restore(box, previousSnapshot);
    assert.equal(await survey(box), changed);
  });

  it('brings back thousands of files, and keeps its answer short', async () => {
    const box = await server.sandbox();
    await step(box, 'mkdir many; cd many; seq 5100 | split -l1 -a4');
    await step(box, 'rm -r many');
    const { changes, truncated } = await undo(box);
    assert.deepEqual([changes.length, truncated], [5000, true]);
    assert.equal(await box.sh('cat many/* | cksum'), await box.sh('seq 5100 | cksum'));
  });

  it('goes back entry by entry, and says when it cannot', async () => {
    const box = await server.sandbox();
    await box.refuses('workspace_undo', {}, 404, /no checkpoints|no change to undo/);
    for (const word of ['one', 'two', 'three']) await step(box, `echo ${word} >a`);

    let result = await undo(box);
    result = await undo(box, { checkpoint: result.earlier });
    assert.equal(await box.sh('cat a'), 'one');
    result = await undo(box, { checkpoint: result.earlier });
    assert.deepEqual([result.earlier, await survey(box)], [undefined, '']);

    const again = await undo(box, { checkpoint: result.undone });
    assert.deepEqual([again.changes, again.checkpoint], [[], undefined]);
    const start = (await box.ok('GET', '/v1/history')).entries.at(-1).id;
    await box.refuses('workspace_undo', { checkpoint: start }, 400, /history begins/);
    await box.refuses('workspace_undo', { checkpoint: 'ck_000000000000' }, 404, /no checkpoint/);
    await box.refuses('workspace_undo', { paths: ['../etc'] }, 400, /only \/workspace/);
    const plain = await server.sandbox({ history: false });
    await plain.refuses('workspace_undo', {}, 409, /"history" off/);
  });

  it('keeps later work, or changes nothing and names the conflicts [rootless] [gvisor]', async () => {
    const box = await server.sandbox();
    await step(box, 'seq 20 >a; seq 20 >b; printf "\\0 1" >binary; echo c >c');
    const checkpoint = await step(box, 'sed -i 2s/.*/two/ a b; mkdir new; echo n >new/n; rm c');
    await step(box, 'sed -i 18s/.*/late/ a; chmod 600 a; echo l >new/later');
    const clash = await step(box, 'sed -i 2s/.*/clash/ b; echo other >c');

    const before = await survey(box);
    await box.refuses('workspace_undo', { checkpoint }, 409, /nothing was changed.* b \(.*, c \(/);
    const planned = await undo(box, { checkpoint, dryRun: true });
    assert.deepEqual([named(planned.conflicts), planned.checkpoint], [['b', 'c'], undefined]);
    assert.equal(await survey(box), before);

    await undo(box, { checkpoint: clash });
    const result = await undo(box, { checkpoint });
    assert.deepEqual(rows(result), ['modified a', 'modified b', 'added c', 'deleted new/n']);
    assert.deepEqual(named(result.notRestored), ['new']);
    assert.equal(await box.sh('sed -n "2p;18p" a; stat -c %a a; ls new'), '2\nlate\n600\nlater');

    const edit = await step(box, 'printf "\\0 2" >binary');
    await step(box, 'printf "\\0 3" >binary');
    await box.refuses('workspace_undo', { checkpoint: edit }, 409, /binary \(.*is binary/);
  });

  it('reverts one file, with the folders that it needs', async () => {
    const box = await server.sandbox();
    const first = await step(box, 'mkdir -pm 700 "my src/in"; cd "my src"; touch in/a in/b c');
    await step(box, 'rm -r "my src"');
    await step(box, 'touch unrelated');
    const result = await undo(box, { paths: ['my src/in/a'] });
    assert.deepEqual(rows(result), ['added my src', 'added my src/in', 'added my src/in/a']);
    assert.equal(await box.sh('stat -c %a "my src/in"'), '700');
    assert.deepEqual(rows(await restore(box, first, { paths: ['/workspace/my src/c'] })), [
      'added my src/c',
    ]);
    assert.equal(await box.sh('ls'), 'my src\nunrelated');
  });

  it('never writes through a link that has taken the place of a folder', async () => {
    const box = await server.sandbox();
    await step(box, 'mkdir d; echo a >d/a; echo b >d/b');
    const checkpoint = await step(box, 'rm d/a');
    await step(box, 'rm -r d; mkdir /tmp/outside; ln -s /tmp/outside d');
    await box.refuses('workspace_undo', { checkpoint }, 409, /d\/a \(its folder is gone/);
    assert.equal(await box.sh('ls /tmp/outside'), '');
  });

  it('names generated folders, and takes them along with a rename [rootless] [gvisor]', async () => {
    const box = await server.sandbox();
    await step(box, 'mkdir -p app/{,lib/}node_modules; touch app/{a,node_modules/x,lib/b}');
    await box.sh('touch app/lib/node_modules/y');
    const before = await survey(box);
    await step(box, 'mv app web');
    assert.equal((await undo(box)).notRestored, undefined);
    assert.equal(await survey(box), before);

    await step(box, 'rm -r app');
    const { notRestored } = await undo(box);
    assert.deepEqual(named(notRestored), ['app/lib/node_modules', 'app/node_modules']);
    assert.match(notRestored[0].reason, /tools make again/);

    await step(box, 'mkdir -p app/node_modules/x');
    assert.match((await undo(box)).message, /cannot bring back app\/node_modules/);
    assert.equal(await box.sh('ls app'), 'a\nlib');
  });

  it('brings back what a folder held before it got the marker of a generated one', async () => {
    const box = await server.sandbox();
    await step(box, 'mkdir work; echo a >work/a');
    await box.sh('touch work/pyvenv.cfg');
    await step(box, 'rm -r work');
    assert.deepEqual(named((await undo(box)).notRestored), ['work']);
    assert.equal(await box.sh('cat work/a'), 'a');
  });

  it('makes changed files look new, and keeps the time of one that only comes back', async () => {
    const box = await server.sandbox();
    await step(box, 'echo 1 >a.c; echo 1 >z.o; touch -d 2001-01-01 z.o; touch -d 2002-01-01 a.c');
    await step(box, 'rm z.o');
    await undo(box);
    assert.equal(await box.sh('date -r z.o +%Y'), '2001');
    await step(box, 'echo 2 | tee a.c >z.o; touch -d 2003-01-01 /tmp/built');
    await undo(box);
    await box.sh('[ z.o -nt /tmp/built ] && [ a.c -nt z.o ]');
  });

  it('keeps the extended attributes of a file that it replaces', async () => {
    const box = await server.sandbox();
    await step(box, `echo 1 >a; python3 -c 'import os; os.setxattr("a", "user.tag", b"red")'`);
    await step(box, 'echo 2 >a');
    await undo(box);
    const look = `cat a; python3 -c 'import os; print(os.getxattr("a", "user.tag").decode())'`;
    assert.equal(await box.sh(look), '1\nred');
  });

  it('leaves a repository whole', async () => {
    const box = await server.sandbox();
    const init = await step(box, `git init -q; echo a >a; git add a; ${GIT} commit -qm a`);
    const added = await step(box, 'echo b >b; git add b');
    await step(box, `${GIT} commit -qm b; touch -d 2001-01-01 a; git status`);
    assert.deepEqual(named((await undo(box, { checkpoint: added })).notRestored), ['.git/index']);
    assert.equal(await box.sh('git fsck && git show HEAD:b && ls'), 'b\na');
    await box.refuses('workspace_undo', { checkpoint: init }, 409, /\.git \(.*later work/);

    const clone = await step(box, 'git clone -q . copy');
    await step(box, 'cd copy; touch -d 2001-01-01 a; git status');
    await undo(box, { checkpoint: clone });
    assert.equal(await box.sh('ls'), 'a');
  });

  it('passes over a growing log, and ends no process [rootless] [gvisor]', async () => {
    const box = await server.sandbox();
    const first = await step(box, 'mkdir src; echo a >src/a; echo start >dev.log');
    const command = 'exec >>dev.log; for i in $(seq 6000); do sleep 0.1; echo line; done';
    const { id } = await box.tool('shell_background', { command });
    const grow = 'n=$(wc -l <dev.log); while [ $(wc -l <dev.log) = $n ]; do sleep 0.02; done';
    const checkpoint = await step(box, `rm -r src; ${grow}`);
    const growsAfter = (entry) => until(async () => (await entriesOf(box))[0].id !== entry);
    await growsAfter(checkpoint);

    const result = await undo(box);
    assert.deepEqual([result.undone, named(result.notRestored)], [checkpoint, ['dev.log']]);
    assert.equal(await box.sh('cat src/a'), 'a');
    await growsAfter((await entriesOf(box)).find(({ source }) => source === 'call').id);
    await restore(box, first);
    assert.equal(await box.sh('cat dev.log'), 'start');
    assert.equal((await box.tool('shell_check', { id })).status, 'running');
  });

  it('works in read-only folders for a root without capabilities', async () => {
    const box = await server.sandbox({ dropCapabilities: true });
    await step(box, 'mkdir -p cache/in; echo a >cache/in/a; chmod -R a-w cache');
    const before = await survey(box);
    await undo(box);
    assert.equal(await survey(box), '');
    await undo(box);
    assert.equal(await survey(box), before);
  });

  it('leaves protected paths alone [gvisor]', async () => {
    const box = await server.sandbox();
    const first = await step(box, 'mkdir keep; echo 1 | tee a .env >keep/k');
    const checkpoint = await step(box, 'echo 2 | tee a .env >keep/k');
    await box.ok('PATCH', `/v1/sandboxes/${box.id}`, { protect: ['keep', '.env'] });
    await box.refuses('workspace_undo', { checkpoint }, 409, /\.env \(it is protected.*keep\/k/);
    assert.equal(await box.sh('cat a'), '2');
    assert.deepEqual(named((await restore(box, first)).notRestored), ['.env', 'keep/k']);
    assert.equal(await box.sh('cat a .env keep/k'), '1\n2\n2');
  });

  it('leaves nothing half written after a kill, and a repeat finishes the work', async () => {
    const box = await server.sandbox();
    const fill = (letter) =>
      `for i in $(seq 100 400); do printf '${letter}%.0s' {1..9000} >f$i; echo $i >>f$i; done`;
    await step(box, fill('a'));
    const before = await survey(box);
    const checkpoint = await step(box, fill('b'));
    const either = new Set(`${before}\n${await survey(box)}`.split('\n'));

    const first = `${server.dir}/sandboxes/${box.id}/upper/workspace/f100`;
    const undoing = box.request('POST', '/v1/history/undo', { body: { checkpoint } });
    await until(() => fs.readFileSync(first, 'utf8').startsWith('a'));
    const workers = server.parts().filter((part) => part.startsWith('worker-'));
    await Promise.all(workers.map((part) => server.kill(part)));
    await undoing;
    await until(async () => (await box.request('GET', '/v1/history')).status === 200);
    await restart(box);

    for (const line of (await survey(box)).split('\n')) assert.ok(either.has(line), line);
    await undo(box, { checkpoint });
    assert.equal(await survey(box), before);
  });

  it('is for those who may use the sandbox', async () => {
    const [ana, bo] = [await server.addUser('ana'), await server.addUser('bo')];
    const box = await ana.sandbox();
    const from = await step(box, 'echo secret >a');
    for (const [name, args] of [
      ['workspace_undo', {}],
      ['snapshot_diff', { from }],
      ['snapshot_restore', { snapshot: from }],
    ]) {
      await bo.refuses(name, { ...args, sandbox: box.id }, 404);
      await server.refuses(name, { ...args, sandbox: box.id }, 403);
    }
    await bo.denies('GET', `/v1/history/patch?from=${from}&sandbox=${box.id}`, undefined, 404);
  });

  it('tells a model what it did', async (t) => {
    const box = await server.sandbox();
    const client = await connect(t, server, undefined, `?sandbox=${box.id}`);
    const first = await step(box, 'git init -q; mkdir node_modules; echo a >a');
    const second = await step(box, 'rm -r a .git node_modules');
    assert.match(
      (await client.use('workspace_undo', {})).text,
      new RegExp(
        `^\\[undo of ${second}\\]\nadded /workspace/a\nadded /workspace/.git/ \\(changes in it: \\d+\\)\n` +
          `skipped /workspace/node_modules: .*\n\\[.*further back, undo ${first}\\]\n\\[checkpoint ck_`,
      ),
    );
    assert.match(
      (await client.use('snapshot_restore', { snapshot: second })).text,
      /^deleted \/workspace\/a\n.*\n\[to go back, restore ck_/,
    );
  });
});

describe('undo in a mounted project', () => {
  const projects = new Projects();
  after(() => projects.remove());
  const files = { 'src/a': 'a\n', 'src/b': 'b\n', 'src/c': 'c\n' };
  const at = { whole: projects.add('whole', files), shared: projects.add('shared', files) };
  for (const name of ['unsaved', 'unseen', 'mixed']) at[name] = projects.add(name, files);
  const server = sharedServer(
    flagsFor('mount', { ...asWorkspaces(at), whole: `${at.whole}:/workspace:writable-git` }),
  );

  it('brings back src and .git, with uncommitted work and their owner', async () => {
    asOwner(at.whole, `git init -q && git add . && ${commit} && echo unsaved >>src/a`);
    const box = await server.sandbox({ mounts: ['whole'] });
    await step(box, 'echo agent >>src/b');
    const before = asOwner(at.whole, SURVEY);
    await step(box, 'rm -rf src .git');
    await undo(box);
    assert.equal(asOwner(at.whole, SURVEY), before);
  });

  it('destroys nothing that the history has no copy of', async () => {
    const box = await server.sandbox({ mounts: ['unsaved'] });
    const first = await step(box, 'touch mark');
    await step(box, 'mkdir -p new/.cache; touch new/a; truncate -s 600M huge src/a');
    asOwner(at.unsaved, 'echo mine >new/.cache/notes');

    for (const takeBack of [() => undo(box), () => restore(box, first)]) {
      const { notRestored, message } = await takeBack();
      assert.deepEqual(named(notRestored).sort(), ['huge', 'new', 'new/.cache', 'src/a']);
      assert.equal(message, undefined);
      const look = 'cat new/.cache/notes; ls new; find huge src/a -size 600M';
      assert.equal(asOwner(at.unsaved, look), 'mine\nhuge\nsrc/a');
    }

    await step(box, 'mv new renamed');
    assert.equal((await undo(box)).notRestored, undefined);
    assert.equal(asOwner(at.unsaved, 'cat new/.cache/notes'), 'mine');
  });

  it('keeps an edit of which the kernel told nothing', async (t) => {
    const box = await server.sandbox({ mounts: ['unseen'] });
    const first = await step(box, 'touch mark');
    await step(box, 'echo agent >src/a');
    const outside = `${at.unseen}-link`;
    t.after(() => fs.rmSync(outside, { force: true }));
    fs.linkSync(`${at.unseen}/src/a`, outside);
    fs.writeFileSync(outside, 'mine\n');

    assert.deepEqual(named((await restore(box, first)).notRestored), ['src/a']);
    assert.equal(asOwner(at.unseen, 'cat src/a'), 'mine');
  });

  it('brings back what a call deleted in a folder that the person had a hand in', async () => {
    const box = await server.sandbox({ mounts: ['mixed'] });
    const call = step(box, `rm src/a; ${awaitFile('go')}`);
    await until(() => !fs.existsSync(`${at.mixed}/src/a`));
    // With no process to start between the two, no save can come between them either.
    fs.renameSync(`${at.mixed}/src`, `${at.mixed}/aside`);
    fs.renameSync(`${at.mixed}/aside`, `${at.mixed}/src`);
    asOwner(at.mixed, 'touch go');
    await undo(box, { checkpoint: await call });
    assert.equal(asOwner(at.mixed, 'cat src/a'), 'a');
  });

  it('passes over what the person did while the server was down', async (t) => {
    const folder = projects.add('down', files);
    const own = await ownServer(t, ['--workspace', folder]).start();
    const checkpoint = await step(own, 'rm src/a');
    await own.stop();
    asOwner(folder, 'rm src/b; echo mine >src/c');
    await own.start();
    assert.equal((await undo(own)).undone, checkpoint);
    assert.equal(asOwner(folder, 'cat src/*'), 'a\nmine');
  });

  it('never overwrites what the person has changed', async () => {
    const box = await server.sandbox({ mounts: ['shared'] });
    const first = await step(box, 'touch mark');
    const checkpoint = await step(box, 'echo agent | tee src/a >src/b');
    asOwner(at.shared, 'echo mine >src/a; echo mine >src/c; echo mine >new');
    await box.refuses('workspace_undo', {}, 409, /conflict in src\/a /);

    const { entries } = await box.ok('GET', '/v1/history');
    assert.deepEqual([entries[0].source, entries.at(-3).id], ['host', checkpoint]);
    const theirs = { checkpoint: entries[0].id, sandbox: box.id };
    await server.withKey(server.agentKey).refuses('workspace_undo', theirs, 403, /person's own/);

    await step(box, 'rm src/c');
    const result = await restore(box, first);
    assert.deepEqual(named(result.notRestored), ['new', 'src/a', 'src/c']);
    assert.equal(asOwner(at.shared, 'cat src/a src/b src/c new'), 'mine\nb\nmine\nmine');
  });
});

describe('a restore on a nearly full disk', () => {
  it('removes a runaway log, and the space returns while its job holds it open', async (t) => {
    const settings = { kind: 'ext4', size: 256 * MiB, reserve: 8 * MiB };
    const { server, volume } = await serverOnVolume(t, settings);
    const box = await server.sandbox();
    const first = await step(box, 'echo start >old.log; echo a >a');
    const command = `${inSandbox} exec 3>>old.log 4>new.log; yes | head -c 50M >&3
      yes | head -c 50M >&4; rm a; touch /tmp/done; sleep 600`;
    const { id } = await box.tool('shell_background', { command });
    await box.sh(awaitFile('/tmp/done'));
    await box.tool('snapshot_diff', { from: first });
    volume.leaveFree(12 * MiB);

    await restore(box, first);
    assert.equal(await box.sh('cat *'), 'a\nstart');
    await until(() => volume.free() > 90 * MiB);
    assert.equal((await box.tool('shell_check', { id })).status, 'running');
  });

  it('works with most of the reserve gone, and thousands of unsaved changes', async (t) => {
    const settings = { kind: 'ext4', size: 256 * MiB, reserve: 100 * MiB };
    const { server, volume } = await serverOnVolume(t, settings);
    const box = await server.sandbox();
    const first = await step(box, 'mkdir many; cd many; seq -f %060g 4000 | xargs touch');
    await step(box, `${inSandbox} yes | head -c 50M >log`);
    await box.tool('snapshot_diff', { from: first });
    volume.leaveFree(30 * MiB);
    await box.exec('rm -r many');

    await restore(box, first);
    assert.equal(await box.sh('ls; ls many | wc -l'), 'many\n4000');
  });

  it('works below the reserve, and in a sandbox that is over its limit', async (t) => {
    const settings = { kind: 'ext4', size: 256 * MiB, reserve: 32 * MiB };
    const { server, volume } = await serverOnVolume(t, settings);
    const small = await server.sandbox({ disk: '16m' });
    const fits = await step(small, 'echo a >a');
    await small.exec(`${inSandbox} rm a; for n in 1 2 3; do yes | head -c 7M >$n; done`);
    await restore(small, fits);
    assert.equal(await small.sh('cat *'), 'a');

    const box = await server.sandbox();
    const first = await step(box, 'echo a >a');
    await step(box, `${inSandbox} yes | head -c 40M >log`);
    await box.tool('snapshot_diff', { from: first });
    volume.leaveFree(28 * MiB);
    await box.exec('rm a; echo more >>log');
    await restore(box, first);
    assert.equal(await box.sh('cat *'), 'a');
  });
});
