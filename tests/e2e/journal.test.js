// The guest's journal, as a host sees it through proto/history.h.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, describe, it } from 'node:test';
import { awaitFile, inSandbox } from '../support/api.js';
import { JournalHost } from '../support/journal.js';
import { Projects, asOwner, asWorkspaces, flagsFor, restart } from '../support/project.js';
import { onGvisor } from '../support/runtime.js';
import { Server, peakMemory, sanitized, sharedServer } from '../support/server.js';
import { fork } from '../support/snapshots.js';
import { connectSocket } from '../support/streams.js';
import { eventually, times, until } from '../support/wait.js';

const noHistory = { history: false };
const inBackground = { background: true };
const seed = Number(process.env.HUTCH_SEED ?? 1);
const rounds = Number(process.env.HUTCH_ROUNDS ?? 6);

// A command that makes so many random changes among a few names.
const scramble = (seed, count) => `python3 -c "
import os, random, shutil, time
random.seed(${seed})
def path(): return '/'.join(random.choices('abc', k=random.randint(1, 3)))
def write(p, mode): open(p, mode).write(str(random.randrange(10)))
actions = [lambda p: write(p, 'w'), lambda p: write(p, 'a'), os.makedirs, os.makedirs, os.unlink,
    shutil.rmtree, lambda p: os.rename(p, path()), lambda p: os.rename(p, path()),
    lambda p: os.symlink('/nowhere/' + path(), p), lambda p: os.chmod(p, random.choice([0o700, 0o755])),
    lambda p: write(p + '/f', 'w'), lambda p: os.rename(p, 'node_modules')]
for step in range(${count}):
    try: random.choice(actions)(path())
    except OSError: continue
    time.sleep(0.002)
"`;

const authorsOf = (saves) => saves.map(({ head, changes }) => [head.author, ...changes].join(' '));

// Saves as the background worker would, until a change shows. Returns its save.
const saveOf = (host, change) =>
  until(async () => (await host.saveAll()).find((save) => save.changes.includes(change)));

describe('the journal', () => {
  const server = sharedServer();

  async function hostFor(t, settings) {
    const box = await server.sandbox({ ...noHistory, ...settings });
    t.after(() => server.ok('DELETE', `/v1/sandboxes/${box.id}`));
    return new JournalHost(server, box);
  }

  async function forkOf(t, host) {
    const base = await host.truth();
    const copy = await fork(host.box, noHistory);
    t.after(() => server.ok('DELETE', `/v1/sandboxes/${copy.id}`));
    return Object.assign(new JournalHost(server, copy), { base });
  }

  it('says nothing of a call that changes nothing [gvisor] [rootless]', async (t) => {
    const host = await hostFor(t);
    const first = await host.run('ls; touch /tmp/a');
    assert.deepEqual([first.before, first.changes], [[], undefined]);

    const { changes, after } = await host.run('echo hello > a');
    assert.equal(changes.bytes, 6);
    assert.deepEqual(authorsOf(after), ['call +a']);
    assert.deepEqual([after[0].head.operation, after[0].head.requestId], ['shell_exec', 'r1']);
    assert.equal((await host.run('cat a')).changes, undefined);
  });

  it('follows folders that are made, moved and replaced [gvisor] [rootless]', async (t) => {
    const host = await hostFor(t);
    for (const [command, ...expected] of [
      ['mkdir -p a/b; echo 1 > a/b/f', '+a', '+a/b', '+a/b/f'],
      ['echo 2 > a/b/f', '~a/b/f'],
      ['mv a/b c; echo 3 > c/g', '+c', '+c/f', '+c/g', '-a/b', '-a/b/f'],
      ['echo 4 > c/f; chmod 700 a', '~a', '~c/f'],
      ['mv c /tmp/c', '-c', '-c/f', '-c/g'],
      ['echo 5 > /tmp/c/f'],
      ['mv /tmp/c a/c; rm a/c/g', '+a/c', '+a/c/f'],
      ['rm -r a/c; ln -s /etc a/c', '-a/c/f', '~a/c'],
      ['mkfifo a/pipe; python3 -c "import socket as s; s.socket(s.AF_UNIX).bind(\'a/s\')"'],
      ["echo > $'\\xff\\n'; touch .hutch-new-0123456789abcdef; rm .hutch-new-*", '+\xff\n'],
      [
        'cd /; mv workspace old; mkdir workspace; cp -P old/a/c workspace',
        '+c',
        '-a',
        '-a/c',
        '-\xff\n',
      ],
      ['echo > /old/x; echo > y', '+y'],
    ]) {
      assert.deepEqual(await host.changes(command), expected, command);
    }
    await host.assertInStep();
  });

  it('sees the first change, if a job makes it in an empty workspace [gvisor]', async (t) => {
    const host = await hostFor(t);
    await host.run('sleep 0.5; echo 1 > a', { ...inBackground, unsaved: true });
    await saveOf(host, '+a');
  });

  it('saves the start of a log that never stops growing', async (t) => {
    const host = await hostFor(t);
    await host.run('head -c 1M /dev/zero > log');
    await host.run('for i in {1..20000}; do echo $i; sleep 0.001; done >> log', inBackground);
    for (let round = 0; round < 2; round++) {
      await saveOf(host, '~log');
      assert.ok(host.rows.get('log').hash);
    }
  });

  it('sees edits of one size within a tick of the clock [gvisor]', async (t) => {
    const host = await hostFor(t);
    await host.run('echo 0 > a');
    for (let round = 1; round < 10; round++)
      assert.deepEqual(await host.changes(`echo ${round} > a; touch -d @5 a`), ['~a']);
  });

  it('leaves out generated folders, for as long as they are [gvisor] [rootless]', async (t) => {
    const host = await hostFor(t);
    const make = 'mkdir -p node_modules/x env/lib; touch node_modules/x/a env/{lib/a,pyvenv.cfg}';
    assert.deepEqual(await host.changes(make), ['+env', '+node_modules']);
    assert.equal((await host.run('touch node_modules/{b,x/b} env/{b,lib/b}')).changes, undefined);

    const shown = await host.changes('rm env/pyvenv.cfg');
    assert.deepEqual(shown, ['+env/b', '+env/lib', '+env/lib/a', '+env/lib/b', '~env']);
    assert.deepEqual(await host.changes('touch env/{lib/c,pyvenv.cfg,lib/d}'), ['~env']);
    assert.equal((await host.run('touch env/lib/e')).changes, undefined);
    assert.deepEqual(await host.changes('touch pyvenv.cfg'), ['+pyvenv.cfg']);
    await host.run('mv node_modules modules; rm -r env');
    await host.assertInStep();
  });

  it('compares when its queue overflows, in bounded memory', async (t) => {
    const host = await hostFor(t);
    await host.run('mkdir d; echo 1 > d/kept; echo 1 > gone');
    const script = `
import os
for i in range(30000):
    name = 'd/%0200d' % i
    os.close(os.open(name, os.O_CREAT)); os.unlink(name)`;
    const churn = `${inSandbox} python3 -c "${script}"`;
    assert.deepEqual(await host.changes(`${churn}; echo 2 > d/kept`), ['~d/kept']);

    // A stopped guest reads no events.
    const guest = server.guestPid(host.box.id);
    const stopped = "until grep -q '^State:.T' /proc/1/status; do sleep 0.02; done";
    await host.run(`${stopped}; ${churn}; rm gone; mkdir new; touch /tmp/done`, inBackground);
    process.kill(guest, 'SIGSTOP');
    try {
      const done = `${server.dir}/sandboxes/${host.box.id}/upper/tmp/done`;
      await until(() => fs.existsSync(done), 240);
    } finally {
      process.kill(guest, 'SIGCONT');
    }
    assert.deepEqual((await saveOf(host, '-gone')).changes, ['+new', '-gone']);
    assert.deepEqual(await host.changes('touch new/a'), ['+new/a']);
    if (!sanitized) assert.ok(peakMemory(guest) < 32 * 2 ** 20);
  });

  it('compares what it has no watches for, and passes over what lies too deep', async (t) => {
    const host = await hostFor(t);
    const deep = Array(15).fill('d'.repeat(240)).join('/');
    await host.run(`mkdir -p ${deep} && cd ${deep} && seq 4800 | xargs mkdir`);
    const edits = await host.changes(`cd ${deep}; for i in $(seq 4800); do echo > $i/f; done`);
    assert.equal(edits.length, 4800);
    assert.deepEqual(await host.changes('true'), []);

    const long = 'e'.repeat(250);
    const { after } = await host.run(`cd ${deep}; rm -r *; mkdir -p ${long}/${long}/${long}`);
    assert.equal(host.rows.get(`${deep}/${long}`).state, 'unreadable');
    assert.ok(after[0].records.every(({ path }) => !path.includes(`${long}/`)));
    assert.equal((await host.run('true')).changes, undefined);
  });

  it('finds writes through another name of a file [rootless]', async (t) => {
    const host = await hostFor(t);
    await host.run('mkdir d; echo 1 > d/a; echo 1 > /tmp/out');
    assert.deepEqual(await host.changes('ln d/a b; echo 2 >> b'), ['+b', '~d/a']);
    assert.deepEqual(await host.changes('mkdir n; ln b n; echo 3 >> n/b'), [
      '+n',
      '+n/b',
      '~b',
      '~d/a',
    ]);
    await host.run('ln /tmp/out in');
    assert.deepEqual(await host.changes('echo 2 >> /tmp/out'), ['~in']);
  });

  it('has a file with many names saved once, and under each name', async (t) => {
    const { box } = await hostFor(t, { history: true });
    const sums = 'md5sum f 1 200 | cut -c-32 | uniq';
    const sum = await box.sh(`head -c 8M /dev/urandom > f; seq 200 | xargs -n1 ln f; ${sums}`);
    await box.sh('rm *');
    await box.tool('workspace_undo', { paths: ['f', '1', '200'] });
    assert.equal(await box.sh(sums), sum);
  });

  it('finds writes through mmap [gvisor] [rootless]', async (t) => {
    const host = await hostFor(t);
    const map = "import mmap, os, time; m = mmap.mmap(os.open('db', os.O_RDWR), 0)";
    // A file that was saved within a clock tick of its last change would be read again anyway.
    await host.run('echo 0000 > db; sleep 0.1');
    assert.deepEqual(await host.changes(`python3 -c "${map}; m[0] = 49"`), ['~db']);

    const script = `${map}
for step in '23':
    while not os.path.exists('/tmp/' + step): time.sleep(0.02)
    m[0] = ord(step); open('/tmp/did' + step, 'w')
time.sleep(600)`;
    await host.run(`python3 -c "${script}"`, inBackground);
    await host.run(`touch /tmp/2; ${awaitFile('/tmp/did2')}`);
    await host.saveAll({ thorough: true });
    await host.assertInStep();

    await host.run(`touch /tmp/3; ${awaitFile('/tmp/did3')}`);
    await eventually(() => host.saveAll().then(() => host.assertInStep()));
  });

  it('never takes what it cannot read for deleted [rootless]', async (t) => {
    const host = await hostFor(t, { dropCapabilities: true });
    await host.run('mkdir d; echo 1 > d/a; echo 1 > b');
    assert.deepEqual(await host.changes('echo 2 > d/a; chmod 0 d b'), ['~b', '~d']);
    assert.deepEqual(
      [host.rows.get('b').state, host.rows.get('d').state],
      ['unreadable', 'unreadable'],
    );
    assert.deepEqual(await host.changes('chmod 700 d b'), ['~b', '~d', '~d/a']);
    await host.assertInStep();
  });

  it('forgets nothing until the host commits, and serves one saver at a time', async (t) => {
    const host = await hostFor(t);
    await host.run('mkdir d; echo 1 > d/a', { unsaved: true });
    await host.save({ dies: true });
    const { before } = await host.run('true');
    assert.deepEqual(authorsOf(before), ['call +d +d/a']);

    // The second saver's cursor is out of date by its turn, as if the store had been replaced.
    await host.run('echo 2 > d/a', { unsaved: true });
    const heads = (await times(2, () => host.save())).map(({ head }) => head.whole ?? false);
    assert.deepEqual(heads.sort(), [false, true]);
    await host.assertInStep();
  });

  it('compares after a restart, unless the stop was clean [gvisor] [rootless]', async (t) => {
    const host = await hostFor(t);
    await host.run('mkdir d; echo 1 > d/a');
    await host.saveAll({ final: true });
    assert.equal(host.cursor, 'clean');
    await restart(host.box);
    const clean = await host.run('echo 2 > d/a');
    assert.deepEqual(
      clean.before.map(({ records }) => records),
      [[]],
    );
    assert.deepEqual(authorsOf(clean.after), ['call ~d/a']);

    await host.run(
      'trap "echo 3 > d/a; exit" TERM HUP; touch /tmp/up; sleep 600 & wait',
      inBackground,
    );
    await host.run(awaitFile('/tmp/up'));
    await host.saveAll({ final: true });
    await restart(host.box);
    assert.equal((await host.run('true')).before[0].head.whole, true);
    await host.assertInStep();
  });

  it('reads what a fork has inherited from its base [rootless]', async (t) => {
    const origin = await hostFor(t);
    await origin.run('mkdir -p {a,b,c}/s; for d in a b c; do echo $d > $d/s/f; done; echo 1 > top');
    const host = await forkOf(t, origin);
    const first = await host.run('cat top');
    assert.deepEqual([first.before, first.changes], [[], undefined]);

    assert.deepEqual(await host.changes('echo 2 > top'), ['~top']);
    assert.deepEqual(await host.changes('rm -r c'), ['-c', '-c/s', '-c/s/f']);
    assert.deepEqual(await host.changes('mv a t; mv b a; mv t b'), ['~a/s/f', '~b/s/f']);
    await host.assertInStep();

    const hasty = await forkOf(t, origin);
    assert.deepEqual(await hasty.changes('mv a t; mv b a; mv t b'), ['~a/s/f', '~b/s/f']);
    assert.deepEqual(await hasty.changes('echo 2 > c/s/f'), ['~c/s/f']);
  });

  it('puts off a large file that keeps changing, and saves it if it is deleted', async (t) => {
    const host = await hostFor(t);
    await host.run('truncate -s 5M big');
    await until(async () => {
      await host.run('echo more >> big');
      return host.rows.get('big').state === 'busy';
    });

    // Its wait may end at any moment, and then it is saved in the ordinary way.
    const last = (await host.truth()).big;
    const { before, after } = await host.run('rm big');
    const saved = [...before, ...after].flatMap(({ records }) => records);
    assert.ok(saved.some(({ now }) => last.endsWith(now?.hash)));
    await host.assertInStep();
  });

  it('names the job or terminal that made a change [gvisor] [rootless]', async (t) => {
    const host = await hostFor(t);
    await host.run('touch a b; mkfifo /tmp/go');
    await host.run('exec sleep 600', { ...inBackground, id: 'server' });
    await host.run('read < /tmp/go; rm a', { ...inBackground, id: 'cleaner' });

    // No call may be running when the change is made, so the job is released from a terminal.
    const terminal = await connectSocket(t, host.box, '/term?id=mine');
    await terminal.shows(/# /);
    terminal.type('rm b; echo $((6 * 7))\r');
    await terminal.shows(/42/);
    const { head } = await saveOf(host, '-b');
    assert.deepEqual([head.author, head.id], ['terminal', 'mine']);

    terminal.type(
      'setsid sh -c "while kill -0 $$; do sleep 0.1; done; sleep 1; echo > /tmp/go" &> /dev/null & exit\r',
    );
    await until(async () => (await host.box.tool('shell_check', { id: 'cleaner' })).exitCode === 0);
    const job = (await saveOf(host, '-a')).head;
    assert.deepEqual([job.author, job.id, job.detail], ['job', 'cleaner', 'read < /tmp/go; rm a']);
  });

  it('keeps in step with random writers that run during its saves [gvisor] [rootless]', async (t) => {
    const origin = await hostFor(t);
    await origin.run(scramble(seed, 150));
    const host = onGvisor ? origin : await forkOf(t, origin);

    for (let round = 1; round <= rounds; round++) {
      const writers = [0, 1].map((writer) => scramble(seed + 2 * round + writer, 150));
      let running = true;
      const call = host.ask(`${writers.join(' & ')}; wait`, 3).finally(() => (running = false));
      while (running) await host.save({ dies: round % 3 === 0 });
      await call;
      await host.saveAll();
      await host.assertInStep(`HUTCH_SEED=${seed}, round ${round}`);
    }
  });
});

describe("the journal of a host's folder", () => {
  const projects = new Projects();
  const server = new Server();
  const at = projects.addAll(['live', 'stopped']);
  const inner = projects.add('inner', { 'i.txt': 'i\n' });

  before(() => {
    const mounts = {
      ...asWorkspaces(at),
      rw: `${inner}:/workspace/rw`,
      ro: `${inner}:/workspace/ro:ro`,
    };
    return server.start(flagsFor('mount', mounts));
  });
  after(() => server.remove().finally(() => projects.remove()));

  async function hostWith(...mounts) {
    const host = new JournalHost(server, await server.sandbox({ ...noHistory, mounts }));
    assert.equal((await host.run('true')).before[0].head.whole, true);
    return host;
  }

  it("tells the person's edits from the sandbox's, even during a call", async () => {
    const host = await hostWith('live');
    await host.run('exec sleep 600', inBackground);
    asOwner(at.live, 'mkdir docs; echo 1 > docs/mine');
    assert.deepEqual(authorsOf(await host.saveAll()), ['host +docs +docs/mine']);

    const call = host.run(`echo 1 > docs/its; cp -a docs/its copy; ${awaitFile('docs/go')}`);
    await until(() => fs.existsSync(`${at.live}/copy`));
    asOwner(at.live, 'echo 2 > docs/mine; mv a.txt docs/go');
    const { after } = await call;
    assert.deepEqual(authorsOf(after), ['host +docs/go -a.txt ~docs/mine', 'call +copy +docs/its']);
    assert.deepEqual(after[1].uncertain, []);

    await host.run('echo 3 > docs/mine; echo 3 > copy', { unsaved: true });
    asOwner(at.live, 'echo 4 > docs/mine');
    const [both] = await host.saveAll();
    assert.deepEqual([both.head.author, both.uncertain], ['call', ['docs/mine']]);

    assert.deepEqual(await host.changes('rm -r docs'), [
      '-docs',
      '-docs/go',
      '-docs/its',
      '-docs/mine',
    ]);
    await host.assertInStep();
  });

  it('gives the person what changed while the sandbox was stopped', async () => {
    const host = await hostWith('stopped');
    await host.saveAll({ final: true });
    await restart(host.box);
    asOwner(at.stopped, 'echo 2 > a.txt');
    assert.deepEqual(authorsOf((await host.run('true')).before), ['host ~a.txt']);
  });

  it('covers a writable mount in the workspace, and leaves out a read-only one', async () => {
    const host = await hostWith('rw');
    asOwner(inner, 'echo 2 > i.txt');
    const { before, after } = await host.run('echo 1 > own; echo 1 > rw/new');
    assert.deepEqual(authorsOf([...before, ...after]), ['host ~rw/i.txt', 'call +own +rw/new']);

    const reader = new JournalHost(server, await server.sandbox({ ...noHistory, mounts: ['ro'] }));
    await reader.run('touch own');
    asOwner(inner, 'echo 3 > i.txt');
    assert.deepEqual(await reader.saveAll(), []);
    assert.deepEqual([...reader.rows.keys()], ['own']);
  });
});
