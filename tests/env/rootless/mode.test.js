// What is particular to rootless mode. It runs under run.sh.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { busybox, tar } from '../../support/archives.js';
import { awaitFile, inSandbox } from '../../support/api.js';
import { ImageFolder } from '../../support/images.js';
import { JournalHost } from '../../support/journal.js';
import {
  asUser,
  hutch,
  imageDir,
  makeFolder,
  ownServer,
  processStatus,
  removeFolder,
  rootlessUid,
  sharedServer,
} from '../../support/server.js';
import { changes, exported, fork, imported, snap } from '../../support/snapshots.js';
import { until } from '../../support/wait.js';

assert.ok(rootlessUid, 'run this under tests/env/rootless/run.sh');

const run = ([program, ...words]) => spawnSync(program, words, { encoding: 'utf8', cwd: '/' });
const user = (...words) => [asUser, hutch, ...words];
const undelegated = (...words) => [asUser, '--undelegated', hutch, ...words];
const rootsServer = (t) => ownServer(t, ['--image-dir', process.env.HUTCH_ROOTS_IMAGE_DIR], 0);

function succeeds(command) {
  const { status, stdout, stderr } = run(command);
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

function fails(command, message) {
  const { status, stderr } = run(command);
  assert.match(stderr, message);
  assert.equal(status, 1);
}

function usersFolder(t) {
  const folder = makeFolder();
  t.after(() => removeFolder(folder));
  fs.chownSync(folder, rootlessUid, rootlessUid);
  return folder;
}

function notesOf(server) {
  const report = succeeds(user('doctor', '--json', '--state-dir', server.dir));
  const notes = JSON.parse(report).findings.filter(({ result }) => result === 'note');
  return notes.map(({ area, check }) => `${area}: ${check}`);
}

describe('rootless mode', () => {
  const server = sharedServer();

  it('is asked for, by an ordinary user who has what it needs', (t) => {
    const up = ['up', '--state-dir', usersFolder(t), '--port', '0', '--tls-port', '0'];
    const after = (script, command) => [
      'unshare',
      '--mount',
      'sh',
      '-c',
      `${script} && "$@"`,
      '-',
      ...command,
    ];

    fails(user(...up), /needs root; run this with sudo, or with --rootless/);
    fails([hutch, ...up, '--rootless'], /for an ordinary user/);
    fails([hutch, ...up, '--no-limits'], /--no-limits goes only with --rootless/);
    fails(undelegated(...up, '--rootless'), /Delegate=cpu memory pids.*or give --no-limits/);
    fails(
      after('mount --bind /dev/null /etc/subgid', user(...up, '--rootless')),
      /\/etc\/subgid gives you no range.*usermod/,
    );
    fails(
      after('mount --bind /dev/null /usr/bin/newuidmap', user(...up, '--rootless')),
      /install the package uidmap/,
    );
  });

  it("runs nothing as root, and each part under an id that is no sandbox's", async () => {
    const box = await server.sandbox();
    const idOf = (pid) => parseInt(processStatus(pid).Uid);
    for (const part of ['hutch', 'supervisor', 'meter', 'watchdog'])
      assert.equal(idOf(server.pid(part)), rootlessUid);
    assert.equal(idOf(server.guestPid(box.id)), rootlessUid);

    const parts = ['nginx', 'worker-0', 'relay', 'redis'].map((part) => server.pid(part));
    assert.equal(new Set(parts.map(idOf)).size, 4);
    const map = fs.readFileSync(`/proc/${server.guestPid(box.id)}/uid_map`, 'utf8');
    for (const line of map.trim().split('\n')) {
      const [, first, count] = line.trim().split(/ +/).map(Number);
      for (const id of parts.map(idOf))
        assert.ok(id > 0 && (id < first || id >= first + count), map);
    }
    for (const pid of parts) assert.equal(processStatus(pid).CapBnd, '0000000000000000');

    for (const kind of ['user', 'mnt', 'pid', 'net', 'ipc', 'uts', 'cgroup'])
      assert.notEqual(
        await box.sh(`readlink /proc/self/ns/${kind}`),
        fs.readlinkSync(`/proc/${server.pid('hutch')}/ns/${kind}`),
      );
    await box.sh('touch f && chown 65519:65528 f && chown nobody f && ! chown 65520 f');
  });

  it("lets a sandbox change nothing of the user's that it can see", async () => {
    const box = await server.sandbox();
    const program = `/proc/${server.guestPid(box.id)}/exe`;
    assert.throws(() => fs.chmodSync(program, fs.statSync(program).mode), { code: 'EROFS' });
    const writable = `find /dev /sys /proc/sys \\( -path /dev/shm -o -path /dev/pts \\) -prune -o -type f -writable -print`;
    assert.doesNotMatch(await box.sh(writable), /^\/(sys|proc|dev\/egress)|mcp/m);
    assert.notEqual((await box.exec('chmod 755 "$(readlink -f "$(command -v mcp)")"')).exitCode, 0);
  });

  it('has one tenant, with any number of users', async () => {
    await server.denies('POST', '/v1/tenants', { name: 'second' }, 403, /has one tenant/);
    assert.equal(await (await server.addUser('ana')).sh('id -un'), 'root');
  });

  it('has no gvisor runtime, and takes no policy that requires it', async () => {
    const refusal = [422, /rootless server has no gvisor/];
    await server.refuses('sandbox_create', { runtime: 'gvisor' }, ...refusal);
    await server.denies('PATCH', '/v1/tenants/default', { requiredRuntime: 'gvisor' }, ...refusal);
    assert.equal(await server.sh('echo native'), 'native');
  });

  it('moves a folder of the image, which it cannot rename', async () => {
    const box = await server.sandbox();
    await box.sh('mkdir -p old/inner && echo kept >old/inner/file');
    const forked = await fork(box);
    const rename = await forked.exec(`python3 -c 'import os; os.rename("old", "new")'`);
    assert.match(rename.stderr, /cross-device/);

    await forked.tool('file_move', { source: 'old', destination: 'new' });
    assert.equal(
      await forked.sh('mv /usr/share/common-licenses /opt && cat new/inner/file'),
      'kept',
    );
  });

  it('says in `hutch doctor` what is weaker', () => {
    assert.ok(notesOf(server).includes("rootless: a sandbox's root"));
    assert.ok(!notesOf(server).includes('rootless: --no-limits'));
  });

  it("trades snapshots with root's server by export, and by nothing else", async (t) => {
    const roots = await rootsServer(t).start();
    const survey = `ls -A /etc/apt; ls /etc/issue 2>&1; stat -c '%u:%g %a' owned; cat /usr/share/misc/own; ls /usr/share/misc | wc -l`;
    const box = await server.sandbox();
    await box.sh(
      `rm -r /etc/apt /etc/issue && mkdir /etc/apt && touch /etc/apt/only owned && chown 7:65534 owned && echo own >/usr/share/misc/own`,
    );

    const there = await roots.sandbox({
      snapshot: await imported(roots, await exported(server, await snap(box))),
    });
    assert.equal(await there.sh(survey), await box.sh(survey));

    // To root's overlay this is an attribute like any other. It must not hide the image's files here.
    await there.sh(
      `python3 -c 'import os; os.setxattr("/usr/share/misc", "user.overlay.opaque", b"y")'`,
    );
    const back = await server.sandbox({
      snapshot: await imported(server, await exported(roots, await snap(there))),
    });
    assert.equal(await back.sh(survey), await box.sh(survey));

    const file = `${usersFolder(t)}/backup`;
    succeeds([
      hutch,
      'backup',
      '--state-dir',
      roots.dir,
      '--image-dir',
      process.env.HUTCH_ROOTS_IMAGE_DIR,
      '--no-images',
      file,
    ]);
    fs.chownSync(file, rootlessUid, rootlessUid);
    fails(
      user('restore', '--rootless', '--state-dir', usersFolder(t), file),
      /written by root.*hutch snapshot export/,
    );
    fails(
      [hutch, 'backup', '--state-dir', server.dir, `${file}2`],
      /written by its owner with --rootless/,
    );
  });

  it('backs a running server up, and restores it', async (t) => {
    const box = await server.sandbox();
    await box.sh('rm -r /etc/apt && mkdir /etc/apt && echo first >note && chown 12 note');
    const first = await snap(box);
    await box.sh('echo second >note');

    const file = `${usersFolder(t)}/backup`;
    const restored = ownServer(t);
    succeeds(user('backup', '--rootless', '--state-dir', server.dir, '--no-images', file));
    succeeds(user('restore', '--rootless', '--state-dir', restored.dir, file));
    await restored.start();
    restored.pinned = box.id;
    assert.equal(await restored.sh('ls /etc/apt; cat note; stat -c %u note'), 'second\n12');
    assert.deepEqual(await changes(restored, first), ['modified /workspace/note']);
  });

  it("mounts the user's folders and devices", async (t) => {
    const project = usersFolder(t);
    const own = await ownServer(t, [
      '--workspace',
      project,
      '--device',
      'sink=/dev/null:/dev/sink',
    ]).start();
    await own.sh('echo made >file');
    assert.equal(fs.statSync(`${project}/file`).uid, rootlessUid);
    await own.sh('! chmod u+s file && install -d -m 2775 /run/a && test -g /run/a');
    await own.sh('git init -q && touch .git/hooks/update');
    await until(() => own.log.includes('.git: hooks/update'));
    const copy = await fork(Object.assign(own.withKey(own.key), { id: 'default' }));
    assert.equal(await copy.sh('stat -c %u file; cat file; rm -r file .git'), '0\nmade');
    assert.ok(fs.existsSync(`${project}/file`));
    await (
      await own.sandbox({ devices: ['sink'] })
    ).sh('test -c /dev/sink && echo gone >/dev/sink');
  });

  it("calls a change in a mount the person's only if no program can have made it", async (t) => {
    const project = usersFolder(t);
    const own = await ownServer(t, ['--mount', `project=${project}:/workspace`]).start();
    const host = new JournalHost(own, await own.sandbox({ history: false, mounts: ['project'] }));
    async function editOnHost(text) {
      fs.writeFileSync(`${project}/file`, text);
      const [{ head, uncertain }] = await host.saveAll();
      return [head.author, ...uncertain];
    }

    assert.deepEqual((await host.run('echo 1 > file')).after[0].uncertain, []);
    assert.deepEqual(await editOnHost('2'), ['host']);
    await host.run('exec sleep 600', { background: true });
    assert.deepEqual(await editOnHost('3'), ['job', 'file']);
  });

  it("warns that an undo may take a person's edit along, which comes back", async (t) => {
    const project = usersFolder(t);
    const own = await ownServer(t, ['--mount', `project=${project}:/workspace`]).start();
    const box = await own.sandbox({ mounts: ['project'] });
    await box.sh('echo 1 >file');
    const call = box.sh(`touch began; ${awaitFile('go')}`);
    await until(() => fs.existsSync(`${project}/began`));
    fs.writeFileSync(`${project}/file`, 'mine');
    fs.renameSync(`${project}/began`, `${project}/go`);
    await call;

    assert.match((await box.tool('workspace_undo')).message, /person's edit during a call/);
    await box.tool('workspace_undo');
    assert.equal(fs.readFileSync(`${project}/file`, 'utf8'), 'mine');
  });

  it('builds and imports images', async (t) => {
    const images = new ImageFolder();
    t.after(() => removeFolder(images.home));
    await images.ok('import bare -', tar([{ name: 'file', data: 'x', uid: 65520 }]));
    const root = `${images.dir}/bare/rootfs`;
    assert.equal(succeeds(user('unshare', 'stat', '-c', '%u', `${root}/file`)), '65534\n');

    await images.ok(
      'build own -',
      'rm -r /etc/apt && mkdir /etc/apt && touch /etc/apt/only && chown 9 /etc/apt/only',
    );
    const own = await ownServer(t, ['--image-dir', images.dir]).start();
    const box = await own.sandbox({ image: 'own' });
    assert.equal(
      await box.sh("stat -c '%n %u' /etc/apt/*; git --version >/dev/null"),
      '/etc/apt/only 9',
    );
  });

  it("keeps its folders in the user's home, where the other commands find them", async (t) => {
    const state = `${imageDir}/../hutch`;
    const own = ownServer(t);
    own.wrapper = [asUser, 'sh', '-c', 'exec "$0" up --rootless --port 0 --tls-port 0'];
    fs.rmdirSync(own.dir);
    own.dir = state;
    await own.start();

    assert.equal(succeeds(user('exec', 'id', '-un')), 'root\n');
    assert.match(succeeds(user('image', 'ls', '--rootless')), /^default /m);
    await own.stop();
    assert.notEqual(run([asUser, 'rm', '-r', `${state}/db`]).status, 0);
    succeeds(user('unshare', 'rm', '-r', state));
    assert.ok(!fs.existsSync(state));
  });
});

describe('rootless mode with --no-limits', () => {
  const server = sharedServer(['--no-limits']);
  server.wrapper.push('--undelegated');
  const sleepers = (mark) => Number(run(['pgrep', '-cxf', `sleep ${mark}`]).stdout);

  it('builds an image only when told so, and still limits its disk', async (t) => {
    const images = new ImageFolder();
    t.after(() => removeFolder(images.home));
    await images.import('base', busybox());
    const script = `${images.home}/script`;
    fs.writeFileSync(script, 'dd if=/dev/zero of=/big bs=1M count=12');

    const folder = ['--rootless', '--image-dir', images.dir];
    const build = undelegated('image', ...folder, 'build', 'own', script, '--base', 'base');
    fails(build, /or give --no-limits/);
    fails([...build, '--no-limits', '--disk', '8m'], /more than 8 MiB/);
    succeeds([...build, '--no-limits']);
  });

  it('runs, stops and deletes sandboxes, and takes snapshots of stopped ones', async () => {
    const box = await server.sandbox();
    await box.sh('echo kept >note; setsid sleep 86401 >/dev/null 2>&1 &');
    await until(() => sleepers(86401) === 1);
    await box.refuses('snapshot_create', {}, 409, /--no-limits.*stop it first/);
    await box.denies('POST', `/v1/sandboxes/${box.id}/pause`, {}, 409, /--no-limits/);

    await server.ok('POST', `/v1/sandboxes/${box.id}/stop`, {});
    assert.equal(sleepers(86401), 0);
    const forked = await server.sandbox({ snapshot: await snap(box) });
    assert.equal(await forked.sh('cat note; setsid sleep 86402 >/dev/null 2>&1 &'), 'kept');
    await until(() => sleepers(86402) === 1);
    await server.tool('sandbox_delete', { id: forked.id });
    assert.equal(sleepers(86402), 0);
  });

  it('still stops a sandbox that writes past its disk limit, and no other', async () => {
    const [writer, other] = [await server.sandbox({ disk: '16m' }), await server.sandbox()];
    await other.sh('setsid sleep 86403 >/dev/null 2>&1 &');
    const fill = `${inSandbox} for i in $(seq 200); do head -c 1M /dev/zero >$i; sleep 0.05; done`;
    assert.equal((await writer.exec(fill)).exitCode, 137);
    assert.equal(sleepers(86403), 1);
    await writer.sh('rm *');
  });

  it('says so in `hutch doctor`', () => {
    assert.ok(notesOf(server).includes('rootless: --no-limits'));
    assert.ok(notesOf(server).includes('resources: run 64 processes, of 32'));
  });

  it('ends at its next start the sandboxes that a killed server left', async () => {
    await server.sh('echo kept >note; setsid sleep 86404 >/dev/null 2>&1 &');
    server.process.kill('SIGKILL');
    await server.closed;
    assert.equal(sleepers(86404), 1);
    await server.start();
    assert.equal(sleepers(86404), 0);
    assert.equal(await server.sh('cat note'), 'kept');
  });
});
