import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, describe, it } from 'node:test';
import { busybox, device, file, folder, hardLink, symlink, tar } from '../support/archives.js';
import { ImageFolder } from '../support/images.js';
import { childrenOf } from '../support/processes.js';
import { Server, ownServer, removeFolder } from '../support/server.js';
import { entriesOf, snap } from '../support/snapshots.js';
import { MiB } from '../support/volume.js';
import { until } from '../support/wait.js';
import {
  assertRowsMatchFolders,
  backUp,
  begin,
  finish,
  listing,
  moved,
  ownFolder,
  restore,
  restored,
  succeeds,
} from '../support/backups.js';

describe('images', () => {
  it('are restored with their names, or named when they are missing', async (test) => {
    const [source, target, bare] = [new ImageFolder(), new ImageFolder(), new ImageFolder()];
    const serverOf = (images) =>
      Object.assign(ownServer(test, ['--image-dir', images.dir]), { images: images.dir });
    const [server, copy, second, lacking] = [source, target, target, bare].map(serverOf);
    test.after(() => [source, target, bare].forEach(({ home }) => removeFolder(home)));

    await source.import('tiny', busybox());
    await source.import('unused', [file('note')]);
    await server.start();
    const box = await server.sandbox({ image: 'tiny' });
    await box.sh('echo mine >note');
    const bytes = await succeeds(begin(server, 'backup', '-', '--disk-reserve', '1m'));

    await restore(copy, bytes);
    assert.deepEqual(target.survey().names, ['default', 'tiny']);
    assert.deepEqual(listing(target.path('tiny'), '.'), listing(source.path('tiny'), '.'));
    assert.equal(await moved(box, await copy.start()).sh('cat note'), 'mine');

    const survey = target.survey();
    await restore(second, bytes);
    assert.deepEqual(target.survey(), survey);

    const { status, stderr } = await finish(begin(lacking, 'restore', '-'), await backUp(server));
    assert.match(stderr, new RegExp(`the image build ${source.buildOf('tiny')} is missing`));
    assert.equal(status, 3);
    assertRowsMatchFolders(lacking);
  });

  it('share files with a build that is installed already', async (test) => {
    const [source, target] = [new ImageFolder(), new ImageFolder()];
    const [server, first, copy] = [source, target, target].map(({ dir }) =>
      Object.assign(ownServer(test, ['--image-dir', dir]), { images: dir }),
    );
    test.after(() => [source, target].forEach(({ home }) => removeFolder(home)));
    const withImages = () => succeeds(begin(server, 'backup', '-', '--disk-reserve', '1m'));

    await source.import('tiny', busybox());
    await (await server.start()).sandbox({ image: 'tiny' });
    await restore(first, await withImages());
    await source.ok('build more - --base tiny --disk-reserve 1m', 'echo more >/note');
    await server.sandbox({ image: 'more' });
    await restore(copy, await withImages());

    const inodeIn = (name) => fs.statSync(`${target.path(name)}/bin/busybox`).ino;
    assert.equal(inodeIn('more'), inodeIn('tiny'));
    assert.deepEqual(listing(target.path('more'), '.'), listing(source.path('more'), '.'));
  });

  it('that a restore needs are kept by a prune that waits for it', async (test) => {
    const [source, target] = [new ImageFolder(), new ImageFolder()];
    const [server, copy] = [source, target].map(({ dir }) =>
      Object.assign(ownServer(test, ['--image-dir', dir]), { images: dir }),
    );
    test.after(() => [source, target].forEach(({ home }) => removeFolder(home)));

    await source.import('tiny', busybox());
    const build = source.buildOf('tiny');
    const box = await (await server.start()).sandbox({ image: 'tiny' });
    await source.ok('rm tiny');
    const bytes = await succeeds(begin(server, 'backup', '-', '--disk-reserve', '1m'));

    const restoring = begin(copy, 'restore', '-');
    restoring.stdin.write(bytes.subarray(0, -1000));
    await until(() => fs.existsSync(`${copy.dir}/sandboxes/${box.id}`));
    const pruning = target.ok('prune --yes');
    const waiter = new RegExp(`-> FLOCK .*:${fs.statSync(`${target.dir}/builds`).ino} `);
    await until(() => waiter.test(fs.readFileSync('/proc/locks', 'utf8')));

    await succeeds(restoring, bytes.subarray(-1000));
    assert.match((await pruning).stdout, new RegExp(`Keeping ${build}`));
  });
});

describe('restoring a backup of a stopped server', () => {
  const server = new Server();
  let box, bytes;
  before(async () => {
    await server.start();
    box = await server.sandbox();
    await box.sh('head -c 1M /dev/urandom >big; echo 1 >one');
    await snap(box);
    const { keys } = await server.ok('GET', '/v1/keys');
    await server.ok('DELETE', `/v1/keys/${keys.find(({ name }) => name === 'agent').id}`);
    await server.stop();
    bytes = await backUp(server);
  });
  after(() => server.remove());

  async function refuses(test, input, message) {
    const copy = ownServer(test);
    const { status, stderr } = await finish(begin(copy, 'restore', '-'), input);
    assert.match(stderr, message);
    assert.deepEqual([status, entriesOf(copy, '')], [1, []]);
  }

  it('restores, and so does a backup of that; a revoked key stays so', async (test) => {
    assert.deepEqual(entriesOf(server, 'db').sort(), ['agent.revoked', 'hutch.db']);
    const between = ownServer(test);
    await restore(between, bytes);
    const copy = await restored(test, await backUp(between));
    assert.equal(await moved(box, copy).sh('cat one'), '1');
    await copy.withKey(server.agentKey).denies('GET', '/v1/sandboxes', undefined, 401);
  });

  it('is refused for a folder that is used, and changes nothing there', async (test) => {
    const used = { dir: ownFolder(test) };
    fs.writeFileSync(`${used.dir}/ca.crt`, 'mine');
    for (const target of [used, server]) {
      const before = listing(target.dir, '.');
      assert.match((await finish(begin(target, 'restore', '-'), bytes)).stderr, /is not empty/);
      assert.deepEqual(listing(target.dir, '.'), before);
    }
  });

  it('is refused when it is cut short or damaged', async (test) => {
    for (const size of [0, 10, MiB / 2, 1.5 * MiB, -5, -4, -1])
      await refuses(test, bytes.subarray(0, size), /cut short|not a backup/);
    for (const at of [MiB / 2, 1.5 * MiB, bytes.length - 1]) {
      const damaged = Buffer.from(bytes);
      damaged[at] ^= 1;
      await refuses(test, damaged, /damaged/);
    }
  });

  it('is refused when it is of a later format, or its entries escape', async (test) => {
    const manifest = (format, stateFormat) =>
      file('hutch-backup.json', JSON.stringify({ format, stateFormat }));
    await refuses(test, tar([manifest(3, 2)]), /newer Hutch/);
    await refuses(test, tar([manifest(1, 99)]), /newer Hutch/);
    await refuses(test, tar([file('other')]), /not a backup/);
    await refuses(test, tar([manifest(1, 2)]), /cut short/);
    await refuses(test, tar([manifest(1, 2), file('hutch-backup-end.json', '{}')]), /no database/);

    const outside = ownFolder(test);
    fs.writeFileSync(`${outside}/bait`, '');
    const home = 'sandboxes/sb_0123456789abcdef';
    const door = symlink(`${home}/upper/door`, outside);
    for (const entries of [
      [file(`${outside}/new`)],
      [file(`${home}/upper/../../../new`)],
      [file('client.json')],
      [symlink('secrets/seal.key', `${outside}/bait`)],
      [symlink(`${home}/upper`, outside)],
      [symlink(`${home}/base`, `../..${outside}`)],
      [door, file(`${door.name}/new`)],
      [door, folder(door.name)],
      [door, hardLink(`${home}/upper/twin`, `${door.name}/bait`)],
      [file('secrets/seal.key'), hardLink(`${home}/upper/twin`, 'secrets/seal.key')],
      [{ ...device(`${home}/upper/disk`), type: '4' }],
    ])
      await refuses(test, tar([manifest(1, 2), ...entries]), /cannot restore/);
    assert.deepEqual(fs.readdirSync(outside), ['bait']);
  });

  it("gives the CA's certificate none of the backup's modes", async (test) => {
    const source = ownServer(test);
    await restore(source, bytes);
    fs.chmodSync(`${source.dir}/ca.crt`, 0o4755);
    const copy = ownServer(test);
    await restore(copy, await backUp(source));
    assert.equal(fs.statSync(`${copy.dir}/ca.crt`).mode & 0o7777, 0o644);
  });

  it('is unpacked by a job that can write only to its own folders', async (test) => {
    const copy = ownServer(test);
    const mode = () => fs.statSync(copy.dir).mode & 0o777;
    fs.mkdirSync(copy.dir, { recursive: true });
    fs.chmodSync(copy.dir, 0o755);
    const restoring = begin(copy, 'restore', '-');
    restoring.stdin.write(bytes.subarray(0, -1000));
    await until(() => fs.existsSync(`${copy.dir}/sandboxes/${box.id}`));
    assert.equal(mode(), 0o700);

    const root = `/proc/${childrenOf(restoring.pid)[0]}/root`;
    for (const name of ['state', 'images', 'format']) assert.ok(!fs.existsSync(`${root}/${name}`));
    assert.throws(() => fs.mkdirSync(`${root}/builds/new`), { code: 'EROFS' });
    await succeeds(restoring, bytes.subarray(-1000));
    assert.equal(mode(), 0o755);
  });

  it('is begun afresh after a restore was killed, and no server starts on that', async (test) => {
    const copy = ownServer(test);
    const killed = begin(copy, 'restore', '-');
    killed.stdin.write(bytes.subarray(0, -1000));
    await until(() => fs.existsSync(`${copy.dir}/sandboxes/${box.id}`));
    killed.kill('SIGKILL');
    await finish(killed);

    copy.launch();
    assert.deepEqual(await copy.closed, [1, null]);
    await restore(copy, bytes);
    assert.equal(await moved(box, await copy.start()).sh('cat one'), '1');
  });
});
