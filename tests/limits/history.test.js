import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { describe } from 'node:test';
import { entriesOf, entryOf, historyOf, storeOf, storeSql } from '../support/history.js';
import { sharedServer } from '../support/server.js';
import { eventually } from '../support/wait.js';
import { limit } from './support/table.js';

const MIB = 2 ** 20;
const DAY = 86400;

describe('history', () => {
  const server = sharedServer();

  // The start that follows makes retention run.
  async function editStore(box, statements) {
    await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    const script = `${statements}; UPDATE state SET kept_time = 0`;
    execFileSync('sqlite3', ['-cmd', '.timeout 60000', storeOf(server, box), script]);
    await box.sh('true');
    await eventually(() => assert.ok(storeSql(server, box, 'SELECT kept_time FROM state') > 0));
  }

  const addEntries = (count) =>
    `INSERT INTO entries (id, time, source) SELECT 'ck_' || lower(hex(randomblob(6))),
     unixepoch() * 1000000, 'job' FROM generate_series(1, ${count})`;

  limit('History: A file whose content is saved', async ([size]) => {
    const box = await server.sandbox();
    const { checkpoint } = await box.exec(`truncate -s ${size} a; truncate -s ${size + 1} b`);
    const reasons = (await entryOf(box, checkpoint)).paths.map(({ notSaved }) => notSaved);
    assert.deepEqual(reasons, [undefined, 'it was too large']);
  });

  limit('History: Its size', async () => {
    const box = await server.sandbox({ disk: '32m' });
    const sum = await box.sh('head -c 2M /dev/urandom >notes; sha256sum notes');
    const removed = await box.exec('rm notes');

    // Both kinds of flood: huge changes, and many small ones. No name comes often enough to be busy.
    let last;
    for (let round = 0; round < 30; round++) {
      const huge = `head -c 3M /dev/urandom >flood/${round}`;
      const many = 'head -c 100K /dev/urandom | split -b 1K - flood/';
      last = await box.exec(`rm -rf flood; mkdir flood; ${huge}; ${many}`);
      assert.equal(last.message, undefined);
    }
    assert.ok((await entryOf(box, last.checkpoint)).paths.every(({ notSaved }) => !notSaved));
    await eventually(async () => assert.ok((await historyOf(box)).size <= 32 * MIB));

    await box.ok('PATCH', `/v1/sandboxes/${box.id}`, { disk: '8m' });
    await box.sh('rm -r flood');
    await box.tool('workspace_undo', { checkpoint: removed.checkpoint });
    assert.equal(await box.sh('sha256sum notes'), sum);
  });

  limit('History: Entries', async ([count]) => {
    const box = await server.sandbox();
    const first = await box.exec('touch a');
    const stored = () => storeSql(server, box, 'SELECT count(*) FROM entries');

    await editStore(box, addEntries(count - 2));
    assert.equal(stored(), count);
    await editStore(box, addEntries(1));
    assert.ok(stored() < count);
    assert.equal(storeSql(server, box, 'SELECT sum(merged) FROM entries'), count + 1);
    assert.equal((await entriesOf(box, { paths: 'a' }))[0].id, first.checkpoint);
  });

  limit('History: Age at which entries merge by day; into one', async ([byDay, intoOne]) => {
    const box = await server.sandbox();
    const today = Math.floor(Date.now() / 1000 / DAY) * DAY;
    // The first two are days apart, and the others come in pairs of one day.
    const steps = [
      ['echo 1 | tee a b', intoOne + 5 * DAY],
      ['echo 2 >a; rm b', intoOne + DAY],
      ['echo 3 >a', byDay + DAY],
      ['echo 4 >a; touch c', byDay + DAY],
      ['echo 5 >a', byDay - 2 * DAY],
      ['echo 6 >a', byDay - 2 * DAY],
    ];
    const ids = [];
    for (const [command] of steps) ids.push((await box.exec(command)).checkpoint);
    const ages = steps.map(
      ([, age], index) =>
        `UPDATE entries SET time = ${(today - age + index) * 1e6} WHERE id = '${ids[index]}'`,
    );
    await editStore(box, [...ages, addEntries(100)].join(';'));

    const entries = await entriesOf(box, { paths: 'a' });
    assert.deepEqual(
      entries.map(({ id, merged, added, modified }) => [id, merged, added, modified]),
      [
        [ids[5], undefined, 0, 1],
        [ids[4], undefined, 0, 1],
        [ids[3], 2, 1, 1],
        [ids[1], 2, 1, 0],
      ],
    );
    await box.refuses('snapshot_restore', { snapshot: ids[0] }, 404, /merged into a later one/);
    await box.tool('snapshot_restore', { snapshot: ids[1] });
    assert.equal(await box.sh('cat a; ls'), '2\na');
  });

  limit('History: Entries in a page; `paths`', async ([entries, paths]) => {
    const box = await server.sandbox();
    await box.sh('touch a');
    await editStore(box, addEntries(entries));
    assert.equal((await entriesOf(box, { limit: entries })).length, entries);
    await box.denies('GET', `/v1/history?limit=${entries + 1}`, undefined, 400, /limit/);

    const many = (count) => Array(count).fill('a').join(' ');
    assert.equal((await entriesOf(box, { paths: many(paths) })).length, 1);
    const query = new URLSearchParams({ paths: many(paths + 1) });
    await box.denies('GET', `/v1/history?${query}`, undefined, 400, /at most 100/);
  });
});
