import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { redis } from './support/database.js';
import { sharedServer } from './support/server.js';
import { until } from './support/wait.js';

describe('jobs', () => {
  const server = sharedServer();
  const start = (command, more) => server.tool('shell_background', { command, ...more });
  const check = (id, more) => server.tool('shell_check', { id, ...more });

  it('runs a job, and finds it by id, by pid and in the list', async () => {
    const { id, pid } = await start('echo one; echo two >&2; exit 4', { id: 'build' });
    const job = await check(id, { wait: 20 });
    assert.deepEqual(
      [job.id, job.status, job.exitCode, job.output, job.nextOffset],
      ['build', 'exited', 4, 'one\ntwo\n', 8],
    );
    assert.equal((await server.tool('shell_check', { pid })).id, 'build');
    assert.equal((await check(id, { offset: 4 })).output, 'two\n');
    assert.deepEqual(
      (await server.tool('shell_check')).jobs.map((each) => each.id),
      ['build'],
    );
  });

  it('says how to list jobs for an unknown id, and keeps a running id from reuse', async () => {
    await server.refuses('shell_check', { id: 'nothing' }, 404, /lists them/);
    await start('sleep 100', { id: 'taken' });
    await server.refuses(
      'shell_background',
      { command: 'true', id: 'taken' },
      409,
      /still running/,
    );
  });

  it('tells Redis of an end that nobody asks about, even one while it was away', async () => {
    const box = await server.sandbox();
    const recorded = (id) => JSON.parse(redis(server, 'HGET', `jobs:${box.id}`, id));

    for (const part of ['relay', 'redis']) {
      const { id, pid } = await box.tool('shell_background', { command: 'sleep 100' });
      assert.equal(recorded(id).status, 'running');
      process.kill(server.pid(part), 'SIGSTOP');
      await box.sh(`kill ${pid}`);
      await server.kill(part);
      await until(() => recorded(id).status === 'killed');
    }
  });

  it('says lost for a job that died with its sandbox', async () => {
    const box = await server.sandbox();
    const { id } = await box.tool('shell_background', { command: 'sleep 100' });
    await server.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    assert.equal((await box.tool('shell_check', { id })).status, 'lost');
    assert.equal((await box.tool('shell_check')).jobs[0].status, 'lost');
  });
});
