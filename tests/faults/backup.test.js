import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { after, before, describe, it } from 'node:test';
import { inSandbox } from '../support/api.js';
import { sql } from '../support/database.js';
import { fixture, fixturePath } from '../support/fixture.js';
import { childrenOf } from '../support/processes.js';
import { Server, makeFolder, ownServer, processStatus, removeFolder } from '../support/server.js';
import { ODD_FILES, READ_ODD_FILES } from '../support/snapshot-cases.js';
import {
  changes,
  deleteAllAndExpectNoLayer,
  entriesOf,
  fork,
  layerBytes,
  snap,
} from '../support/snapshots.js';
import { MiB, serverOnVolume } from '../support/volume.js';
import { times, until } from '../support/wait.js';
import {
  assertRowsMatchFolders,
  backUp,
  begin,
  beginBackup,
  checkHardLimits,
  finish,
  isFrozen,
  listing,
  moved,
  ownFolder,
  restored,
  succeeds,
} from '../support/backups.js';

const act = (box, action) => box.ok('POST', `/v1/sandboxes/${box.id}/${action}`);
const remove = (box) => box.ok('DELETE', `/v1/sandboxes/${box.id}`);
const idsOf = (list) => list.map(({ id }) => id).sort();

const TREE = fixture('tree.py');
const treeOf = async (box) =>
  JSON.parse(await box.sh('python3 -c "$TREE" /srv', { env: { TREE }, stdin: '[]' }));

// It has written the start of the first sandbox, and waits for its reader.
async function stalledBackup(server) {
  await (await server.sandbox()).sh('head -c 4M /dev/urandom >large');
  return async () => {
    const child = beginBackup(server);
    await once(child.stdout, 'readable');
    return child;
  };
}

describe('a backup of a running server', () => {
  const [server, copy] = [new Server(), new Server()];
  const home = makeFolder();
  const path = `${home}/hutch.backup`;
  let boss, box, child, paused, first, last;

  const survey = async (operator, admin) => ({
    tenants: (await operator.ok('GET', '/v1/tenants')).tenants.map(({ used, ...rest }) => [
      rest,
      used.disk,
    ]),
    secrets: await admin.ok('GET', '/v1/secrets'),
    snapshots: await admin.tool('snapshot_list'),
    sandboxes: (await admin.tool('sandbox_list')).sandboxes.map(({ id, name, disk }) => ({
      id,
      name,
      disk,
    })),
  });

  before(async () => {
    await server.start();
    boss = await server.addTenant('acme');
    await boss.ok('PUT', '/v1/secrets/token', { value: 'hush', hosts: ['example.test'] });

    box = await boss.sandbox({ name: 'main', disk: '4g' });
    await box.sh(`set -e; ${ODD_FILES}`);
    await box.sh(`set -e; head -c 5M /dev/urandom >big; echo 1 >turn
      mkdir -p /srv/a/b; echo one | tee /srv/a/b/c >/srv/a/gone; ln -s /etc/passwd /srv/link
      rm -r /usr/share/zoneinfo/Africa; mkdir /usr/share/zoneinfo/Africa
      python3 -c "import socket; socket.socket(socket.AF_UNIX).bind('socket')"
      ln socket socket2; ln -P odd/dangling dangling2; ln odd/fifo fifo2
      touch -d 1960-01-01 ' past\\'; touch -d 2400-01-01 $(printf %0255d 0); ln -s $(printf %04000d 0) long`);
    first = await snap(box, 'first');
    const deleted = await snap(box);
    child = await boss.sandbox({ snapshot: deleted });
    await child.sh(
      'rm big; chmod 600 /srv/a/b/c; mv odd/sticky moved; rm /srv/a/gone; mv /srv/a /srv/z; echo child >turn',
    );
    await boss.ok('DELETE', `/v1/snapshots/${deleted}`);

    await box.sh('echo 2 >turn');
    last = await snap(box, 'last');
    await box.sh('echo 3 >turn');
    paused = await fork(child);
    await paused.sh('echo paused >>turn');
    await act(paused, 'pause');
    await act(child, 'stop');
    await until(() => sql(server, "SELECT 1 FROM audit WHERE operation = 'sandbox_stop'"));

    await succeeds(beginBackup(server, path));
    await succeeds(begin(copy, 'restore', path));
  });
  after(() => Promise.all([server.remove(), copy.remove(), removeFolder(home)]));

  it('is one private file, which begins with its format', () => {
    assert.deepEqual(fs.readdirSync(home), ['hutch.backup']);
    assert.equal(fs.statSync(path).mode & 0o777, 0o600);

    const read = (...words) =>
      execFileSync('tar', ['--warning=none', '--zstd', '-f', path, ...words]).toString();
    assert.match(read('-t'), /^hutch-backup.json\n/);
    assert.doesNotMatch(read('-t'), /^(run|redis|builds|client)|^[^/]*\/[^/]*\/(origins|work)/m);
    assert.equal(JSON.parse(read('-xO', 'hutch-backup.json')).format, 2);
  });

  it('leaves the server as it was', async () => {
    assert.deepEqual(entriesOf(server, 'trash'), []);
    assert.equal((await boss.ok('GET', `/v1/sandboxes/${paused.id}`)).state, 'paused');
    const ofRoot = ['-user', 'root', '!', '-name', 'memory']; // but for that mount point
    assert.equal(
      String(execFileSync('find', ['db', 'run/worker', ...ofRoot], { cwd: server.dir })),
      '',
    );
  });

  it('restores every tree, and the links between layers', () => {
    const trees = ['sandboxes', 'layers'].flatMap((kind) =>
      entriesOf(server, kind).map((id) => `${kind}/${id}/upper`),
    );
    assert.equal(trees.length, 7);
    assert.deepEqual(listing(copy.dir, ...trees), listing(server.dir, ...trees));
    assert.ok(layerBytes(copy) <= layerBytes(server) + MiB);
    assertRowsMatchFolders(copy);
    assert.equal(entriesOf(copy, 'released').length, 1);
  });

  it('serves the same keys, tenants, secrets, audit and snapshots', async () => {
    await copy.start();
    assert.deepEqual([copy.key, copy.agentKey], [server.key, server.agentKey]);
    assert.deepEqual(await survey(copy, moved(boss, copy)), await survey(server, boss));
    for (const name of ['ca.crt', ...entriesOf(server, 'secrets').map((it) => `secrets/${it}`)])
      assert.deepEqual(...[server, copy].map(({ dir }) => fs.readFileSync(`${dir}/${name}`)));

    const trail =
      "SELECT * FROM audit WHERE id <= (SELECT id FROM audit WHERE operation = 'sandbox_stop')";
    assert.match(sql(copy, trail), /sandbox_fork/);
    assert.equal(sql(copy, trail), sql(server, trail));
  });

  it('serves the same files, in forks too', async () => {
    const look = `ls -A . /usr/share/zoneinfo/Africa; cat turn; cksum big moved/* 2>&1; [ -S socket ]`;
    await act(paused, 'resume');
    for (const each of [box, child, paused]) {
      assert.equal(await moved(each, copy).sh(look), await each.sh(look));
      assert.deepEqual(await treeOf(moved(each, copy)), await treeOf(each));
    }
    assert.equal(await moved(box, copy).sh(READ_ODD_FILES), await box.sh(READ_ODD_FILES));
  });

  it('diffs and snapshots rightly, although all inodes are new', async () => {
    const again = moved(box, copy);
    assert.deepEqual(await changes(again, last), ['modified /workspace/turn']);
    assert.deepEqual(await changes(again, first, { to: last }), ['modified /workspace/turn']);

    await again.sh('cp -p big old; printf edit | dd of=big conv=notrunc; touch -r old big; rm old');
    assert.equal((await changes(again, last)).length, 2);
    const next = await moved(boss, copy).sandbox({ snapshot: await snap(again) });
    assert.equal(await next.sh('head -c 4 big; cat turn'), 'edit3');

    await again.tool('snapshot_restore', { snapshot: first });
    assert.equal(await again.sh('cksum big; cat turn'), `${await box.sh('cksum big')}\n1`);
    await deleteAllAndExpectNoLayer(Object.assign(moved(boss, copy), { dir: copy.dir }));
  });
});

describe('while calls go on', () => {
  // At any one instant `a` has the turn of `z` or the next, and `m` has a file for each turn of `z`.
  const WRITER = `${inSandbox} mkdir a m z; head -c 2M /dev/zero | tee a/turn >z/turn
    exec python3 -c "
import mmap, os, time
a, z = (os.open(name + '/turn', os.O_RDWR) for name in 'az')
page = mmap.mmap(a, 6)
for turn in range(1, 30000):
    page[:] = b'%06d' % turn
    open('draft', 'w').close()
    os.rename('draft', 'm/%d' % turn)
    if turn > 200: os.unlink('m/%d' % (turn - 200))
    os.pwrite(z, b'%06d' % turn, 0)
    time.sleep(0.004)"`;
  const TURNS = 'head -c 6 a/turn; echo; ls m | sort -n | tail -1; head -c 6 z/turn';
  const turnsOf = async (box) => (await box.sh(TURNS)).split('\n').map(Number);

  it('each sandbox is taken at one instant, and rows match folders', async (test) => {
    const server = await ownServer(test).start();
    const writers = await times(3, () => server.sandbox());
    for (const box of writers) {
      await box.sh(`{ ${WRITER}; } >/dev/null 2>&1 &`);
      await box.sh('until [ -e m/2 ]; do sleep 0.01; done');
    }

    let going = true;
    const churn = times(3, async () => {
      for (let round = 0; going && round < 300; round++) {
        const box = await server.sandbox({ checkpoints: true });
        await box.sh('echo 1 >one');
        const snapshot = await snap(box);
        const child = await fork(box);
        await box.tool('snapshot_restore', { snapshot });
        await server.ok('DELETE', `/v1/snapshots/${snapshot}`);
        await remove(box);
        await remove(child);
      }
    });

    const backups = [];
    try {
      while (backups.length < 4)
        backups.push({ acknowledged: await turnsOf(writers[0]), bytes: await backUp(server) });
    } finally {
      going = false;
      await churn;
    }
    await server.stop();

    for (const { acknowledged, bytes } of backups) {
      const copy = await restored(test, bytes);
      for (const box of writers) {
        const [a, m, z] = await turnsOf(moved(box, copy));
        assert.ok(a >= m && m >= z && a - z <= 1 && z > 0, `${a}, ${m} and ${z}`);
        assert.ok(box !== writers[0] || z >= acknowledged[2]);
      }
      for (const { id } of (await copy.tool('sandbox_list')).sandboxes)
        await moved({ key: copy.key, pinned: id }, copy).sh('true');
      await deleteAllAndExpectNoLayer(copy);
      await copy.stop();
    }
  });

  it('a slow reader holds nothing up, and changes are wholly in or out', async (test) => {
    const server = await ownServer(test).start();
    const stall = await stalledBackup(server);
    const [large] = (await server.tool('sandbox_list')).sandboxes;
    const [doomed, undone] = await times(2, () => server.sandbox());
    await doomed.ok('PATCH', `/v1/sandboxes/${doomed.id}`, { checkpoints: true });
    await doomed.sh('echo 1 >one');
    const [kept, deleted] = [await snap(doomed), await snap(undone)];

    const backup = await stall();
    await moved({ key: server.key, pinned: large.id }, server).sh('rm large');
    await remove(doomed);
    await server.ok('DELETE', `/v1/snapshots/${deleted}`);
    const late = await server.sandbox();
    await late.sh('echo late >note');
    const snapshot = await snap(late);
    await snap(late);
    const { previousSnapshot } = await undone.tool('snapshot_restore', { snapshot });

    const copy = await restored(test, await succeeds(backup));
    assert.deepEqual(idsOf((await copy.tool('sandbox_list')).sandboxes), idsOf([large, undone]));
    assert.deepEqual(
      idsOf((await copy.tool('snapshot_list')).snapshots),
      [kept, snapshot, previousSnapshot].sort(),
    );
    assert.equal(await moved(undone, copy).sh('cat note'), 'late');
    assert.equal(await moved({ key: copy.key, pinned: large.id }, copy).sh('ls'), 'large');
  });

  it('a backup that is killed leaves no sandbox frozen', async (test) => {
    const server = await ownServer(test).start();
    const box = await server.sandbox();
    await box.sh(`${inSandbox} seq 3000 | split -l 1 -a 3`);

    // The supervisor soon thaws it in any case, so this is repeated until the death comes first.
    const isDead = ({ pid }) => /\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, 'utf8'));
    await until(async () => {
      const backup = beginBackup(server);
      const ended = finish(backup);
      for (const end = Date.now() + 3000; !isFrozen(server, box.id) && Date.now() < end;);
      backup.kill('SIGKILL');
      while (!isDead(backup));
      const caught = isFrozen(server, box.id);
      await ended;
      return caught;
    }, 120);

    assert.equal(await box.sh('ls | wc -l'), '3000');
    await remove(box);
    await until(() => entriesOf(server, 'trash').length === 0);
  });

  // The backup is past its last sandbox, and waits for its reader in the middle of a layer.
  async function stalledInLayer(test) {
    const server = await ownServer(test).start();
    const box = await server.sandbox();
    await box.sh('head -c 8M /dev/urandom >large');
    const snapshot = await snap(box);
    await remove(box);

    const backup = beginBackup(server);
    test.after(() => backup.kill('SIGKILL'));
    const start = await until(() => backup.stdout.read(MiB));
    return { server, snapshot, backup, start };
  }

  it('the job is jailed as a worker, and holds layers until the backup is killed', async (test) => {
    const { server, snapshot, backup } = await stalledInLayer(test);
    const [job] = childrenOf(backup.pid);
    const { Uid, Seccomp } = processStatus(job);
    assert.deepEqual([parseInt(Uid), Seccomp], [fs.statSync(`${server.dir}/db`).uid, '2']);
    assert.ok(!fs.existsSync(`/proc/${job}/root/etc`));
    assert.throws(() => fs.mkdirSync(`/proc/${job}/root/state/layers/new`), { code: 'EROFS' });

    await server.ok('DELETE', `/v1/snapshots/${snapshot}`);
    await until(() => entriesOf(server, 'released').includes(snapshot));
    assert.deepEqual(entriesOf(server, 'layers'), [snapshot]);
    backup.kill('SIGKILL');
    await finish(backup);
    await until(() => ['layers', 'trash'].every((name) => entriesOf(server, name).length === 0));
  });

  it("the supervisor refuses a backup's request from a worker", async (test) => {
    const server = await ownServer(test).start();
    const socket = `${server.dir}/run/supervisor.sock`;
    assert.equal(fs.statSync(socket).uid, fs.statSync(`${server.dir}/db`).uid);
    const relay = spawn('python3', [fixturePath('relay-as.py'), socket]);
    test.after(() => relay.kill());
    await once(relay.stdout, 'readable');

    const { status, stderr } = await finish(beginBackup(server));
    assert.match(stderr, /the server refuses \(only root may ask\)/);
    assert.equal(status, 1);
  });

  it('after the last sandbox a restart does no harm, unless a layer then goes', async (test) => {
    const spared = await stalledInLayer(test);
    await spared.server.stop();
    await spared.server.start();
    const copy = await restored(test, Buffer.concat([spared.start, await succeeds(spared.backup)]));
    assert.equal(await (await copy.sandbox({ snapshot: spared.snapshot })).sh('ls'), 'large');

    const { server, snapshot, backup } = await stalledInLayer(test);
    await server.stop();
    await server.start();
    await server.ok('DELETE', `/v1/snapshots/${snapshot}`);
    await until(() => entriesOf(server, 'layers').length === 0);
    const { status, stderr } = await finish(backup);
    assert.deepEqual([status, /starting or stopping/.test(stderr)], [1, true], stderr);
  });

  it('a backup fails when it is interrupted, or the server restarts', async (test) => {
    const server = await ownServer(test).start();
    const stall = await stalledBackup(server);

    const interrupted = await stall();
    interrupted.kill('SIGTERM');
    assert.deepEqual(await interrupted.complaints, 'hutch: interrupted\n');
    assert.equal((await finish(interrupted)).status, 1);
    assert.deepEqual(entriesOf(server, 'trash'), []);

    const overtaken = await stall();
    await server.stop();
    await server.start();
    const { status, stderr } = await finish(overtaken);
    assert.deepEqual([status, /starting or stopping/.test(stderr)], [1, true], stderr);
  });
});

describe('what does not fit', () => {
  const nest = (depth) => `${inSandbox} python3 -c "
import os
for level in range(${depth}):
    os.mkdir('n' * 20)
    os.chdir('n' * 20)
    if level % 100 == 9:
        open('one', 'w').write('text')
        os.link('one', 'two')"`;

  it('a tree past the depth limit is cut there, and costs no other anything', async (test) => {
    const server = await ownServer(test).start();
    const [fitting, deep] = await times(2, () => server.sandbox());
    await fitting.sh(nest(510));
    await deep.sh(`echo kept >shallow; ${nest(700)}`);

    for (const live of [true, false]) {
      if (!live) await server.stop();
      const copy = ownServer(test);
      const backup = await finish(beginBackup(server));
      const lacks = new RegExp(`^hutch: the backup lacks .* 512 folders deep in .*${deep.id}.*\n$`);
      for (const { status, stderr } of [
        backup,
        await finish(begin(copy, 'restore', '-'), backup.bytes),
      ]) {
        assert.match(stderr, lacks);
        assert.equal(status, 3);
      }

      await copy.start();
      const count = 'find . -type f -links 2 | wc -l';
      assert.equal(await moved(fitting, copy).sh(count), '12');
      assert.equal(await moved(deep, copy).sh(`cat shallow; ${count}`), 'kept\n12');
    }
  });

  it('nor does a file with more attributes than a tar takes', async (test) => {
    const settings = { kind: 'xfs', size: 320 * MiB, reserve: MiB };
    const { server } = await serverOnVolume(test, settings);
    const box = await server.sandbox();
    await box.sh(`echo kept >laden; python3 -c "
import os
for number in range(20): os.setxattr('laden', 'user.%d' % number, bytes(60000))"`);

    const copy = ownServer(test);
    const backup = await finish(beginBackup(server));
    assert.match(backup.stderr, new RegExp(`lacks the extended attributes .*${box.id}`));
    assert.equal((await finish(begin(copy, 'restore', '-'), backup.bytes)).status, 3);
    assert.equal(await moved(box, await copy.start()).sh('cat laden'), 'kept');
  });

  it('a sandbox that there is no room to copy is left out, and named', async (test) => {
    const server = await ownServer(test).start();
    const box = await server.sandbox();
    const backup = await finish(begin(server, 'backup', '-', '--no-images', '--disk-reserve=999t'));
    assert.match(backup.stderr, new RegExp(`lacks the sandbox ${box.id}: .*no room`));
    assert.equal(backup.status, 3);
    await box.sh('true');

    const copy = ownServer(test);
    assert.equal((await finish(begin(copy, 'restore', '-'), backup.bytes)).status, 3);
    assertRowsMatchFolders(copy);
  });
});

it('a backup that fails leaves the last one in place', async (test) => {
  const home = ownFolder(test);
  fs.writeFileSync(`${home}/last`, 'last');
  const { status, stderr } = await finish(beginBackup({ dir: home }, `${home}/last`));
  assert.deepEqual([status, /not a state folder/.test(stderr)], [1, true]);
  assert.deepEqual(fs.readdirSync(home), ['last']);
  assert.equal(fs.readFileSync(`${home}/last`, 'utf8'), 'last');
});

it('on btrfs, snapshots share their files and limits are hard again', (test) =>
  checkHardLimits(test, { kind: 'btrfs' }));
