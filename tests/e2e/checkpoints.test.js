import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { sharedServer } from '../support/server.js';
import { changes, fork } from '../support/snapshots.js';
import { until, withShortTimeout } from '../support/wait.js';

describe('with `checkpoints` on', () => {
  const server = sharedServer();
  const listed = async (box) => (await box.tool('snapshot_list')).snapshots;

  it('a call that changes nothing needs no supervisor [rootless]', async () => {
    const box = await server.sandbox({ checkpoints: true });
    await box.sh('mkdir -p a/b; echo 1 >a/b/c');
    await box.sh('true');

    // Only the supervisor can freeze a sandbox, or have its layers read.
    process.kill(server.pid('supervisor'), 'SIGSTOP');
    try {
      for (const command of ['true', 'cat a/b/c; ls -R /etc', 'seq 100000']) {
        const { checkpoint, message } = await box.exec(command);
        assert.equal(checkpoint, undefined);
        assert.doesNotMatch(message ?? '', /checkpoint/);
      }
    } finally {
      process.kill(server.pid('supervisor'), 'SIGCONT');
    }
  });

  it('each kind of change is seen, in whichever layer [rootless] [gvisor]', async () => {
    const original = await server.sandbox();
    await original.sh('mkdir -p old/a old/b old/c; echo 1 | tee old/{a,b,c}/file');
    const box = await fork(original, { checkpoints: true });
    const steps = {
      'echo 2 >>old/a/file': ['modified /workspace/old/a/file'],
      'echo 3 >>old/a/file': ['modified /workspace/old/a/file'],
      'chmod 700 old/b': ['modified /workspace/old/b'],
      'rm old/c/file': ['deleted /workspace/old/c/file'],
      'mkdir -p new/er': ['added /workspace/new', 'added /workspace/new/er'],
      'ln -s x new/er/link': ['added /workspace/new/er/link'],
      'ln old/a/file twin; echo 4 >>twin; rm twin': ['modified /workspace/old/a/file'],
      'touch /usr/share/misc/x': ['added /usr/share/misc/x'],
      'chmod 751 /': ['modified /'],
    };
    for (const [command, expected] of Object.entries(steps)) {
      await box.sh('true');
      const { checkpoint } = await box.exec(command);
      assert.ok(checkpoint, command);
      const { previous } = await box.ok('GET', `/v1/snapshots/${checkpoint}`);
      assert.deepEqual(await changes(box, previous, { to: checkpoint }), expected);
    }
  });

  it('the oldest names the state before it, which is gone [postgres]', async () => {
    const box = await server.sandbox({ checkpoints: true, maxCheckpoints: 2 });
    await box.tool('snapshot_create');
    const ids = [];
    for (const name of 'abc') ids.push((await box.exec(`touch ${name}`)).checkpoint);
    const [, oldest, newest] = await listed(box);
    assert.deepEqual([oldest.id, oldest.previous, newest.previous], [ids[1], ids[0], ids[1]]);
    await box.refuses('snapshot_restore', { snapshot: oldest.previous }, 404);
  });

  it('the files of a folder, uploaded one by one, push out no earlier change [postgres]', async () => {
    const box = await server.sandbox({ checkpoints: true, maxCheckpoints: 6 });
    await box.sh('echo mine >notes.txt');
    const { checkpoint } = await box.exec('rm notes.txt');
    for (let file = 0; file < 10; file++) {
      const response = await box.request('PUT', `/v1/files/workspace/f${file}`, { body: 'x' });
      assert.ok(response.status < 300, response.text);
    }

    const kept = await listed(box);
    assert.equal(kept.length, 6);
    const { previous } = kept.find(({ id }) => id === checkpoint);
    await box.tool('snapshot_restore', { snapshot: previous });
    assert.equal(await box.sh('cat notes.txt'), 'mine');
  });

  it('time spent frozen does not count against a timeout', () =>
    withShortTimeout(5, async (timeout) => {
      const box = await server.sandbox();
      const upper = `${server.dir}/sandboxes/${box.id}/upper/workspace`;
      const running = box.exec('touch begun; sleep 0.5; sleep 0.5; echo done', { timeout });
      await until(() => fs.existsSync(`${upper}/begun`));

      await server.ok('POST', `/v1/sandboxes/${box.id}/pause`);
      const overdue = Date.now() + timeout * 1000;
      await until(() => Date.now() > overdue);
      await server.ok('POST', `/v1/sandboxes/${box.id}/resume`);
      assert.equal((await running).stdout, 'done\n');
    }));
});
