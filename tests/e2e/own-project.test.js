// An agent at work in a person's own folder.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, describe, it } from 'node:test';
import { shellOf } from '../support/cli.js';
import { connect, stateless } from '../support/mcp.js';
import {
  Projects,
  asOwner,
  asWorkspaces,
  assertAllFail,
  commit,
  devcontainer,
  flagsFor,
  read,
  stranger,
} from '../support/project.js';
import { ownServer, sharedServer } from '../support/server.js';
import { changes, exported, fork, imported, snap } from '../support/snapshots.js';
import { MiB, serverOnVolume } from '../support/volume.js';
import { until } from '../support/wait.js';

const projects = new Projects();
after(() => projects.remove());

const files = { 'src/a.txt': 'a\n', 'src/b.txt': 'b\n', 'node_modules/x/index.js': 'x\n' };
function repository(name, more) {
  const folder = projects.add(name, { ...files, '.gitignore': 'node_modules\n', ...more });
  asOwner(folder, `git init -q && git add . && ${commit}`);
  return folder;
}

describe("a person's own project", () => {
  const shop = repository('shop');
  const at = { trusted: repository('trusted'), unused: projects.add('unused') };
  const server = sharedServer([
    ...['--workspace', shop],
    ...flagsFor('mount', { trusted: `${at.trusted}:/workspace:writable-git`, unused: at.unused }),
  ]);

  it('is the sandbox that mcp-config gives in its folder, beneath it and through a link', async () => {
    const { run } = shellOf(server);
    const sandboxIn = async (folder, env, flags = '') => {
      const { stdout } = await run(`cd ${folder}; hutch mcp-config claude-code ${flags}`, env);
      return new URL(JSON.parse(stdout).mcpServers.hutch.url).searchParams.get('sandbox');
    };
    fs.symlinkSync(`${shop}/src`, `${projects.top}/shortcut`);
    for (const folder of [shop, `${shop}/src`, `${projects.top}/shortcut`])
      assert.equal(await sandboxIn(folder), 'default');
    assert.equal(
      await sandboxIn(shop, { HUTCH_URL: server.url, HUTCH_KEY: server.key }),
      'default',
    );
    assert.equal(await sandboxIn(shop, {}, '-s other'), 'other');

    await server.sandbox({ name: 'reader', mounts: ['trusted:ro'] });
    await server.sandbox({ name: 'writer', mounts: ['trusted'] });
    assert.equal(await sandboxIn(at.trusted), 'writer');
    assert.equal(await sandboxIn(at.unused), 'unused');
    assert.equal(await sandboxIn(projects.add('shop-two')), 'shop-two');

    const ana = await server.addUser('ana');
    assert.equal(await sandboxIn(shop, { HUTCH_KEY: ana.key }), 'shop');
    assert.deepEqual((await ana.ok('GET', '/v1/system/env')).mounts, []);
  });

  it('is named to the model as real files', async (t) => {
    const told = async (query, version) =>
      (await connect(t, server, version, query)).getInstructions();
    for (const version of [undefined, stateless])
      assert.match(await told('', version), /in \/workspace are a person's real files.*read-only/);

    const { id } = await server.sandbox({ mounts: ['trusted'] });
    assert.match(await told(`?sandbox=${id}`), /real files/);
    assert.doesNotMatch(await told(`?sandbox=${id}`), /read-only/);
    assert.doesNotMatch(await told('?sandbox=scratch'), /real files/);
    await server.denies('GET', '/v1/sandboxes/scratch', undefined, 404);
  });

  it('is said to have undo, wherever the model can use that', async (t) => {
    const told = async (query) => (await connect(t, server, undefined, query)).getInstructions();
    const { id } = await server.sandbox({ history: false });
    for (const query of ['', '?sandbox=scratch']) assert.match(await told(query), /can be undone/);
    for (const query of ['?tools=shell', `?sandbox=${id}`])
      assert.doesNotMatch(await told(query), /undo/);
  });

  it("keeps the journal's system calls and descriptors from commands", async () => {
    const probe = `import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
for call in libc.fanotify_mark, libc.name_to_handle_at:
    call(-1, 0, 0, 0, 0)
    print(errno.errorcode[ctypes.get_errno()])`;
    for (const mounts of [[], ['trusted:ro'], ['trusted']]) {
      const box = await server.sandbox({ mounts });
      assert.equal(await box.sh(`python3 -c '${probe}'`), 'ENOSYS\nENOSYS');
      assert.equal(await box.sh('ls /proc/self/fd | xargs'), '0 1 2 3');
      await assertAllFail(box, [
        'ls /proc/1/fd/5/',
        'ls /proc/1/fd/6/',
        'readlink -v /proc/1/fd/7',
      ]);
    }
  });

  it('takes a commit with writable-git, and an undo brings a deleted .git back', async () => {
    const box = await server.sandbox({ mounts: ['trusted'] });
    assert.equal((await box.exec(commit)).exitCode, 0);
    await box.sh('rm -rf .git');
    await box.tool('workspace_undo');
    assert.equal(asOwner(at.trusted, 'git fsck; git rev-list --count HEAD'), '2');
  });

  it('refuses a commit, and says what to do instead', async (t) => {
    const client = await connect(t, server);
    for (const command of [commit, 'git add . 2>&1 | tail', 'git config a.b c'])
      assert.match(
        (await client.use('shell_exec', { command })).text,
        /for them to commit.*sandbox_fork.*writable-git/,
      );
    const { id } = await server.tool('shell_background', { command: commit });
    assert.match((await server.tool('shell_check', { id, wait: 60 })).message, /writable-git/);
    assert.doesNotMatch((await server.exec('git status; touch /proc/x')).message ?? '', /git/);

    const box = await server.sandbox({ protect: ['.git'] });
    await box.sh('git init -q');
    await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    assert.doesNotMatch((await box.exec(commit)).message ?? '', /writable-git/);
  });
});

describe('a copy of a mounted project', () => {
  const at = {
    app: repository('app', { '.env': 'A=1\n', [devcontainer]: '{"containerEnv": {"B": "b"}}' }),
    odd: projects.add('odd', { 'data/hidden': '', plain: 'plain\n' }),
    ...projects.addAll(['data', 'inner', 'outside', 'huge', 'large', 'steady', 'layered']),
  };
  const server = sharedServer(
    flagsFor('mount', {
      ...at,
      app: `${at.app}:/workspace`,
      odd: `${at.odd}:/workspace`,
      data: `${at.data}:ro`,
      outside: `${at.outside}:/mnt/outside`,
      huge: `${at.huge}:no-scan`,
    }),
  );
  const asAgent = (box) => Object.assign(server.withKey(server.agentKey), { id: box.id });

  it('is private and writable in a fork, which keeps the restrictions', async () => {
    const box = await server.sandbox({ mounts: ['app'], protect: ['.env'] });
    await box.sh('echo unsaved >src/a.txt');
    const child = await fork(asAgent(box));
    assert.equal((await server.ok('GET', `/v1/sandboxes/${child.id}`)).mounts, undefined);
    assert.equal(await child.sh('cat node_modules/x/index.js; echo $B$TAR_OPTIONS'), 'x\nb');
    assert.equal(await child.sh('git status --short'), ' M src/a.txt');

    await child.sh(`rm src/b.txt && git add . && ${commit}`);
    await assertAllFail(child, ['echo >.env'], /Read-only/);
    asOwner(at.app, 'echo later >later');
    assert.equal(await child.sh('ls . src'), '.:\nnode_modules\nsrc\n\nsrc:\na.txt');
    assert.equal(asOwner(at.app, 'cat src/b.txt; git rev-list --count HEAD'), 'b\n1');
  });

  it('holds only what the sandbox could read, and no mount that cannot be copied', async () => {
    asOwner(at.odd, 'mkfifo pipe; ln -s /etc/hostname link; ln plain twin; mkdir -m 750 empty');
    fs.mkdirSync(`${at.odd}/closed`, 0o700);
    for (const [name, mode] of Object.entries({ public: 0o644, private: 0o600, 'closed/a': 0o644 }))
      fs.writeFileSync(`${at.odd}/${name}`, name, { mode });
    for (const name of ['public', 'private', 'closed'])
      fs.chownSync(`${at.odd}/${name}`, stranger.uid, stranger.gid);

    const box = await server.sandbox({ mounts: ['odd', 'data', 'inner', 'outside', 'huge'] });
    const made = await box.ok('POST', `/v1/sandboxes/${box.id}/fork`);
    assert.deepEqual(
      made.mounts.map(({ name, readOnly }) => [name, readOnly]),
      ['data', 'outside', 'huge'].map((name) => [name, true]),
    );
    assert.match(made.message, /private copy of \/workspace\/inner.*\/mnt\/outside is the host's/);

    const copy = await server.sandbox({ snapshot: made.snapshot });
    assert.equal(
      await copy.sh(`find . -mindepth 1 -printf '%P %y %U\\n' | sort; stat -c %a empty; readlink link
        [ plain -ef twin ]`),
      'empty d 0\ninner d 0\ninner/a.txt f 0\nlink l 0\nplain f 0\npublic f 65534\ntwin f 0\n750\n/etc/hostname',
    );
  });

  it('is in a snapshot, which shares what has not changed', async () => {
    asOwner(at.steady, 'head -c 4M /dev/urandom >big');
    const box = await server.sandbox({ mounts: ['steady'] });
    await box.sh('echo own >own');
    const first = await box.tool('snapshot_create');
    assert.deepEqual([first.copiedMounts, first.excludedMounts], [['/workspace/steady'], []]);
    await until(async () => (await box.tool('snapshot_create')).size < 2 ** 20);

    await box.sh('echo new >steady/a.txt');
    const second = await box.tool('snapshot_create');
    const diff = await box.tool('snapshot_diff', { from: first.id, to: second.id });
    assert.deepEqual(diff.changes, [{ path: '/workspace/steady/a.txt', kind: 'modified' }]);
    assert.deepEqual(await changes(box, second.id), []);

    const copy = await server.sandbox({ snapshot: first.id });
    assert.equal(await copy.sh('cat own steady/a.txt; rm -r steady'), 'own\na');
    assert.equal(read(`${at.steady}/a.txt`), 'new\n');
  });

  it('survives the flattening of many layers, and an export', async () => {
    const box = await server.sandbox({ mounts: ['layered'] });
    for (let turn = 0; turn < 17; turn++) {
      await box.sh(`echo ${turn} >own; echo ${turn} >layered/a.txt`);
      await box.tool('snapshot_restore', { snapshot: await snap(box) });
    }
    await box.sh('mv layered/{a,b}.txt');
    const snapshot = await imported(box, await exported(box, await snap(box)));
    for (const copy of [await fork(box), await server.sandbox({ snapshot })])
      assert.equal(await copy.sh('cat own layered/*; ls layered'), '16\n16\nb.txt');
  });

  it('is made on btrfs too [slow]', async (t) => {
    const settings = { kind: 'btrfs', size: 512 * MiB, reserve: 32 * MiB };
    const { server: own } = await serverOnVolume(t, settings);
    await own.stop();
    await own.start([...own.flags, ...flagsFor('mount', { inner: at.inner })]);
    const box = await own.sandbox({ mounts: ['inner'] });
    await box.sh('echo own >own');
    const grandchild = await fork(await fork(box));
    assert.equal(await grandchild.sh('cat own inner/a.txt; rm -r inner'), 'own\na');
  });

  it('gives way to the read-only mount when the quota has no room for it', async (t) => {
    asOwner(at.large, 'head -c 24M /dev/urandom >big');
    const tight = await ownServer(t, flagsFor('mount', { large: at.large })).start();
    await tight.ok('PATCH', '/v1/tenants/default', { quota: { disk: '32m' } });
    const box = await tight.sandbox({ mounts: ['large'], disk: '10m' });
    const made = await box.ok('POST', `/v1/sandboxes/${box.id}/fork`);
    assert.deepEqual(made.mounts, [{ name: 'large', path: '/workspace/large', readOnly: true }]);
    assert.match(made.message, /host's folder, read-only.*could not be copied.*quota/);
  });
});

describe('a snapshot of a mounted project', () => {
  const at = Object.fromEntries(
    ['whole', 'edited', 'tried', 'part', 'off', 'outside'].map((name) => [
      name,
      repository(`of-${name}`),
    ]),
  );
  const { part, outside, ...workspaces } = at;
  const server = sharedServer(
    flagsFor('mount', { ...asWorkspaces(workspaces), part, outside: `${outside}:/mnt/outside` }),
  );

  it('shows a deletion there, and undoes it', async () => {
    asOwner(at.whole, 'echo uncommitted >src/a.txt');
    const box = await server.sandbox({ mounts: ['whole'] });
    const taken = await box.tool('snapshot_create');
    assert.doesNotMatch(taken.message ?? '', /restore/);
    const snapshot = taken.id;
    await box.sh('rm -rf src; echo new >new; echo 1 >/opt/own');

    const diff = await box.tool('snapshot_diff', { from: snapshot, patch: true });
    assert.deepEqual(
      diff.changes
        .slice(0, 4)
        .map(({ kind, path }) => `${kind} ${path.replace('/workspace/', '')}`),
      ['added new', 'deleted src', 'deleted src/a.txt', 'deleted src/b.txt'],
    );
    assert.match(diff.patch, /--- a\/workspace\/src\/a.txt[^]*-uncommitted[^]*\+\+\+ b\/opt\/own/);
    assert.deepEqual([diff.excludedMounts, diff.message], [undefined, undefined]);
    const narrow = await box.tool('snapshot_diff', { from: snapshot, patch: true, paths: ['new'] });
    assert.deepEqual([narrow.changes.length, narrow.patch.includes('+++ b/new')], [1, true]);

    const { previousSnapshot } = await box.tool('snapshot_restore', { snapshot });
    assert.equal(asOwner(at.whole, 'cat src/*; ls'), 'uncommitted\nb\nnode_modules\nsrc');
    assert.deepEqual(await changes(box, snapshot, { path: '/workspace' }), []);
    await box.sh('test ! -e /opt/own');

    await box.tool('snapshot_restore', { snapshot: previousSnapshot });
    assert.equal(await box.sh('ls; cat /opt/own'), 'new\nnode_modules\n1');
    await box.tool('snapshot_restore', { snapshot, paths: ['src/b.txt'] });
    assert.equal(await box.sh('ls src new'), 'new\n\nsrc:\nb.txt');
  });

  it("never overwrites the person's own edits", async () => {
    const box = await server.sandbox({ mounts: ['edited'] });
    const snapshot = await snap(box);
    await box.sh('echo agent | tee src/a.txt src/b.txt');
    asOwner(at.edited, 'echo person >src/b.txt; echo person >mine');

    const { notRestored } = await box.tool('snapshot_restore', { snapshot });
    assert.equal(asOwner(at.edited, 'cat src/a.txt src/b.txt mine'), 'a\nperson\nperson');
    assert.deepEqual(
      notRestored.map(({ path }) => path),
      ['/workspace/mine', '/workspace/src/b.txt'],
    );
  });

  it('covers a mount within the workspace beside own files, and names one outside', async () => {
    const box = await server.sandbox({ mounts: ['part', 'outside'] });
    await box.sh('echo own >own');
    const { id: snapshot, message } = await box.tool('snapshot_create');
    assert.match(
      message,
      /\/mnt\/outside, will not be restored: .*only writable ones in \/workspace/,
    );
    await box.sh('rm own part/src/a.txt /mnt/outside/src/a.txt');
    const diff = await box.tool('snapshot_diff', { from: snapshot });
    assert.deepEqual(
      [diff.changes.slice(0, 2).map(({ path }) => path), diff.excludedMounts],
      [['/workspace/part/src/a.txt', '/workspace/own'], ['/mnt/outside']],
    );

    const restored = await box.tool('snapshot_restore', { snapshot });
    assert.match(restored.message, /\/mnt\/outside, are as they were/);
    assert.equal(await box.sh('cat own part/src/a.txt; ls /mnt/outside/src'), 'own\na\nb.txt');
  });

  it('says what it does not cover while history is off', async () => {
    const box = await server.sandbox({ mounts: ['off'], history: false });
    const { id: snapshot, message } = await box.tool('snapshot_create');
    await box.sh('rm -r src');
    const diff = await box.tool('snapshot_diff', { from: snapshot, path: '/workspace' });
    assert.deepEqual([diff.changes, diff.excludedMounts], [[], ['/workspace']]);
    const restored = await box.tool('snapshot_restore', { snapshot });
    for (const text of [message, diff.message, restored.message])
      assert.match(text, /such as \/workspace, .*"history" off/);
    assert.equal(await (await server.sandbox({ snapshot })).sh('cat src/a.txt'), 'a');
  });

  it("is a fork's start, whose changes can be applied to the folder", async () => {
    const box = await server.sandbox({ mounts: ['tried'] });
    const child = await fork(box);
    await child.sh(`echo tried >src/a.txt; rm src/b.txt; git add .; ${commit}`);
    asOwner(at.tried, 'echo person >mine');
    await box.tool('workspace_apply', { from: child.id });
    assert.equal(
      asOwner(at.tried, 'cat src/* mine; git rev-list --count HEAD'),
      'tried\nperson\n1',
    );
  });
});
