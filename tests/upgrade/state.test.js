// A state folder, a backup and an image of the released commit. Also run as an ordinary user.
import { check, flags, released, releasedServer, store, upgrade } from './support.js';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { it } from 'node:test';
import { busybox, file } from '../support/archives.js';
import { ImageFolder } from '../support/images.js';
import {
  hutch,
  imageDir,
  ownServer,
  processStatus,
  removeFolder,
  unlessGone,
} from '../support/server.js';
import { until } from '../support/wait.js';

function run(server, program, words, input) {
  const places = ['--state-dir', server.dir, '--image-dir', imageDir];
  const [first, ...rest] = [...server.wrapper, program, ...words, ...places];
  if (server.rootless) rest.push('--rootless');
  return execFileSync(first, rest, { input, maxBuffer: Infinity });
}

it('opens a state folder on SQLite, and a backup of it [rootless]', async (t) => {
  const server = await releasedServer(t).start();
  const stored = await store(server);
  const backup = run(server, released, ['backup', '-', '--no-images']);
  await check(await upgrade(server), stored);
  assert.match(fs.readFileSync(`${server.dir}/format`, 'utf8'), /^(rootless )?3\n$/);

  const copy = ownServer(t, flags);
  run(copy, hutch, ['restore', '-'], backup);
  await check(await copy.start(), stored);
});

it('opens an imported image, and a sandbox on it [rootless]', async (t) => {
  const images = new ImageFolder(released);
  const server = releasedServer(t, ['--image-dir', images.dir]);
  t.after(() => removeFolder(images.home));
  await images.import('small', [...busybox(), file('etc/motto', 'from the image')]);
  await server.start();
  await server.sandbox({ name: 'old', image: 'small' });
  await server.sh('cp /etc/motto copied', { sandbox: 'old' });
  const listed = await images.list();

  await upgrade(server);
  images.hutch = hutch;
  assert.deepEqual(await images.list(), listed);
  assert.equal(await server.sh('cat copied', { sandbox: 'old' }), 'from the image');
  assert.equal(
    await (await server.sandbox({ image: 'small' })).sh('cat /etc/motto'),
    'from the image',
  );
});

it('ends a sandbox that a killed release has left running [rootless]', async (t) => {
  const server = await releasedServer(t).start();
  await server.sandbox({ name: 'old' });
  await server.sh('echo kept >note', { sandbox: 'old' });
  const guest = server.guestPid((await server.ok('GET', '/v1/sandboxes/old')).id);
  const runs = () => unlessGone(() => !processStatus(guest).State.startsWith('Z'));

  server.process.kill('SIGKILL');
  await server.closed;
  const wasLeft = runs();

  server.hutch = hutch;
  await server.start();
  assert.ok(wasLeft);
  await until(() => !runs());
  assert.equal(await server.sh('cat note', { sandbox: 'old' }), 'kept');
});
