// `hutch database move`, and the other commands that work on a state folder.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { sql } from '../../support/database.js';
import { program } from '../../support/postgres.js';
import { imageDir, ownServer } from '../../support/server.js';
import {
  assertNoStart,
  assertRefused,
  runHutch,
  serverOn,
  sharedPostgres,
  wholeTrail,
} from './support.js';

const moveWords = (server, { url }) => [
  'database',
  'move',
  '--state-dir',
  server.dir,
  '--database',
  url,
];
const tablesOf = (database) =>
  database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'");

async function move(server, database) {
  const { status, stdout, stderr } = await runHutch(moveWords(server, database));
  assert.deepEqual([status, stderr], [0, '']);
  server.database = database;
  return stdout;
}

describe('moving to PostgreSQL', () => {
  const postgres = sharedPostgres();

  it('keeps sandboxes, their history, snapshots, keys, secrets and the audit trail', async (t) => {
    const server = await ownServer(t).start();
    const boss = await server.addTenant('acme', { quota: { maxInstances: 5 } });
    const box = await boss.sandbox({
      name: 'box',
      cpus: 0.5,
      ttl: 86400,
      env: { ODD: "é'\\u0000" },
    });
    await boss.ok('PUT', '/v1/secrets/token', {
      value: 'hidden',
      hosts: ['a.example.test'],
      env: 'TOKEN',
    });
    await box.sh('echo one >note');
    const first = await box.tool('snapshot_create', { name: 'first' });
    await box.sh('echo two >note # \u{1F407}');
    const placeholder = await box.sh('echo $TOKEN');
    assert.notEqual(placeholder, '');
    await server.stop();

    // More than one batch, and a last id that is no longer there.
    sql(
      server,
      `INSERT INTO audit (time, tenant_id, operation, outcome, detail)
      SELECT '2999', '', 'filler', 'ok', value FROM generate_series(1, 5001);
      DELETE FROM audit WHERE detail = '5001'`,
    );
    const lastId = Number(sql(server, "SELECT seq FROM sqlite_sequence WHERE name = 'audit'"));
    const tables = sql(
      server,
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'",
    ).split('\n');
    const queries = tables.map(
      (table) =>
        `SELECT ${sql(server, `SELECT group_concat(name) FROM pragma_table_info('${table}')`)} FROM ${table}`,
    );
    const dump = () => queries.map((query) => sql(server, query).split('\n').sort());
    const before = dump();

    assert.match(await move(server, postgres.createDatabase()), /^secrets +1$/m);
    assert.deepEqual(dump(), before);

    await server.start();
    box.url = boss.url = server.url;
    assert.equal(await box.sh('cat note; echo $ODD $TOKEN'), `two\né'\\u0000 ${placeholder}`);
    await box.tool('workspace_undo');
    assert.equal((await box.tool('file_read', { path: 'note' })).content, 'one\n');
    await box.tool('workspace_undo');
    const second = await box.tool('snapshot_create', { name: 'second' });
    const { snapshots } = await box.tool('snapshot_list');
    assert.deepEqual(
      snapshots.map(({ id }) => id),
      [first.id, second.id],
    );
    await box.tool('snapshot_restore', { snapshot: 'first' });
    assert.equal(await box.sh('cat note'), 'one');

    const trail = await wholeTrail(boss, '?operation=shell_exec');
    assert.deepEqual(
      trail.map(({ id }) => id > lastId),
      [true, true, false, false, false],
    );
    assert.equal(trail[3].detail, 'echo two >note # \u{1F407}');

    await server.stop();
    await assertRefused(moveWords(server, postgres.createDatabase()), /in PostgreSQL already/);
    server.database = undefined;
    await assertNoStart(server, /database is in PostgreSQL; name it with --database/);
    await assertNoStart(server, /made later, and does not know it/, [
      '--database',
      postgres.createDatabase().url,
    ]);
    assert.equal(fs.readdirSync(`${server.dir}/sandboxes`).length, 1);
  });

  it('changes nothing when it refuses or fails', async (t) => {
    const server = await ownServer(t).start();
    await server.sh('echo kept >note');
    const database = postgres.createDatabase();
    await assertRefused(moveWords(server, database), /is using .*; stop it first/);
    await server.stop();

    await assertNoStart(server, /`hutch database move`/, ['--database', database.url]);
    await assertRefused(moveWords({ dir: `${server.dir}/db` }, database), /holds no database/);
    await assertRefused(moveWords(server, database).slice(0, -2), /name an empty PostgreSQL/);
    await assertRefused(
      moveWords(server, { url: database.url.replace('hutch@', 'nobody@') }),
      /cannot log in/,
    );

    const used = postgres.createDatabase();
    used.sql('CREATE TABLE theirs ()');
    await assertRefused(moveWords(server, used), /has tables already/);
    assert.equal(tablesOf(used), 'theirs');

    sql(server, "UPDATE audit SET exit_code = 'no number'");
    await assertRefused(moveWords(server, database), /stays on SQLite: the table audit/);
    assert.equal(tablesOf(database), '');

    await server.start();
    assert.equal(await server.sh('cat note'), 'kept');
  });

  it("first brings an older release's database up to date", async (t) => {
    const server = await ownServer(t).start();
    await server.stop();
    for (const name of fs.readdirSync(`${server.dir}/db`)) fs.rmSync(`${server.dir}/db/${name}`);
    const script = fs.readFileSync(new URL('../../../sql/sqlite/001_initial.sql', import.meta.url));
    sql(
      server,
      `PRAGMA user_version = 1; ${script} INSERT INTO tenants VALUES ('tn_0123456789abcdef', 'old', '2020')`,
    );
    fs.chownSync(`${server.dir}/db`, 0, 0);

    await move(server, postgres.createDatabase());
    await server.start();
    assert.equal((await server.ok('GET', '/v1/tenants/old')).createdAt, '2020');
  });

  it('is examined by doctor, and saved by pg_dump in place of a backup', async (t) => {
    const server = await serverOn(t, postgres.createDatabase()).start();
    await server.sh('echo kept >note');
    const { stdout } = await runHutch(['doctor', '--json', '--state-dir', server.dir]);
    const { findings } = JSON.parse(stdout);
    assert.ok(findings.length > 10, stdout);
    assert.deepEqual(
      findings.filter(({ area, result }) => area === 'server' || result === 'BREACH'),
      [],
    );

    const backup = [
      'backup',
      `${server.dir}/backup`,
      '--state-dir',
      server.dir,
      '--image-dir',
      imageDir,
    ];
    await assertRefused(backup, /is in PostgreSQL.*pg_dump/);
    await server.stop();
    await assertRefused(backup, /is in PostgreSQL.*pg_dump/);
    assert.deepEqual(
      fs.readdirSync(server.dir).filter((name) => name.includes('backup')),
      [],
    );

    const copy = serverOn(t, postgres.createDatabase());
    execFileSync('cp', ['-a', `${server.dir}/.`, copy.dir]);
    const input = execFileSync(program('pg_dump'), ['--format=custom', server.database.url]);
    execFileSync(program('pg_restore'), ['--no-owner', '--dbname', copy.database.url], { input });
    await copy.start();
    assert.equal(await copy.sh('cat note'), 'kept');
  });
});
