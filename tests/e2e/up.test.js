import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { inSandbox } from '../support/api.js';
import { connect } from '../support/mcp.js';
import { build, hutch, imageDir, makeFolder, ownServer, removeFolder } from '../support/server.js';
import { eventually, until } from '../support/wait.js';

// A process or a thread may end at any time.
function ofProcess(read, path) {
  try {
    return read(`/proc/${path}`, 'utf8');
  } catch {
    return undefined;
  }
}

function descendants(pid) {
  const children = (ofProcess(fs.readdirSync, `${pid}/task`) ?? [])
    .flatMap((task) => ofProcess(fs.readFileSync, `${pid}/task/${task}/children`)?.split(' '))
    .filter(Boolean);
  return [...children, ...children.flatMap(descendants)];
}

const isRunning = (pid) => fs.existsSync(`/proc/${pid}/exe`);

async function assertOneSentence(server, flags, pattern) {
  server.launch(flags);
  assert.equal((await server.closed)[0], 1, server.log);
  assert.match(server.log, /^hutch: [^\n]+\n$/);
  assert.match(server.log, pattern);
}

describe('hutch up', () => {
  it('leaves no process, mount or cgroup, and finds its files again', async (t) => {
    const server = await ownServer(t).start();
    const { key, caFile } = server;
    const ca = fs.readFileSync(caFile, 'utf8');
    assert.equal(fs.statSync(`${server.dir}/client.json`).mode & 0o777, 0o600);
    await server.sh('echo kept >note; echo system >/etc/note; rm /usr/bin/tac; setsid sleep 500 &');

    const processes = descendants(server.process.pid);
    const cgroups = server.cgroups();
    assert.ok(processes.length > 8 && cgroups.every(fs.existsSync));
    // Not /run/hutch itself, which scripts/in-root.sh shares with the host.
    assert.doesNotMatch(fs.readFileSync('/proc/self/mountinfo', 'utf8'), /hutch-test|run\/hutch\//);

    await server.stop('SIGINT');
    assert.deepEqual(
      processes.filter((pid) => fs.existsSync(`/proc/${pid}`)),
      [],
    );
    assert.deepEqual(cgroups.filter(fs.existsSync), []);
    assert.equal(fs.existsSync(`${server.dir}/client.json`), false);

    await server.start();
    assert.deepEqual([server.key, fs.readFileSync(caFile, 'utf8')], [key, ca]);
    const result = await server.exec('cat note /etc/note; test -e /usr/bin/tac');
    assert.deepEqual([result.stdout, result.exitCode], ['kept\nsystem\n', 1]);
    assert.match(result.message, /because the server was restarted/);
  });

  it("reads root's configuration as a user that can change nothing", async (t) => {
    const server = ownServer(t);
    const pipe = `${server.dir}/hutch.conf`;
    execFileSync('mkfifo', ['-m', '600', pipe]);
    const started = server.start(['--config', pipe]);

    // Opening the pipe succeeds once the reader is waiting at its other end.
    const writer = await eventually(() =>
      fs.openSync(pipe, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK),
    );
    const [reader] = descendants(server.process.pid);
    const status = ofProcess(fs.readFileSync, `${reader}/status`);
    fs.writeSync(writer, 'timezone = Asia/Tokyo\n');
    fs.closeSync(writer);
    await started;

    for (const line of [/^Uid:(\t[1-9]\d*){4}$/m, /^CapPrm:\t0+4$/m, /^NoNewPrivs:\t1$/m])
      assert.match(status, line);
    assert.equal(await server.sh('echo $TZ'), 'Asia/Tokyo');
    const libraries = fs.readFileSync(`/proc/${server.pid('hutch')}/maps`, 'utf8');
    assert.doesNotMatch(libraries, /lib(curl|crypto|ssl|inih|sqlite3|pq)\b/);
  });

  it('takes only an executable file on the PATH for a program', async (t) => {
    const server = ownServer(t);
    const decoys = makeFolder();
    t.after(() => removeFolder(decoys));
    fs.mkdirSync(`${decoys}/nginx`);
    fs.writeFileSync(`${decoys}/redis-server`, 'not a program');
    server.wrapper = ['env', `PATH=${decoys}:${process.env.PATH}`, ...server.wrapper];
    await server.start();
    assert.equal(await server.sh('echo up'), 'up');
  });

  it('restarts any part that dies, and no sandbox notices', async (t) => {
    const server = await ownServer(t, ['--workers', '2']).start();
    const { id } = await server.tool('shell_background', { command: 'sleep 500' });
    const parts = [
      'background',
      'meter',
      'nginx',
      'redis',
      'relay',
      'supervisor',
      'watchdog',
      'worker-0',
      'worker-1',
    ];
    assert.deepEqual(server.parts().sort(), parts);

    for (const part of parts) {
      await server.kill(part);
      assert.equal((await server.tool('shell_check', { id })).status, 'running', part);
    }
    assert.equal(await (await server.sandbox()).sh('echo new'), 'new');
  });

  it('leaves its decisions to a manager without privilege, which may die too', async (t) => {
    const server = await ownServer(t).start();
    const { id } = await server.tool('shell_background', { command: 'sleep 500' });
    const findManager = () =>
      descendants(server.process.pid).find(
        (pid) => ofProcess(fs.readFileSync, `${pid}/comm`) === 'hutch-manager\n',
      );

    const first = findManager();
    const status = ofProcess(fs.readFileSync, `${first}/status`);
    for (const line of [/^Uid:(\t[1-9]\d*){4}$/m, /^CapBnd:\t0+$/m, /^Seccomp:\t2$/m])
      assert.match(status, line);
    assert.equal(ofProcess(fs.readFileSync, `${first}/environ`), '');

    // A jailed process of the same id could leave its jail through the manager's /proc.
    const uidOf = (pid) => ofProcess(fs.readFileSync, `${pid}/status`).match(/^Uid:\t(\d+)/m)[1];
    await until(() => uidOf(server.pid('meter')) !== '0');
    assert.notEqual(uidOf(first), uidOf(server.pid('meter')));

    const nginx = server.pid('nginx');
    server.killed++;
    process.kill(Number(first), 'SIGKILL');
    await until(() => server.pid('nginx') !== nginx);
    await eventually(() => server.ok('GET', '/readyz'));
    assert.equal((await server.tool('shell_check', { id })).status, 'running');
    assert.equal(await (await server.sandbox()).sh('echo new'), 'new');

    server.process.kill('SIGHUP');
    await until(() => server.log.includes('"reloaded"'));
  });

  it('cleans up after an instance that was killed', async (t) => {
    const server = await ownServer(t).start();
    await server.sh('echo kept >note; setsid sleep 500 &');
    const writer = await server.sandbox({ disk: '16m' });
    await writer.tool('shell_background', {
      command: `${inSandbox}
        trap 'for n in $(seq 100); do head -c 1M /dev/zero >$n || exit; sleep 0.05; done' USR1
        sleep 500 & printf writer >/proc/$$/comm; wait; wait`,
    });
    await until(async () => (await writer.exec('pgrep -x writer')).exitCode === 0);
    const processes = descendants(server.process.pid);
    const job = processes.find((pid) => ofProcess(fs.readFileSync, `${pid}/comm`) === 'writer\n');
    server.process.kill('SIGKILL');
    await once(server.process, 'close');

    // Until the next start, they stay within their limits.
    process.kill(Number(job), 'SIGUSR1');
    await until(() => !isRunning(job), 120);

    await server.start();
    await until(() => !processes.some(isRunning));
    assert.equal(await server.sh('cat note'), 'kept');
  });

  it('shares no limit on processes between the sandboxes in its systemd scope', async (t) => {
    const server = await ownServer(t).start();
    const scope = server.cgroups()[0].match(/^.*\/run-[^/]+\.scope(?=\/[^/]+$)/)?.[0];
    if (!scope) return t.skip('a scope is made only on cgroup v2 under systemd');
    assert.equal(fs.readFileSync(`${scope}/pids.max`, 'utf8'), 'max\n');
  });

  it('runs beside another instance, and says what is in its way', async (t) => {
    const [first, second] = [await ownServer(t).start(), ownServer(t)];
    await assertOneSentence(second, ['--port', new URL(first.url).port], /in use.*--port/);
    await assertOneSentence(second, ['--tls-port', new URL(first.url).port], /in use.*--tls-port/);
    await assertOneSentence(second, ['--state-dir', first.dir], /another Hutch.*--state-dir/);

    await second.start();
    await first.sh('echo first >who');
    assert.equal(await second.sh('ls'), '');
    assert.notEqual(
      await first.sh('cat /proc/self/uid_map'),
      await second.sh('cat /proc/self/uid_map'),
    );
    const headers = { authorization: `Bearer ${first.key}` };
    assert.equal((await second.request('GET', '/v1/tools', { headers })).status, 401);

    await second.stop();
    assert.equal(await first.sh('cat who'), 'first');
  });

  it('refuses what it cannot use in one sentence', async (t) => {
    const server = ownServer(t);
    const at = (name) => `${server.dir}/${name}`;
    fs.writeFileSync(at('file'), 'prot = 1\n');
    fs.mkdirSync(at('project/run'), { recursive: true });
    fs.mkdirSync(at('newer'));
    fs.writeFileSync(at('newer/format'), '99\n');
    fs.mkdirSync(at('older'));
    fs.writeFileSync(at('older/format'), '1\n');

    const cases = [
      [['--state-dir', at('file')], /Not a directory.*--state-dir/],
      [['--state-dir', at('project')], /not Hutch's/],
      [['--state-dir', at('newer')], /newer Hutch/],
      [['--state-dir', at('older')], /has format 1.*--state-dir/],
      [['--config', at('file')], /line 1: unknown key "prot"/],
      [['--image-dir', at('project')], /hutch image setup/],
      [['--listen', 'nowhere'], /IP address/],
      [['--timezone', 'Mars/Olympus'], /time zone/],
      [['--tls-cert', at('file'), '--tls-key', at('file')], /PEM/],
      [['--tools', 'shell,fiel'], /"fiel"/], // last, since it is found once the cgroups are made
    ];
    for (const [flags, pattern] of cases) await assertOneSentence(server, flags, pattern);
    assert.deepEqual(server.cgroups().filter(fs.existsSync), []);
  });

  it('does not start where a part of the isolation is missing', (t) => {
    const { dir } = ownServer(t);
    const up = `exec ${hutch} up --port 0 --tls-port 0 --image-dir ${imageDir} --state-dir ${dir}`;
    const cases = [
      [`mount -t ramfs none ${dir} && chmod 700 ${dir} && ${up}`, /id-mapped mount.*ext4/],
      [`umount -l /sys/fs/cgroup && ${up}`, /cgroup controller is not available/],
      [up.replace('exec', 'exec setpriv --bounding-set=-mknod'), /lacks capabilities/],
    ];
    for (const [script, pattern] of cases) {
      const { status, stderr } = spawnSync('unshare', ['--mount', 'sh', '-c', script], {
        timeout: 120000,
      });
      assert.match(stderr.toString(), /^hutch: [^\n]+\n$/);
      assert.match(stderr.toString(), pattern);
      assert.equal(status, 1);
    }
  });

  it('starts from a separate mount, alone in its mount namespace as under systemd', async (t) => {
    const server = ownServer(t);
    const script = 'mount --bind "$0" "$0" && exec "$@"';
    server.wrapper = ['unshare', '--mount', 'sh', '-c', script, build];
    await server.start();
    assert.equal(await server.sh('echo served'), 'served');
  });

  it('takes a configuration file, and its own certificate', async (t) => {
    const server = ownServer(t);
    const [crt, key, config] = ['own.crt', 'own.key', 'hutch.conf'].map(
      (name) => `${server.dir}/${name}`,
    );
    const request =
      'req -x509 -newkey ed25519 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...request.split(' '), '-out', crt, '-keyout', key], {
      stdio: 'pipe',
    });
    fs.writeFileSync(
      config,
      `\ufefftools = file\r\ntimezone = Asia/Tokyo\r\n\r\ntls-cert = ${crt}\r\ntls-key = ${key}\r\n`,
    );

    await server.start(['--config', config, '--tools', 'shell']);
    await server.refuses('file_list', {}, 403, /turned off/);
    server.caFile = crt;
    const client = await connect(t, server);
    assert.equal((await client.use('shell_exec', { command: 'date +%Z' })).text, 'JST\n');
  });
});
