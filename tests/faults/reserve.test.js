// Writers against the reserve, with no quota and on plain ext4. tests/e2e/disk.test.js has the rules
// themselves, and tests/bench/disk.js how far the writers get.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { inSandbox } from '../support/api.js';
import { assertShortOf, awaitIntervention, takesWrites } from '../support/disk.js';
import { unlessGone } from '../support/server.js';
import { snap } from '../support/snapshots.js';
import { MiB, Volume, VolumeServer, serverOnVolume } from '../support/volume.js';
import { times, until } from '../support/wait.js';

const RESERVE = 512 * MiB;
const slowly = { timeout: 240 };

const writeFiles = (count, size, pause = 0) => `python3 -c 'import os, time
block = bytes(${size})
for name in range(${count}):
    with open(f"part-{os.getpid()}-{name}", "wb", 0) as file:
        file.write(block)
    ${pause ? `time.sleep(${pause})` : ''}'`;

async function start(test, left) {
  const settings = { kind: 'ext4', size: 2048 * MiB, reserve: RESERVE };
  const { server, volume } = await serverOnVolume(test, settings);
  volume.leaveFree(left);
  return { server, volume, neighbour: await (await server.addUser('teammate')).sandbox() };
}

async function startWithMount(test) {
  const [state, mounted] = [new Volume(), new Volume()];
  let server;
  test.after(async () => {
    await server?.remove();
    await mounted.remove();
    await state.remove();
  });
  await state.mount({ kind: 'ext4', size: 1024 * MiB });
  await mounted.mount({ kind: 'ext4', size: 5120 * MiB, beside: state });
  server = new VolumeServer(state, RESERVE, mounted.mountFlags('data'));
  await server.start();
  mounted.leaveFree(RESERVE + 64 * MiB);
  return { server, mounted };
}

async function assertCarriesOn(box) {
  const { exitCode, message } = await box.exec('head -c 10M /dev/zero >ten && sleep 0.5');
  assert.deepEqual([exitCode, message], [0, undefined]);
  assert.ok(await takesWrites(box));
}

function isFrozen(server, box) {
  const home = server.cgroups().at(-1);
  const files = fs
    .readdirSync(home)
    .flatMap((tenant) =>
      ['cgroup.freeze', 'freezer.state'].map((name) => `${home}/${tenant}/${box.id}/work/${name}`),
    );
  return files.some((path) => fs.existsSync(path) && /^(1|FR)/.test(fs.readFileSync(path, 'utf8')));
}

function assertKilled({ message }, cause = /server's disk is nearly full/) {
  assert.match(message, /All processes were killed/);
  assert.match(message, cause);
}

describe('the reserve', { timeout: 900_000 }, () => {
  it('holds against four fast writers beside many files, and spares a neighbour', async (test) => {
    const { server, volume, neighbour } = await start(test, RESERVE + 128 * MiB);
    const boxes = await times(4, () => server.sandbox());
    for (const box of boxes) await box.sh(`${inSandbox} seq 5000 | xargs touch`, slowly);
    const command = 'while date >>log; do sleep 0.01; done';
    await neighbour.tool('shell_background', { id: 'logger', command });

    const write = (box) => box.exec(inSandbox + writeFiles(1024, MiB), slowly);
    for (const result of await Promise.all(boxes.map(write))) assertKilled(result);
    assert.ok(volume.free() > RESERVE / 2, `${volume.free()}`);
    await assertCarriesOn(neighbour);
    assert.equal((await neighbour.tool('shell_check', { id: 'logger' })).status, 'running');
  });

  it('holds against one write that no freeze interrupts', async (test) => {
    const { server, volume } = await start(test, RESERVE + 64 * MiB);
    const box = await server.sandbox();
    await box.sh(`${inSandbox} seq 20000 | xargs touch`, slowly);
    assertKilled(await box.exec(inSandbox + writeFiles(1, 1024 * MiB), slowly));
    assert.ok(volume.free() > RESERVE / 2, `${volume.free()}`);
  });

  it("holds against one user's many small sandboxes", async (test) => {
    const { server, volume, neighbour } = await start(test, RESERVE - 4 * MiB);
    await assertCarriesOn(neighbour);

    let stopped = 0;
    for (let count = 0; count < 30 && stopped < 3; count++) {
      const box = await server.sandbox();
      const { message } = await box.exec(inSandbox + writeFiles(14, MiB, 0.02), slowly);
      stopped += /server's disk is nearly full/.test(message);
      await server.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    }
    assert.equal(stopped, 3);
    assert.ok(volume.free() > RESERVE / 2, `${volume.free()}`);
    await assertCarriesOn(neighbour);

    volume.removeBallast();
    await assertCarriesOn(await server.sandbox());
  });

  it('stops an upload, and not the processes beside it', async (test) => {
    const { server, volume } = await start(test, RESERVE + 32 * MiB);
    const box = await server.sandbox();
    await box.tool('shell_background', { id: 'job', command: 'sleep 600' });

    const body = Buffer.alloc(400 * MiB);
    const { status, json } = await box.request('PUT', '/v1/files/large', { body });
    assert.equal(status, 507);
    assert.match(json.message, /server's disk is nearly full/);
    await until(() => takesWrites(box));
    assert.ok(volume.free() > RESERVE);
    assert.equal((await box.tool('shell_check', { id: 'job' })).status, 'running');
  });

  it('of inodes holds against small files, and against empty ones', async (test) => {
    // The proportions of the defaults: an inode for each 16 KiB.
    const settings = { kind: 'ext4', size: 1024 * MiB, inodes: 65536, reserve: 384 * MiB };
    const { server, volume } = await serverOnVolume(test, settings);
    const neighbour = await (await server.addTenant('other')).sandbox();
    const member = await server.addUser('member');
    const inodes = () => fs.statfsSync(volume.path).ffree;

    for (const size of [900, 0]) {
      const box = await member.sandbox();
      assertKilled(await box.exec(inSandbox + writeFiles(70000, size), slowly), /out of inodes/);
      assert.ok(inodes() > 8192, `${inodes()}`);
      await assertShortOf(server, 'inodes');
      await awaitIntervention(server, box, 'limit_kill', 'host_inodes');
      await neighbour.sh(`mkdir of${size}; cd of${size}; seq 500 | xargs touch`);
      await assertCarriesOn(neighbour);

      await box.sh('find . -type f -delete', slowly);
      await until(() => takesWrites(box));
      await snap(neighbour);
    }
  });

  it('holds against deleted files that only a socket message keeps', async (test) => {
    const { server, volume } = await start(test, RESERVE + 32 * MiB);
    const hoard = `import os, socket, time
ours, theirs = socket.socketpair()
for _ in range(100):
    with open("f", "wb", 0) as file:
        os.unlink("f")
        file.write(bytes(4 << 20))
        socket.send_fds(ours, [b"x"], [file.fileno()])
    time.sleep(0.02)`;
    assertKilled(await (await server.sandbox()).exec(`${inSandbox} python3 -c '${hoard}'`, slowly));
    assert.ok(volume.free() > RESERVE / 2, `${volume.free()}`);
  });

  it("of a mount's disk stops the writer, and not who shares the folder", async (test) => {
    const { server, mounted } = await startWithMount(test);
    const [writer, sharer] = await times(2, () => server.sandbox({ mounts: ['data'] }));
    const command = 'while date >>/mnt/data/log; do sleep 0.05; done';
    await sharer.tool('shell_background', { id: 'logger', command });

    const result = await writer.exec(`${inSandbox} cd /mnt/data; ${writeFiles(1024, MiB)}`, slowly);
    assertKilled(result, /disk that holds \/mnt\/data is nearly full/);
    assert.ok(mounted.free() > RESERVE / 2, `${mounted.free()}`);
    await assertShortOf(server, 'disk');
    const entry = await awaitIntervention(server, writer, 'limit_kill', 'host_disk');
    assert.match(entry.detail, /\/mnt\/data/);
    await assertCarriesOn(sharer);
    assert.equal((await sharer.tool('shell_check', { id: 'logger' })).status, 'running');

    await writer.sh('rm /mnt/data/part-*');
    await until(() => takesWrites(writer));
    await until(async () => (await server.ok('GET', '/readyz')).disk === 'ok');
  });

  it("of a mount's disk holds when the folder has moved on the host", async (test) => {
    const { server, mounted } = await startWithMount(test);
    const box = await server.sandbox({ mounts: ['data'] });

    // The meter has found the folder once it holds a descriptor on that disk.
    const { dev } = fs.statSync(mounted.path);
    const fds = `/proc/${server.pid('meter')}/fd`;
    const isOnDisk = (fd) => unlessGone(() => fs.statSync(`${fds}/${fd}`).dev) === dev;
    await until(() => fs.readdirSync(fds).some(isOnDisk));
    fs.renameSync(`${mounted.path}/data`, `${mounted.path}/moved`);

    const result = await box.exec(`${inSandbox} cd /mnt/data; ${writeFiles(1024, MiB)}`, slowly);
    assertKilled(result, /disk that holds \/mnt\/data is nearly full/);
    assert.ok(mounted.free() > RESERVE / 2, `${mounted.free()}`);
  });

  it('leaves nothing frozen when the meter dies', async (test) => {
    const { server, volume } = await start(test, RESERVE + 16 * MiB);
    // The history of so many files would use up what is spare.
    const box = await server.sandbox({ history: false });
    await box.sh(`${inSandbox} seq 40000 | xargs touch`, slowly);

    // Each look at it takes a walk, for which it is frozen.
    await box.sh('head -c 12M /dev/zero >scratch');
    const rewrite = 'dd if=/dev/zero of=scratch bs=1M count=12 conv=notrunc,fsync status=none';
    const churn = `while [ ! -e done ]; do ${rewrite}; done; echo ended`;
    await box.tool('shell_background', { id: 'churn', command: inSandbox + churn });
    volume.leaveFree(RESERVE - 32 * MiB);
    await until(() => isFrozen(server, box), 60);
    await server.kill('meter');

    volume.removeBallast();
    await box.sh('touch done');
    await until(async () => /ended/.test((await box.tool('shell_check', { id: 'churn' })).output));
  });
});
