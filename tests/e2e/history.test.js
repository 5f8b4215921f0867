import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { counts, entriesOf, entryOf } from '../support/history.js';
import { sharedServer } from '../support/server.js';

describe('recording history', () => {
  const server = sharedServer();

  it('a call that changes the workspace carries a checkpoint [postgres] [rootless] [gvisor] [cluster]', async () => {
    const box = await server.sandbox();
    const first = await box.exec('mkdir src; echo 1 >src/a; ln -s src/a link; exit 3');
    assert.equal(first.exitCode, 3);
    assert.match(first.checkpoint, /^ck_[0-9a-f]{12}$/);
    const second = await box.tool('file_write', { path: 'src/a', content: '2' });
    const third = await box.exec('rm -r src');

    for (const command of ['true', 'echo 1 >/tmp/a', 'touch -h link', 'echo 1 >b; rm b'])
      assert.equal((await box.exec(command)).checkpoint, undefined, command);

    const entries = await entriesOf(box);
    assert.deepEqual(
      entries.slice(0, 3).map(({ id }) => id),
      [third, second, first].map(({ checkpoint }) => checkpoint),
    );
    const big = await box.exec('mkdir m; cd m; seq 500 | xargs touch');
    assert.deepEqual(counts(await entryOf(box, big.checkpoint)), [501, 0, 0]);
  });
});
