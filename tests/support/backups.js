// `hutch backup` and `hutch restore`, and what they leave on the host.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { buffer, text } from 'node:stream/consumers';
import { Api, inSandbox } from './api.js';
import { sql } from './database.js';
import { hutch, imageDir, makeFolder, ownServer, removeFolder } from './server.js';
import { entriesOf, snap } from './snapshots.js';
import { MiB, VolumeServer, serverOnVolume } from './volume.js';

// Runs a command on the folders of `server`. Nothing reads its output until finish() does.
export function begin(server, ...words) {
  const places = ['--state-dir', server.stateDir ?? server.dir];
  const command = [hutch, ...words, ...places, '--image-dir', server.images ?? imageDir];
  const child = server.volume
    ? spawn('nsenter', server.volume.entering(...command))
    : spawn(command[0], command.slice(1));
  child.stdin.on('error', () => {});
  return Object.assign(child, { closed: once(child, 'close'), complaints: text(child.stderr) });
}

export async function finish(child, input) {
  child.stdin.end(input);
  const [bytes, stderr, [status]] = await Promise.all([
    buffer(child.stdout),
    child.complaints,
    child.closed,
  ]);
  assert.doesNotMatch(stderr, /Sanitizer|runtime error/);
  return { status, bytes, stderr };
}

export const beginBackup = (server, file = '-') =>
  begin(server, 'backup', file, '--no-images', '--disk-reserve', '1m');

export async function succeeds(child, input) {
  const { status, bytes, stderr } = await finish(child, input);
  assert.deepEqual([status, stderr], [0, '']);
  return bytes;
}

export const backUp = (server) => succeeds(beginBackup(server));
export const restore = (server, bytes) => succeeds(begin(server, 'restore', '-'), bytes);

// The same caller and sandbox, at another server.
export const moved = (client, server) =>
  Object.assign(new Api(), {
    url: server.url,
    key: client.key,
    pinned: client.pinned,
    id: client.id,
  });

export function assertRowsMatchFolders(server) {
  const ids = (statement) => sql(server, `SELECT id FROM ${statement}`).split('\n').filter(Boolean);
  const same = (folder, rows) =>
    assert.deepEqual(entriesOf(server, folder).sort(), ids(rows).sort(), rows);
  same('sandboxes', 'sandboxes');
  same('sandboxes', "sandboxes WHERE state NOT IN ('creating', 'deleting')");
  same('layers', 'snapshots');
  same('released', "snapshots WHERE state != 'ready'");
  assert.equal(sql(server, 'PRAGMA integrity_check; PRAGMA foreign_key_check'), 'ok');

  for (const id of ids('sandboxes')) {
    const link = `${server.dir}/sandboxes/${id}/base`;
    const base = fs.lstatSync(link, { throwIfNoEntry: false }) ? fs.readlinkSync(link) : '';
    const origin = `SELECT settings ->> 'snapshot' FROM sandboxes WHERE id = '${id}'`;
    assert.equal(base, sql(server, origin));
    assert.ok(!base || fs.existsSync(`${server.dir}/layers/${base}`));
  }
}

export function ownFolder(test) {
  const path = makeFolder();
  test.after(() => removeFolder(path));
  return path;
}

export async function restored(test, bytes) {
  const copy = ownServer(test);
  await restore(copy, bytes);
  assertRowsMatchFolders(copy);
  return copy.start();
}

// Each name's kind, owner, mode, time, size and target, as the host sees them.
export const listing = (folder, ...trees) =>
  execFileSync(
    'find',
    [...trees, '-type', 'd', '-printf', '%p %U:%G %m %T@\\0'].concat(
      ['-o', '-printf'],
      '%p %y %U:%G %m %T@ %s %l\\0',
    ),
    { cwd: folder, encoding: 'latin1', maxBuffer: 64 * MiB },
  )
    .split('\0')
    .sort();

export function isFrozen(server, id) {
  const group = `${server.cgroups().at(-1)}/tn_first/${id}`;
  return fs.existsSync(`${group}/cgroup.freeze`)
    ? fs.readFileSync(`${group}/cgroup.freeze`, 'utf8') !== '0\n'
    : fs.readFileSync(`${group}/freezer.state`, 'utf8') !== 'THAWED\n';
}

// Restores beside the original, on one volume whose disk limits are hard.
export async function checkHardLimits(test, settings) {
  let copy;
  test.after(() => copy?.remove());
  const reserve = 32 * MiB;
  const { server, volume } = await serverOnVolume(test, { ...settings, size: 512 * MiB, reserve });

  const box = await server.sandbox({ disk: '16m' });
  await box.sh(`head -c ${6 * MiB} /dev/urandom >big`);
  const snapshots = [];
  for (const turn of [1, 2, 3]) {
    await box.sh(`echo ${turn} >turn`);
    snapshots.push(await snap(box));
  }
  const sum = await box.sh('cksum big');
  const bytes = await backUp(server);
  // The sandbox has one copy, and its history another.
  assert.ok(bytes.length < 19 * MiB, 'the snapshots hold one copy between them');
  assert.deepEqual(entriesOf(server, 'trash'), []);
  await server.stop();

  copy = new VolumeServer(volume, reserve);
  copy.dir += '-copy';
  copy.stateDir += '-copy';
  const cut = await finish(begin(copy, 'restore', '-'), bytes.subarray(0, -1));
  assert.deepEqual([cut.status, entriesOf(copy, '')], [1, []], cut.stderr);
  await restore(copy, bytes);
  await copy.start();

  // What was restored counts, so 6 of the 16 MiB are taken.
  const again = moved(box, copy);
  const fill = `${inSandbox} for i in $(seq 20); do head -c ${MiB} /dev/urandom >$i || exit; done`;
  assert.match((await again.exec(fill, { timeout: 300 })).stderr, /quota exceeded|No space/);
  assert.ok(Number(await again.sh('cat [0-9]* | wc -c')) <= 10 * MiB);

  await again.tool('snapshot_restore', { snapshot: snapshots[1] });
  assert.equal(await again.sh('cksum big; cat turn'), `${sum}\n2`);
}
