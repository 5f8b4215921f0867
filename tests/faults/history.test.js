// A save that is cut short, or that a guest lies in, leaves a sound store and holds up nobody else.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { counts, entriesOf, entryOf, storeSql } from '../support/history.js';
import { floods, frame, message, mockGuest, says, stallsAfter } from '../support/mock-guest.js';
import { sharedServer } from '../support/server.js';
import { until } from '../support/wait.js';

const FILE = 0o100644;
const HEAD = message({ head: { cursor: 'a', author: 'job' } });
const END = frame('D', '');

// As proto/history.h has them.
function version({ mode = FILE, size = 0, stamp = 1 } = {}) {
  const bytes = Buffer.alloc(40);
  bytes.writeUInt32LE(mode, 0);
  bytes.writeBigUInt64LE(BigInt(size), 24);
  bytes.writeBigUInt64LE(BigInt(stamp), 32);
  return bytes;
}

function record(path, now = version(), base = Buffer.alloc(40)) {
  const start = Buffer.alloc(8);
  start.writeUInt32LE(path.length, 4);
  return Buffer.concat([start, now, base, Buffer.from(`${path}\0`)]);
}

const saveOf = (...frames) => Buffer.concat([HEAD, ...frames]);

describe('history under faults', () => {
  const server = sharedServer();

  const assertSound = (box) =>
    assert.equal(
      storeSql(server, box, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
      1,
    );

  for (const part of ['background', 'worker-0'])
    it(`a large change keeps its checkpoint when ${part} is killed in its save`, async () => {
      const box = await server.sandbox();
      const sum = 'cat data/* | sha256sum';
      const made = await box.exec('mkdir data; head -c 100M /dev/urandom | split -b 1M - data/', {
        timeout: 120,
      });
      const listing = entriesOf(box).catch(() => {});
      await until(() => storeSql(server, box, 'SELECT count(*) FROM changes') > 0);
      await server.kill(part);
      await listing;

      assert.deepEqual(counts(await entryOf(box, made.checkpoint)), [101, 0, 0]);
      assertSound(box);
      const expected = await box.sh(sum);
      await box.sh('rm -r data');
      await box.tool('workspace_undo');
      assert.equal(await box.sh(sum), expected);
    });

  // Afterwards the real guest comes back, and the history agrees with the files again.
  function withMock(title, act) {
    it(title, { timeout: 300e3 }, async (t) => {
      const box = await server.sandbox();
      const first = await box.exec('echo 1 >real');
      const guest = await mockGuest(server, box);
      t.after(guest.close);
      const complaintAfter = async (answer) => {
        guest.changeTo({ guest_save: answer });
        return (await box.ok('GET', '/v1/history')).message;
      };
      await act({ box, guest, complaintAfter });

      guest.changeTo({ other: says('') });
      await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);
      await guest.close();
      const removed = await box.exec('rm real');
      assert.deepEqual(counts(await entryOf(box, removed.checkpoint)), [0, 0, 1]);
      assert.deepEqual(counts(await entryOf(box, first.checkpoint)), [1, 0, 0]);
      assert.equal(storeSql(server, box, "SELECT count(*) FROM files WHERE version != x''"), 0);
      assertSound(box);
    });
  }

  withMock('a bad path is refused', async ({ complaintAfter }) => {
    for (const path of ['../a', '/a', 'a//b', 'a/./b', 'a/', 'a\0b', 'a'.repeat(256)])
      assert.match(await complaintAfter(stallsAfter(saveOf(frame('D', record(path))))), /path/);
  });

  withMock('content of another size than it says is not kept', async ({ box, complaintAfter }) => {
    const stated = version({ size: 100 });
    const lie = [frame('D', record('lie', stated)), frame('D', 'short'), END, frame('D', stated)];
    await complaintAfter(stallsAfter(saveOf(...lie, END, message({ result: {} }))));
    assert.deepEqual((await entriesOf(box, { paths: 'lie' }))[0].paths, [
      { path: 'lie', change: 'added', notSaved: 'it could not be read' },
    ]);
  });

  withMock('an endless file is cut off', async ({ complaintAfter }) => {
    const piece = frame('D', Buffer.alloc(2 ** 18));
    const endless = floods(() => piece, saveOf(frame('D', record('endless'))));
    assert.match(await complaintAfter(endless), /a file has no end/);
  });

  withMock('an endless listing is cut off', async ({ complaintAfter }) => {
    const untouched = frame(
      'D',
      Buffer.concat(Array(2000).fill(record('a', version(), version()))),
    );
    assert.match(await complaintAfter(floods(() => untouched, HEAD)), /more than 2000000 files/);
  });

  withMock('a listing of endless long paths is cut off', async ({ complaintAfter }) => {
    const long = record(Array(16).fill('a'.repeat(250)).join('/'), version(), version());
    const untouched = frame('D', Buffer.concat(Array(50).fill(long)));
    assert.match(await complaintAfter(floods(() => untouched, HEAD)), /256 MiB of paths/);
  });

  withMock("a guest that stalls holds up no other sandbox's save", async ({ box, guest }) => {
    guest.changeTo({ guest_save: stallsAfter(HEAD) });
    const stalled = entriesOf(box);
    await until(() => guest.asked.guest_save);

    const other = await server.sandbox();
    const { checkpoint } = await other.exec('touch {1..100}');
    assert.deepEqual(counts(await entryOf(other, checkpoint)), [100, 0, 0]);
    guest.changeTo({ guest_save: says('') });
    await stalled;
  });
});
