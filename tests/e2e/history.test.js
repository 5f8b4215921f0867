// What history records. Undo has its own tests.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { after, describe, it } from 'node:test';
import {
  awaitSaved,
  counts,
  entriesOf,
  entryOf,
  firstPaths,
  historyOf,
  storeOf,
  storeSql,
} from '../support/history.js';
import { connect } from '../support/mcp.js';
import { asOwner, asWorkspaces, flagsFor, Projects } from '../support/project.js';
import { ownServer, sharedServer } from '../support/server.js';
import { fork, snap } from '../support/snapshots.js';
import { connectSocket } from '../support/streams.js';
import { times, until } from '../support/wait.js';

const act = (box, verb) => box.ok('POST', `/v1/sandboxes/${box.id}/${verb}`);
const change = (box, settings) => box.ok('PATCH', `/v1/sandboxes/${box.id}`, settings);
const runSql = (file, script) => execFileSync('sqlite3', ['-cmd', '.timeout 60000', file, script]);
const changesBy = async (box, command) =>
  firstPaths(await entryOf(box, (await box.exec(command)).checkpoint));

// A command that waits for `release`, which is no call that could have made the changes after it.
const held = `python3 -c 'import socket; socket.create_server(("127.0.0.1", 8000)).accept()'`;
async function release(box) {
  await until(async () => (await box.ok('GET', '/v1/ports')).ports.some((p) => p.port === 8000));
  await box.request('GET', '/proxy/8000/');
}

const exists = async (box, path) => (await box.request('GET', `/v1/files/${path}`)).status === 200;

describe('recording history', () => {
  const server = sharedServer();

  it('a call that changes the workspace carries a checkpoint [postgres] [rootless] [gvisor] [cluster]', async () => {
    const box = await server.sandbox();
    const made = await box.exec('mkdir src; echo 1 >src/a; ln -s src/a link; exit 3');
    assert.equal(made.exitCode, 3);
    assert.match(made.checkpoint, /^ck_[0-9a-f]{12}$/);
    const written = await box.tool('file_write', { path: 'src/a', content: '2' });
    const uploaded = await box.ok('PUT', '/v1/files/b', 'bytes');
    const removed = await box.exec('rm -r src');

    for (const command of ['true', 'echo 1 >/tmp/a', 'touch b', 'echo 1 >c; rm c'])
      assert.equal((await box.exec(command)).checkpoint, undefined, command);

    const entries = await entriesOf(box);
    const start = entries.at(-1);
    assert.deepEqual(
      entries.map((entry) => [entry.id, entry.previous, entry.operation, firstPaths(entry)]),
      [
        [removed.checkpoint, uploaded.checkpoint, 'shell_exec', ['deleted src/a', 'deleted src']],
        [uploaded.checkpoint, written.checkpoint, 'file_upload', ['added b']],
        [written.checkpoint, made.checkpoint, 'file_write', ['modified src/a']],
        [made.checkpoint, start.id, 'shell_exec', ['added link', 'added src/a', 'added src']],
        [start.id, undefined, undefined, []],
      ],
    );
    const { source, user, detail, requestId } = entries[0];
    assert.deepEqual([source, user, detail], ['call', 'operator', 'rm -r src']);
    assert.equal(start.source, 'start');

    await until(async () =>
      (await server.ok('GET', `/v1/audit?sandbox=${box.id}`)).entries.some(
        (entry) => entry.requestId === requestId && entry.checkpoint === removed.checkpoint,
      ),
    );
  });

  it('a call that fails after a change names its checkpoint', async () => {
    const box = await server.sandbox();
    const body = { path: `made/${'a'.repeat(300)}`, content: '' };
    const { json } = await box.request('POST', '/v1/tools/file_write', { body });
    const [entry] = await entriesOf(box);
    assert.deepEqual(firstPaths(entry), ['added made']);
    assert.match(json.message, new RegExp(`What it changed is checkpoint ${entry.id}`));
  });

  it('a sandbox has a store from its first change until its deletion [postgres] [rootless]', async () => {
    const box = await server.sandbox();
    const files = () => fs.readdirSync(`${server.dir}/history`).filter((n) => n.startsWith(box.id));
    await box.sh('true');
    assert.deepEqual(await entriesOf(box), []);
    await act(box, 'stop');
    assert.deepEqual(files(), []);

    await box.sh('touch a');
    assert.ok(files().includes(`${box.id}.db`));
    await box.ok('DELETE', `/v1/sandboxes/${box.id}`);
    assert.deepEqual(files(), []);
  });

  it('a large change is one entry, with its source first [rootless] [gvisor] [cluster]', async () => {
    const box = await server.sandbox();
    const large = await box.exec('mkdir -p .git z; touch .git/{1..500} z/main.c');
    const next = await box.exec('rm z/main.c');

    const entry = await entryOf(box, large.checkpoint);
    assert.deepEqual(counts(entry), [503, 0, 0]);
    assert.deepEqual(firstPaths(entry).slice(0, 3), ['added z/main.c', 'added z', 'added .git']);
    assert.equal(entry.paths.length, 5);
    assert.deepEqual(counts(await entryOf(box, next.checkpoint)), [0, 0, 1]);
  });

  it('a large change is saved although no call follows', async () => {
    const box = await server.sandbox();
    await box.sh('touch {1..500}');
    await awaitSaved(server, box, 'added = 500');
  });

  it('an uploaded folder is one entry', async (t) => {
    const projects = new Projects();
    t.after(() => projects.remove());
    const files = Array.from({ length: 60 }, (_, index) => [`up/${index}`, `${index}`]);
    const folder = projects.add('a', Object.fromEntries(files));
    const box = await server.sandbox();
    await box.sh('touch notes.txt');
    const removed = await box.exec('rm notes.txt');

    const archive = execFileSync('tar', ['-czC', folder, 'up']);
    const { checkpoint } = await box.ok('PUT', '/v1/archive', archive);
    const entry = await entryOf(box, checkpoint);
    assert.deepEqual([entry.previous, ...counts(entry)], [removed.checkpoint, 61, 0, 0]);
  });

  it('calls at once each get a checkpoint, and no change is lost or counted twice', async () => {
    const box = await server.sandbox();
    const results = await times(20, (index) => box.exec(`touch ${index}`));
    const entries = await entriesOf(box);
    for (const { checkpoint } of results) assert.ok(entries.some(({ id }) => id === checkpoint));
    assert.equal(
      entries.reduce((sum, { added }) => sum + added, 0),
      20,
    );
  });

  it('a look at the history during a call does not split its entry', async () => {
    const box = await server.sandbox();
    const command = `touch a; ${held}; touch b`;
    const running = box.exec(command, { timeout: 120 });
    await until(async () => (await entriesOf(box))[0]?.added === 1);
    await release(box);

    const entry = await entryOf(box, (await running).checkpoint);
    assert.deepEqual([entry.detail, firstPaths(entry)], [command, ['added a', 'added b']]);
  });

  it("a job's change gets an entry, with no call to ask for it [postgres] [rootless] [gvisor]", async () => {
    const box = await server.sandbox();
    await box.sh('touch a');
    const command = `${held}; rm a; sleep 600`;
    await box.tool('shell_background', { id: 'tidy', command });
    await release(box);
    await awaitSaved(server, box, 'deleted = 1');

    const [{ source, job, detail }] = await entriesOf(box);
    assert.deepEqual([source, job, detail], ['job', 'tidy', command]);
  });

  it("a job's entry hides the credentials in its command, and has no forged mark", async () => {
    const box = await server.sandbox();
    await box.sh('touch a');
    const early = `: https://ana:hunter2@git.test/x ⟦cut⟧; ${held}; rm a; sleep 600`;
    // The guest keeps only the start of a command, which here ends within a password.
    const command = `${early}; : https://bo:${'hunter2'.repeat(60)}@git.test`;
    await box.tool('shell_background', { command });
    await release(box);
    await awaitSaved(server, box, 'deleted = 1');

    const [{ source, detail }] = await entriesOf(box);
    assert.equal(source, 'job');
    assert.match(detail, /\*\*\*@git\.test/);
    assert.doesNotMatch(detail, /hunter2|⟦cut⟧/);
  });

  it("a terminal's change is not taken for the next call's", async (t) => {
    const box = await server.sandbox();
    const terminal = await connectSocket(t, box, '/term');
    terminal.type('touch typed; echo $((6 * 7))\n');
    await terminal.shows(/42/);

    assert.deepEqual(await changesBy(box, 'touch called'), ['added called']);
    const [, typed] = await entriesOf(box);
    assert.deepEqual([typed.source, firstPaths(typed)], ['terminal', ['added typed']]);
  });

  for (const [verb, state] of Object.entries({ stop: 'stopped', pause: 'paused' }))
    it(`a ${verb} saves first, and a listing leaves the sandbox ${state} [postgres] [cluster]`, async () => {
      const box = await server.sandbox();
      await box.tool('shell_background', { command: `${held}; touch late; sleep 600` });
      await release(box);
      await until(() => exists(box, 'late'));
      await act(box, verb);

      assert.deepEqual(firstPaths((await entriesOf(box))[0]), ['added late']);
      assert.equal((await box.ok('GET', `/v1/sandboxes/${box.id}`)).state, state);
    });

  it('a fork copies no inherited file until it changes one [rootless]', async () => {
    const original = await server.sandbox();
    await original.sh('mkdir data; head -c 3M /dev/urandom >data/big; echo 1 >a');
    const box = await fork(original);
    assert.deepEqual(await changesBy(box, 'echo 2 >a'), ['modified a']);
    assert.ok((await historyOf(box)).size < 2 ** 20);

    await box.exec('rm -r data');
    assert.deepEqual(firstPaths((await entriesOf(box))[0]), ['deleted data/big', 'deleted data']);
    assert.ok((await historyOf(box)).size > 3 * 2 ** 20);
  });

  for (const state of ['running', 'stopped'])
    it(`the restore of a snapshot into a ${state} fork is an entry [rootless] [gvisor]`, async () => {
      const [original, other] = await times(2, () => server.sandbox());
      await original.sh('echo 1 | tee inherited same differs');
      await other.sh('echo 1 >same; echo 2 >differs; touch new');
      const box = await fork(original);
      await box.sh('touch own');
      if (state === 'stopped') await act(box, 'stop');

      const { checkpoint } = await box.tool('snapshot_restore', { snapshot: await snap(other) });
      const entry = await entryOf(box, checkpoint);
      assert.equal(entry.operation, 'snapshot_restore');
      assert.deepEqual(firstPaths(entry), [
        'modified differs',
        'deleted inherited',
        'added new',
        'deleted own',
      ]);
      assert.deepEqual(await changesBy(box, 'rm same'), ['deleted same']);
    });

  it('equal content and the start of a growing log are stored once', async () => {
    const box = await server.sandbox();
    await box.sh('head -c 3M /dev/urandom >log');
    // A save during `cp` would store the last chunk of a half-made copy.
    for (const copy of [1, 2, 3])
      await box.sh(`cp log /tmp/copy; mv /tmp/copy copy${copy}; echo more >>log`);
    await entriesOf(box);
    assert.ok(storeSql(server, box, 'SELECT sum(length(data)) FROM contents') < 3.1 * 2 ** 20);
  });

  it('a large file that keeps changing says which version is held', async () => {
    const box = await server.sandbox();
    await box.sh('head -c 8M /dev/urandom >big');
    const { notSaved, lastSaved } = await until(async () => {
      const [path] = (await entryOf(box, (await box.exec('echo 1 >>big')).checkpoint)).paths;
      return path.notSaved && path;
    });
    assert.match(notSaved, /kept changing/);
    assert.ok(Date.parse(lastSaved) > 0);
  });

  it('the list has pages, and can be narrowed to paths [cluster]', async () => {
    const box = await server.sandbox();
    const ids = [];
    for (const command of ['mkdir src', 'touch src/a', 'touch src.c', 'echo 1 >src/a'])
      ids.unshift((await box.exec(command)).checkpoint);
    const listed = async (query) => (await entriesOf(box, query)).map(({ id }) => id);

    const page = await historyOf(box, { limit: 2 });
    assert.deepEqual([page.entries.length, page.next, page.enabled], [2, ids[1], true]);
    assert.deepEqual(await listed({ limit: 2, before: page.next }), ids.slice(2));
    assert.equal((await historyOf(box, { limit: 5 })).next, undefined);
    assert.deepEqual(await listed({ paths: '/workspace/src/' }), [ids[0], ids[2], ids[3]]);
    assert.deepEqual(await listed({ paths: './src.c' }), [ids[1]]);
    await box.denies('GET', '/v1/history?before=ck_000000000000', undefined, 404, /no checkpoint/);
  });

  it('a model gets the checkpoint, and the history only if it asks', async (t) => {
    const client = await connect(t, server, undefined, '?sandbox=model');
    const { text } = await client.use('shell_exec', { command: 'touch {a..g}' });
    const [, id] = text.match(/\[checkpoint (ck_\w+)\]/);
    assert.match((await client.use('snapshot_list', {})).text, /no snapshots/);
    assert.match(
      (await client.use('snapshot_list', { history: true })).text,
      new RegExp(
        `^${id} \\S+ shell_exec touch {a..g}\n  A a, A b, A c, A d, A e and 2 more\n.* start\n$`,
      ),
    );
  });

  it('those who may work in a sandbox may read its history, and no others', async () => {
    const [ana, ben] = [await server.addUser('ana'), await server.addUser('ben')];
    const box = await ana.sandbox();
    await box.sh('touch a');
    const path = `/v1/history?sandbox=${box.id}`;
    await ben.denies('GET', path, undefined, 404);
    await server.denies('GET', path, undefined, 403, /sharedWith/);

    await change(box, { sharedWith: ['ben'] });
    await ben.sh('touch b', { sandbox: box.id });
    const users = (await ben.ok('GET', path)).entries.map(({ user }) => user);
    assert.deepEqual(users, ['ben', 'ana', undefined]);
  });

  describe('the setting', () => {
    it("is on unless a person turns it off, which an agent's key cannot", async () => {
      const agent = server.withKey(server.agentKey);
      const complaint = /may not turn "history" off/;
      const own = await agent.sandbox();
      assert.equal((await own.ok('GET', `/v1/sandboxes/${own.id}`)).history, true);
      await agent.refuses('sandbox_create', { history: false }, 403, complaint);
      await agent.denies('PATCH', `/v1/sandboxes/${own.id}`, { history: false }, 403, complaint);
      await agent.denies(
        'POST',
        `/v1/sandboxes/${own.id}/fork`,
        { history: false },
        403,
        complaint,
      );

      const off = await server.sandbox({ history: false });
      assert.equal((await off.exec('touch a')).checkpoint, undefined);
      const { entries, enabled } = await historyOf(off);
      assert.deepEqual([entries, enabled], [[], false]);
    });

    it('turned on later, it starts from the files that are there [gvisor]', async () => {
      const box = await server.sandbox({ history: false });
      await box.sh('echo 1 >old');
      await change(box, { history: true });
      assert.deepEqual(await changesBy(box, 'rm old'), ['deleted old']);
      assert.deepEqual((await entriesOf(box)).map(firstPaths), [['deleted old'], []]);
    });

    for (const between of ['', 'stop'])
      it(`turned off and on, it finds what changed meanwhile${between && ', across stops'}`, async () => {
        const box = await server.sandbox();
        await box.sh('touch a b');
        if (between) await act(box, between);
        await change(box, { history: false });
        await box.sh('rm a');
        if (between) await act(box, between);
        await change(box, { history: true });

        await box.sh('rm b');
        const changes = (await entriesOf(box)).map(firstPaths);
        assert.deepEqual(changes, [['deleted b'], ['deleted a'], ['added a', 'added b'], []]);
      });
  });

  for (const [what, damage] of Object.entries({
    overwritten: (file) => fs.writeFileSync(file, 'no database'.repeat(1000)),
    'without a table': (file) => runSql(file, 'DROP TABLE state'),
  }))
    it(`a store that is ${what} is set aside, and history begins again`, async () => {
      const box = await server.sandbox();
      await box.sh('touch kept');
      await act(box, 'stop');
      runSql(storeOf(server, box), 'PRAGMA wal_checkpoint(TRUNCATE)');
      damage(storeOf(server, box));

      assert.deepEqual(await changesBy(box, 'rm kept'), ['deleted kept']);
      const [, start, ...older] = await entriesOf(box);
      assert.deepEqual(older, []);
      assert.match(start.detail, /damaged/);
      assert.ok(fs.existsSync(`${storeOf(server, box)}.damaged`));
    });
});

describe('the history of a mounted project', () => {
  const projects = new Projects();
  after(() => projects.remove());
  const at = projects.addAll(['shop', 'large']);
  const server = sharedServer(flagsFor('mount', asWorkspaces(at)));

  it("starts before the agent's first change, and names the host's own", async () => {
    const box = await server.sandbox({ mounts: ['shop'] });
    assert.deepEqual(await changesBy(box, 'rm a.txt'), ['deleted a.txt']);

    await act(box, 'stop');
    asOwner(at.shop, 'touch mine');
    await box.sh('true');
    const entries = (await entriesOf(box)).map((entry) => [entry.source, ...firstPaths(entry)]);
    assert.deepEqual(entries, [['host', 'added mine'], ['call', 'deleted a.txt'], ['start']]);
  });

  it("stays within `disk` when the project is larger, and keeps room for the agent's work", async () => {
    asOwner(at.large, 'for n in $(seq 30); do head -c 1M /dev/urandom >$n.bin; done');
    const box = await server.sandbox({ mounts: ['large'], disk: '16m' });
    const { paths } = await entryOf(box, (await box.exec('echo 2 >>a.txt; touch b')).checkpoint);
    assert.ok(paths.every(({ notSaved }) => !notSaved));

    const bytes = 'SELECT page_count * page_size FROM pragma_page_count, pragma_page_size';
    assert.ok(storeSql(server, box, bytes) < 16 * 2 ** 20);
  });
});

it('a restart keeps each history, and removes one whose sandbox has gone [postgres]', async (t) => {
  const server = await ownServer(t).start();
  const box = await server.sandbox();
  const { checkpoint } = await box.exec('touch a');
  await server.stop();
  const orphan = storeOf(server, { id: 'sb_0000000000000001' });
  fs.copyFileSync(storeOf(server, box), orphan);

  box.url = (await server.start()).url;
  assert.ok(!fs.existsSync(orphan));
  const next = await entryOf(box, (await box.exec('rm a')).checkpoint);
  assert.deepEqual([next.previous, firstPaths(next)], [checkpoint, ['deleted a']]);
});

it('a store that a power cut has set back finds what it lost', async (t) => {
  const server = await ownServer(t).start();
  const box = await server.sandbox();
  const [store, older] = [storeOf(server, box), `${server.dir}/older.db`];
  await box.sh('touch a');
  await act(box, 'stop');
  runSql(store, `.backup ${older}`);
  await box.sh('mv a b');
  await act(box, 'stop');
  await server.stop();
  runSql(store, `.restore ${older}`);

  box.url = (await server.start()).url;
  await box.sh('rm b');
  const changes = (await entriesOf(box)).map(firstPaths);
  assert.deepEqual(changes, [['deleted b'], ['deleted a', 'added b'], ['added a'], []]);
});
