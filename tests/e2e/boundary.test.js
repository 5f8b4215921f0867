// The rules of docs/security.md.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { assertRefusal, awaitUrl, inSandbox } from '../support/api.js';
import { fixture } from '../support/fixture.js';
import { notRootless, processStatus, rootlessUid, sharedServer } from '../support/server.js';
import { until } from '../support/wait.js';

describe('the boundary [plain] [rootless]', () => {
  const server = sharedServer();
  const fails = async (command) =>
    assert.notEqual((await server.exec(inSandbox + command)).exitCode, 0, command);

  it(
    'gives each sandbox seven namespaces and a range of ids of its own',
    notRootless('range for each sandbox'),
    async () => {
      const kinds = ['user', 'mnt', 'pid', 'net', 'ipc', 'uts', 'cgroup'];
      const paths = kinds.map((kind) => `/proc/self/ns/${kind}`);
      const seen = new Set(paths.map((path) => fs.readlinkSync(path)));
      const roots = new Set([0]);

      for (const box of [await server.sandbox(), await server.sandbox()]) {
        for (const link of (await box.sh(`readlink ${paths.join(' ')}`)).split('\n'))
          seen.add(link);
        roots.add(parseInt(processStatus(server.guestPid(box.id)).Uid));
      }
      assert.deepEqual([seen.size, roots.size], [21, 3]);
    },
  );

  it('shows no host file, process, port, variable or descriptor', async () => {
    await fails(`ls ${server.dir} || ls /run/hutch || ls /proc/${process.pid}`);
    assert.doesNotMatch(await server.sh('cat /proc/self/mountinfo /proc/self/cgroup'), /hutch-/);
    assert.match(await server.sh('ps -e -o comm='), /^((hutch-\w+|bash|ps)\n?)+$/);
    assert.equal(await server.sh('ls /sys/class/net; ip route; ss -Hlx | sed /mcp.sock/d'), 'lo');
    assert.equal((await server.exec(`${inSandbox} curl -s ${server.url}/healthz`)).exitCode, 7);
    assert.doesNotMatch(await server.sh('env'), /HOST_SECRET|HUTCH_(?!REQUEST_ID)/);
    assert.equal(await server.sh('ls /proc/$$/fd; true'), '0\n1\n2');
  });

  it("keeps one sandbox's files, ports and IPC from another", async () => {
    const [one, two] = [await server.sandbox(), await server.sandbox()];
    await one.sh('touch a /tmp/a /dev/shm/a /etc/a; ipcmk -Q');
    await one.tool('shell_background', { command: 'python3 -m http.server 80' });
    await one.sh(awaitUrl('localhost'));

    const look =
      'ls -A . /tmp /dev/shm /etc | grep -x a; ipcs -q | grep 0x; ss -Hltn not src ${http_proxy#*//}; true';
    assert.equal(await two.sh(look), '');
  });

  it("limits IPC in a namespace of the host's root", notRootless('root on the host'), async () => {
    const box = await server.sandbox();
    const limits = await box.sh('cd /proc/sys/kernel; echo $(cat shm_rmid_forced msgmni sem)');
    assert.equal(limits, '1 16 32000 32000 500 512');

    // Before Linux 6.9 no other root could have set them. This asks for the namespace's owner.
    const script = `import fcntl, os
print(os.fstat(fcntl.ioctl(os.open("/proc/${server.guestPid(box.id)}/ns/ipc", 0), 0xB701)).st_ino)`;
    const owner = Number(execFileSync('python3', ['-c', script]));
    assert.equal(owner, fs.statSync('/proc/self/ns/user').ino);
  });

  it('leaves commands few capabilities, no new privileges and a session of their own', async () => {
    const status = await server.sh('cat /proc/self/status');
    for (const set of ['Prm', 'Eff', 'Bnd']) assert.match(status, RegExp(`Cap${set}:\t0+fb\n`));
    assert.match(status, /NoNewPrivs:\t1\nSeccomp:\t2\n/);
    assert.equal(await server.sh('echo $(( $(ps -o sid= $$) == $$ ))'), '1');
    assert.match(await server.sh('grep " / " /proc/mounts'), /^overlay .*nosuid,nodev/);
    await fails('mknod /tmp/disk b 7 0');
  });

  it('refuses the system calls that are not on the list', async () => {
    const code = fixture('syscalls.py');
    const { stdout } = await server.tool('code_run', { language: 'python', code });
    const special = { io_uring_setup: 'ENOSYS', fsopen: 'ENOSYS', clone3: 'ENOSYS' };

    const outcomes = Object.entries(JSON.parse(stdout));
    assert.equal(outcomes.length, 19);
    for (const [name, errno] of outcomes)
      assert.equal(
        errno,
        special[name] ?? (name.startsWith('AF_') ? 'EAFNOSUPPORT' : 'EPERM'),
        name,
      );
  });

  it('still runs gdb, multiprocessing, sudo and dpkg', async () => {
    await server.sh('echo "int main(void) { return 7; }" | cc -g -x c - -o /tmp/seven');
    assert.match(
      await server.sh('gdb -batch -ex "break main" -ex run -ex c /tmp/seven'),
      /code 07/,
    );
    const pool = 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))';
    assert.equal(await server.sh(`python3 -c '${pool}'`), '[1, 2]');
    assert.equal(await server.sh('sudo -u nobody id -un 2>&1'), 'nobody');

    await server.sh(`cd /tmp; mkdir -p p/DEBIAN p/usr/bin; cp seven p/usr/bin/
      printf 'Package: seven\\nVersion: 1\\nArchitecture: all\\nMaintainer: x\\nDescription: x\\n' >p/DEBIAN/control
      dpkg-deb -b p p.deb && apt-get install -y ./p.deb`);
    assert.equal((await server.exec('seven')).exitCode, 7);
  });

  it('masks /proc and /sys, and lets nobody write to cgroups', async () => {
    assert.equal(
      await server.sh('cat /proc/{kcore,keys,kallsyms,cmdline} 2>/dev/null | wc -c'),
      '0',
    );
    assert.equal(await server.sh('ls /sys'), 'class\ndevices\nfs\nkernel');
    await fails('echo 1 >/proc/sys/net/ipv4/ip_forward');
    await fails('for file in /sys/fs/cgroup/{,pids/}pids.max; do echo max >$file && exit; done');
    await fails('mkdir /sys/fs/cgroup/x || mkdir /sys/fs/cgroup/pids/x');
    assert.match(await server.sh('grep /dev/pts /proc/mounts'), /max=64/);
  });

  it('keeps the guest safe from its workload', async () => {
    const box = await server.sandbox();
    const guest = server.guestPid(box.id);
    const attempts = [
      'head -c1 /proc/1/environ',
      'readlink /proc/1/fd/3',
      'cat /proc/1/exe',
      'gdb -batch -p 1 -ex bt',
      'prlimit --pid 1 --nofile=4',
      'renice 19 1',
    ];
    for (const attempt of attempts)
      assert.notEqual((await box.exec(inSandbox + attempt)).exitCode, 0, attempt);

    await box.exec(
      `${inSandbox} kill -TERM 1; kill -STOP 1; kill -KILL 1; pkill -STOP hutch-spawner`,
    );
    await box.exec(`${inSandbox} pkill -KILL 'hutch-(spawner|reaper)'`);
    assert.equal(await box.sh('echo alive'), 'alive');
    assert.equal(server.guestPid(box.id), guest);
  });

  it('follows no link that a sandbox leaves for the host', async () => {
    const box = await server.sandbox();
    fs.writeFileSync(`${server.dir}/canary`, 'host');
    await box.sh(`ln -s ${server.dir} out; ln -s /proc/1/environ in; chown 12:34 -h out`);
    await box.refuses('file_read', { path: 'out/canary' }, 403, /outside/);
    await box.refuses('file_read', { path: 'in' }, 403, /outside/);

    const stored = fs.lstatSync(`${server.dir}/sandboxes/${box.id}/upper/workspace/out`);
    const shift = rootlessUid && rootlessUid + 65535; // to the user's subordinate ids
    assert.deepEqual([stored.uid - shift, stored.gid - shift], [12, 34]);
    await server.tool('sandbox_delete', { id: box.id });
    assert.equal(fs.readFileSync(`${server.dir}/canary`, 'utf8'), 'host');
  });

  it('runs only the supervisor as root', notRootless('root'), () => {
    for (const part of server.parts().filter((name) => !['meter', 'watchdog'].includes(name))) {
      const status = processStatus(server.pid(part));
      const privileged = part === 'supervisor';
      assert.equal(parseInt(status.Uid) === 0, privileged, part);
      assert.equal(status.CapBnd, privileged ? '00000000882c00ff' : '0000000000000000', part);
      if (/worker|relay/.test(part)) assert.equal(status.Seccomp, '2', part);
    }
  });

  const [DAC_OVERRIDE, KILL] = [1 << 1, 1 << 5];
  const RUN = '/run/hutch/state/run';

  async function assertJailed(part, capabilities, shown, alsoWritable) {
    const pid = server.pid(part);
    await until(() => processStatus(pid).Seccomp === '2');
    const status = processStatus(pid);
    assert.doesNotMatch(`${status.Uid} ${status.Gid}`, /\b0\b/);
    assert.equal(parseInt(status.CapPrm, 16), capabilities);
    assert.notEqual(fs.readlinkSync(`/proc/${pid}/ns/net`), fs.readlinkSync('/proc/self/ns/net'));
    const list = (path) => fs.readdirSync(`/proc/${pid}/root${path}`).sort();
    assert.deepEqual(list('/'), ['proc', 'run', 'sys']);
    assert.deepEqual(list(RUN), ['audit.pipe', 'supervisor.lock', ...shown].sort());

    const mounts = fs.readFileSync(`/proc/${pid}/mountinfo`, 'utf8').trim().split('\n');
    const writable = mounts
      .map((line) => line.split(' '))
      .filter((fields) => fields[5].startsWith('rw'))
      .map((fields) => fields[4]);
    const expected = new Set([alsoWritable, `${RUN}/supervisor.lock`, ...server.cgroups()]);
    assert.deepEqual(writable.sort(), [...expected].sort());
  }

  it('jails the watchdog with only cgroups and /proc', notRootless('root'), () =>
    assertJailed('watchdog', DAC_OVERRIDE | KILL, [], '/proc'),
  );

  it('jails the meter, beside a monitor that ends with it', notRootless('root'), async () => {
    const shown = ['disk-reserve', 'guests', 'meter', 'shortage'];
    await assertJailed('meter', DAC_OVERRIDE, shown, `${RUN}/shortage`);

    const pid = server.pid('meter');
    const monitor = Number(fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'));
    assert.equal(processStatus(monitor).CapBnd, '00000000882c00ff');
    await server.kill('meter');
    await until(() => !fs.existsSync(`/proc/${monitor}`));
  });

  it("keeps other users of the host from Hutch's sockets and files", async () => {
    await server.sh('true');
    const guest = `run/guests/${fs.readdirSync(`${server.dir}/run/guests`)[0]}`;
    const paths = [
      'run/fastcgi.sock',
      'run/supervisor.sock',
      'run/relay.sock',
      'run/redis',
      guest,
      'run/nginx/server.key',
      'run/basic',
      'client.json',
      'secrets',
      'db',
      'redis',
      'sandboxes',
    ];
    const opens = (path) =>
      spawnSync('test', ['-r', path, '-o', '-w', path], { cwd: server.dir, uid: 65534, gid: 65534 })
        .status === 0;

    assert.deepEqual(
      paths.filter((path) => !fs.existsSync(`${server.dir}/${path}`)),
      [],
    );
    assert.deepEqual([...paths, 'ca.crt'].filter(opens), ['ca.crt']);
  });

  it("answers 404 for another user's sandbox and session", async () => {
    const { id } = await server.sandbox();
    const initialize = { jsonrpc: '2.0', id: 1, method: 'initialize' };
    const opened = await server.request('POST', '/mcp', { body: initialize });
    const other = await server.addUser('other');

    await other.refuses('shell_exec', { command: 'true', sandbox: id }, 404);
    await other.refuses('sandbox_delete', { id }, 404);
    assertRefusal(await other.request('GET', `/v1/sandboxes/${id}`), 404);
    assertRefusal(await other.request('POST', `/v1/sandboxes/${id}/stop`), 404);
    assert.deepEqual(await other.tool('sandbox_list'), { sandboxes: [] });

    const headers = { 'mcp-session-id': opened.headers['mcp-session-id'] };
    assertRefusal(await other.request('DELETE', '/mcp', { headers }), 404);
  });
});
