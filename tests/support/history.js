// Reading a sandbox's history.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { eventually } from './wait.js';

export const historyOf = (box, query = {}) =>
  box.ok('GET', `/v1/history?${new URLSearchParams(query)}`);

export const entriesOf = async (box, query) => (await historyOf(box, query)).entries;

export const entryOf = async (box, id) =>
  (await entriesOf(box, { limit: 200 })).find((entry) => entry.id === id);

// Such as ["added a.txt"].
export const firstPaths = (entry) => entry.paths.map(({ change, path }) => `${change} ${path}`);

export const counts = ({ added, modified, deleted }) => [added, modified, deleted];

// The name has a hash too, if the sandbox has mounts.
export function storeOf(server, box) {
  const folder = `${server.dir}/history`;
  const isOwn = (name) => name.startsWith(box.id) && name.endsWith('.db');
  return `${folder}/${fs.readdirSync(folder).find(isOwn) ?? `${box.id}.db`}`;
}

// A number from the store itself, since a listing would save first.
export function storeSql(server, box, query) {
  assert.ok(fs.existsSync(`${storeOf(server, box)}-shm`), 'the store is not made yet');
  const flags = ['-readonly', '-cmd', '.timeout 60000', storeOf(server, box), query];
  return Number(execFileSync('sqlite3', flags, { stdio: 'pipe' }));
}

export const awaitSaved = (server, box, condition) =>
  eventually(() =>
    assert.equal(storeSql(server, box, `SELECT count(*) FROM entries WHERE ${condition}`), 1),
  );
