// Every row of docs/limits.md has a test here, a test elsewhere, or a reason for having none.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { it } from 'node:test';
import { figuresOf, readSource, rows } from './support/table.js';

// The figures of these rows are compared with the constants in `source`.
const others = {
  'Requests: Requests in flight for a key; for an address': {
    untested: "a user's share is reached first",
    source: ['key_calls', 'address_calls'].map((zone) => `nginx/nginx.conf limit_conn.${zone}`),
  },
  "Requests: Memory for a node's large bodies and messages; waiting for it": {
    test: ['faults/open-requests', 'of 40 stalled JSON bodies'],
    source: ['proto/shares.c BYTES', 'fcgi/http/body.c ROOM_SECONDS'],
  },
  'Requests: Requests in flight in one worker': {
    untested: "the node's limit is reached first, unless refused requests pile up",
    source: ['fcgi/http/pool.c THREAD_LIMIT'],
  },
  'Requests: Requests waiting during a reload': {
    untested: 'a reload lasts about a second',
  },
  "Requests: A sandbox's silence in a transfer": {
    untested: 'it takes five minutes',
    source: ['core/sandbox/streams.c STALL_SECONDS'],
  },
  'Requests: Silence on a connection to a port': {
    untested: 'it takes a day',
    source: ['nginx/port.conf proxy_read_timeout'],
  },
  'A sandbox: Time to freeze it': {
    untested: 'only a process that is stuck in the kernel resists freezing',
    source: ['root/fs/freezer.c FREEZE_SECONDS'],
  },
  'Commands: Waiting for a turn in a session': {
    untested: 'it takes five minutes',
    source: ['proto/shell_fields.h SESSION_QUEUE_SECONDS'],
  },
  'Events: Events waiting in a sandbox; their rate': {
    untested: "the sockets' buffers hold an unknown number more",
    source: ['guest/events.c QUEUE_LIMIT', 'relay/guest_events.c BYTES_PER_SECOND'],
  },
  'Snapshots: Time for a diff; for its patches': {
    untested: 'how much data takes that long depends on the machine',
    source: ['DIFF_SECONDS', 'PATCH_SECONDS'].map((name) => `root/jailed/snapshot/diff.c ${name}`),
  },
  'History: Paths in one save': {
    test: ['faults/history', 'an endless listing'],
    source: ['RECORD', 'PATH_BYTES'].map((name) => `core/history/pull.h HISTORY_${name}_LIMIT`),
  },
  'History: Time for a save; for one before a stop': {
    untested: 'it takes a quarter of an hour',
    source: ['SAVE_SECONDS', 'STOP_SAVE_SECONDS'].map((name) => `core/history/save.c ${name}`),
  },
  'The server: Spans that await the collector': {
    untested: 'it takes more calls than that between two sendings, seconds apart',
    source: ['fcgi/background/spans.c QUEUE_LIMIT'],
  },
  "Snapshots: A user's exports, imports and diffs at once": {
    test: ['e2e/snapshot-transfer', 'runs eight at once for a user'],
    source: ['core/snapshot/access.c SLOTS_PER_USER'],
  },
  'A backup: Folders within folders': {
    test: ['faults/backup', 'a tree past the depth limit is cut there'],
    source: ['proto/layer.h LAYER_DEPTH_LIMIT'],
  },
  "A backup: A file's extended attributes": {
    test: ['faults/backup', 'a file with more attributes than a tar takes'],
    source: ['lib/pack.h PACK_XATTRS_LIMIT'],
  },
  "Teams: A tenant's `quota`": { test: ['e2e/quotas', 'admits exactly what'] },
  "The bus: The guest's processor time, for all connections": {
    test: ['e2e/bus', 'gives a flood no more than half a core'],
  },
};

// Of a #define or a directive that is a product, such as (4 * KIB) or 1d.
function valueOf(place) {
  const [path, name] = place.split(' ');
  const [, product] = readSource(path).match(new RegExp(`^ *(?:#define )?${name} (.*)`, 'm'));
  const units = { KIB: 2 ** 10, MIB: 2 ** 20, d: 86400 };
  return product
    .match(/\d+|[a-z]+/gi)
    .reduce((value, factor) => value * (units[factor] ?? factor), 1);
}

it('has a test or a reason for each row, and no more', () => {
  const files = fs
    .readdirSync(new URL('.', import.meta.url))
    .filter((name) => name.endsWith('.test.js'));
  const tested = files.flatMap((name) =>
    [...readSource(`tests/limits/${name}`).matchAll(/^ +limit\(\s*(['"])(.*?)\1,/gm)].map(
      (found) => found[2],
    ),
  );
  assert.deepEqual([...tested, ...Object.keys(others)].sort(), [...rows.keys()].sort());
});

it('agrees with the source where no test here reads it', (t) => {
  for (const [row, { untested, test, source = [] }] of Object.entries(others)) {
    assert.deepEqual(figuresOf(row), source.map(valueOf), row);
    if (untested) t.diagnostic(`untested, because ${untested}: ${row}`);
    else assert.ok(readSource(`tests/${test[0]}.test.js`).includes(test[1]), row);
  }
});
