// SIGTERM lets the calls in flight finish, and waits for nothing else.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { assertRefusal } from '../support/api.js';
import { connect } from '../support/mcp.js';
import { ownServer } from '../support/server.js';
import { connectSocket, follow } from '../support/streams.js';
import { sleep, times, until } from '../support/wait.js';
import { heldCall, isRunning } from '../support/signals.js';

// So long that a test would time out before it, if it waited.
const patient = ['--drain-seconds', '3600', '--rate-limit', '0'];
const timeout = 90000;
const MIB = 1024 * 1024;

const dial = (url) => net.connect(new URL(url).port, '127.0.0.1').on('error', () => {});

async function refuses(url) {
  const socket = dial(url);
  const failure = await once(socket, 'connect').catch((error) => error);
  socket.destroy();
  return failure.code === 'ECONNREFUSED';
}

async function beginStop(server, signal = 'SIGTERM') {
  const stopped = server.stop(signal);
  stopped.catch(() => {});
  await until(async () => (await refuses(server.url)) && refuses(server.tlsUrl));
  return { stopped };
}

const rawExec = (server) => (command) =>
  server.request('POST', '/v1/tools/shell_exec', { body: { command, timeout: 300 } });

async function trail(server) {
  const { entries } = await server.ok('GET', '/v1/audit?limit=1000');
  return entries;
}

// Resolves once the first bytes are in the sandbox.
async function beginUpload(server, folder, first) {
  const body = new PassThrough();
  const answer = server.request('PUT', `/v1/files/${folder}/file`, { body });
  answer.catch(() => {});
  body.write(first);
  await until(async () => (await server.sh(`ls -A ${folder} 2>/dev/null | wc -l`)) === '1');
  return { body, answer };
}

describe('a server that is told to stop', () => {
  it('finishes calls, uploads and downloads, and records them', { timeout }, async (t) => {
    const server = await ownServer(t, patient).start();
    const bytes = randomBytes(32 * MIB);
    await server.ok('PUT', '/v1/files/large', bytes);

    const upload = await beginUpload(server, 'sent', bytes.subarray(0, MIB));
    const download = await server.open('GET', '/v1/files/large');
    const rest = await heldCall(server);
    const agent = await connect(t, server);
    const mcp = await heldCall(server, (command) => agent.use('shell_exec', { command }));

    const { stopped } = await beginStop(server, 'SIGINT');
    rest.release();
    assert.equal((await rest.answer).stdout, 'released\n');
    mcp.release();
    assert.match((await mcp.answer).text, /^released\n(\[checkpoint \w+\]\n)?$/);
    upload.body.end(bytes.subarray(MIB));
    assert.equal((await upload.answer).status, 200);
    assert.ok(bytes.equals(await buffer(download)));
    await stopped;

    await server.start();
    const entries = await trail(server);
    const outcomes = (test) => entries.filter(test).map((entry) => entry.outcome);
    assert.deepEqual(
      outcomes((entry) => /released/.test(entry.detail)),
      ['ok', 'ok'],
    );
    assert.deepEqual(
      outcomes((entry) => /load$/.test(entry.operation)),
      ['ok', 'ok', 'ok'],
    );
    assert.ok(bytes.equals((await server.request('GET', '/v1/files/sent/file')).bytes));
  });

  it('waits for an answer that nginx has left with the kernel', { timeout }, async (t) => {
    const server = await ownServer(t, patient).start();
    // More than a client takes unasked, and less than a socket holds.
    const bytes = randomBytes(MIB);
    await server.ok('PUT', '/v1/files/small', bytes);
    const download = await server.open('GET', '/v1/files/small');
    const [hutch, nginx] = [server.pid('hutch'), server.pid('nginx')];

    const { stopped } = await beginStop(server);
    await until(() => !isRunning(nginx));
    await sleep(2000);
    assert.ok(isRunning(hutch));
    assert.ok(bytes.equals(await buffer(download)));
    await stopped;
  });

  it(
    'answers or refuses each request of a crowd, and does only those answered',
    { timeout },
    async (t) => {
      const server = await ownServer(t, patient).start();
      await server.sh('mkdir done');
      const answered = [];
      const crowd = times(16, async (client) => {
        for (let turn = 0; turn < 5000; turn++) {
          const name = `${client}-${turn}`;
          const response = await rawExec(server)(`touch done/${name}`).catch((error) => error);
          if (response.status !== 200) return response.code ?? response.json.code;
          answered.push(name);
        }
      });

      await until(() => answered.length > 100);
      await server.stop();
      for (const ending of await crowd)
        assert.match(ending, /^(ECONNREFUSED|ECONNRESET|unavailable)$/);
      await server.start();
      assert.deepEqual((await server.sh('ls done')).split('\n').sort(), answered.sort());
    },
  );

  it('is not held up by streams, tunnels or idle connections', { timeout }, async (t) => {
    const server = await ownServer(t, patient).start();
    const job = await server.tool('shell_background', { command: 'echo begun; sleep 500' });
    const streams = [
      await follow(t, server, '/v1/events'),
      await follow(t, server, `/v1/jobs/${job.id}/stream`),
    ];
    const socket = await connectSocket(t, server, '/term');

    const endless = `require('http').createServer((_, page) => page.write('.')).listen(3000)`;
    await server.tool('shell_background', { command: `node -e "${endless}"` });
    const tunnel = await until(async () => {
      const response = await server.open('GET', '/proxy/3000/');
      return response.on('error', () => {}).resume().statusCode === 200 && response;
    });

    const agent = new http.Agent({ keepAlive: true });
    t.after(() => agent.destroy());
    await buffer((await once(http.get(`${server.url}/healthz`, { agent }), 'response'))[0]);
    const silent = dial(server.url).resume();
    await once(silent, 'connect');

    await server.stop();
    assert.doesNotMatch(server.log, /cut off/);
    await socket.closed;
    await until(() => streams.every((each) => each.ended) && tunnel.destroyed && silent.destroyed);
  });

  it('ends what outlasts --drain-seconds, with an error that says so', { timeout }, async (t) => {
    const server = await ownServer(t, ['--drain-seconds', '1']).start();
    const stalled = await beginUpload(server, 'never', randomBytes(MIB));
    const rest = await heldCall(server, rawExec(server));
    const agent = await connect(t, server);
    const mcp = await heldCall(server, (command) => agent.use('shell_exec', { command }));

    await server.stop();
    assertRefusal(await rest.answer, 503, /is stopping, and waited 1 s for this call/);
    assert.equal((await mcp.answer).isError, true);
    assert.match((await mcp.answer).text, /is stopping, and waited 1 s for this call/);
    assertRefusal(await stalled.answer, 502, /interrupted during the call/);

    await server.start();
    const failed = (await trail(server)).filter((entry) => entry.outcome !== 'ok');
    assert.deepEqual(failed.map((entry) => `${entry.operation} ${entry.outcome}`).sort(), [
      'file_upload cancelled',
      'shell_exec unavailable',
      'shell_exec unavailable',
    ]);
    assert.equal((await server.exec('test -e never/file')).exitCode, 1);
  });

  it('stops at once at a second signal', { timeout }, async (t) => {
    const server = await ownServer(t, patient).start();
    const call = await heldCall(server, rawExec(server));
    const { stopped } = await beginStop(server);

    // One that comes with the first is taken for its echo.
    await until(() => server.log.includes('cut off') || !server.process.kill('SIGINT'));
    await stopped;
    assertRefusal(await call.answer, 502, /interrupted during the call/);
  });

  it('restarts a part that a call in flight still needs', { timeout }, async (t) => {
    const server = await ownServer(t, patient).start();
    const call = await heldCall(server);
    const background = server.pid('background');
    const { stopped } = await beginStop(server);

    server.killed++;
    process.kill(background, 'SIGKILL');
    await until(() => server.pid('background') !== background);
    call.release();
    await stopped;
    await server.start();
    assert.ok((await trail(server)).some((entry) => /released/.test(entry.detail)));
  });
});

describe('a worker that is told to stop', () => {
  it('finishes its calls, and drops none that arrive', { timeout }, async (t) => {
    const server = await ownServer(t, [...patient, '--workers', '1']).start();
    const call = await heldCall(server);
    const first = server.pid('worker-0');
    process.kill(first, 'SIGTERM');
    const queued = server.sh('echo queued');
    call.release();
    assert.equal((await call.answer).stdout, 'released\n');
    assert.equal(await queued, 'queued');
    await until(() => !isRunning(first) && server.pid('worker-0') !== first);

    let going = true;
    const crowd = times(16, async () => {
      while (going) assert.equal(await server.sh('echo served'), 'served');
    });
    for (let round = 0; round < 4; round++) {
      await server.sh('true');
      const pid = server.pid('worker-0');
      process.kill(pid, 'SIGTERM');
      await until(() => server.pid('worker-0') !== pid);
    }
    going = false;
    await crowd;
  });
});
