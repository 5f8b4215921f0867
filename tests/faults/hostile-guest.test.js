// A guest that its sandbox has taken over sends garbage, floods or stalls. Only that sandbox suffers.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { after, before, describe, it } from 'node:test';
import { assertRefusal } from '../support/api.js';
import { redis } from '../support/database.js';
import { connect, stateless } from '../support/mcp.js';
import { seeded } from '../support/snapshot-model.js';
import { sanitized, sharedServer } from '../support/server.js';
import { connectSocket, follow } from '../support/streams.js';
import { sleep, times, until } from '../support/wait.js';
import { byPart, cpuSecondsOf, descriptorsOf, memoryOf } from '../support/processes.js';
import {
  floods,
  frame,
  header,
  message,
  neverAccepting,
  repeated,
  says,
  stallsAfter,
  mockGuest,
  trickles,
} from '../support/mock-guest.js';

const MIB = 1024 * 1024;
const random = seeded(8);
const noise = (size) => Buffer.from(Array.from({ length: size }, () => random.below(256)));

const GARBAGE = {
  nothing: '',
  'an unknown kind': frame('X', '{}'),
  'a huge message': header('M', 2 ** 32 - 1),
  'huge data': header('D', 2 ** 31),
  'a message cut short': message({ result: {} }).subarray(0, 9),
  'data for a message': frame('D', 'bytes'),
  'text for a message': frame('T', '{"result":{}}'),
  'no JSON': frame('M', noise(200)),
  'no object': message([1]),
  'deep JSON': frame('M', '{"result":'.repeat(100000)),
  'wide JSON': message({ result: { networkDenied: Array(300000).fill(0) } }),
  'an empty message': message({}),
  'a result that is no object': message({ result: 1 }),
  'an ill-typed result': message({ result: { exitCode: 'none', size: [], ticket: 1 } }),
  'raw text for no member': frame('M', '{"result":{}}\0text'),
  'raw text that is no UTF-8': frame(
    'M',
    Buffer.from('{"result":{},"raw":"stdout"}\0\xff', 'latin1'),
  ),
  'an undeclared field': message({ result: { isAdmin: true } }),
  'an error that is no object': message({ error: 'no' }),
  'an error with no code': message({ error: { code: -1, message: 7 } }),
  'an error that would sign the caller out': message({ error: { code: 129 } }),
  ...Object.fromEntries([1, 5, 6, 4000].map((size) => [`${size} random bytes`, noise(size)])),
};

const TICKET = says(message({ result: { ticket: 'a'.repeat(32) } }));
const ACCEPTED = message({ accepted: true });
const HEAD = message({ head: { name: 'a' } });
const HALF_A_FRAME = message({ result: { stdout: 'a'.repeat(1000) } }).subarray(0, 500);
const UPGRADE = {
  upgrade: 'websocket',
  connection: 'upgrade',
  'sec-websocket-key': 'a'.repeat(24),
};

const CALLS = {
  command: ['POST', '/v1/shell/exec', { body: { command: 'true' } }],
  jobs: ['GET', '/v1/jobs'],
  'job stream': ['GET', '/v1/jobs/a/stream'],
  upload: ['PUT', '/v1/files/a', { body: 'bytes' }],
  download: ['GET', '/v1/files/a'],
  terminal: ['GET', '/term', { headers: UPGRADE }],
};

const site = http.createServer((request, response) => response.end('outside'));
await once(site.listen(0, '127.0.0.1').unref(), 'listening');
const siteHost = `127.0.0.1:${site.address().port}`;

describe('a hostile guest', () => {
  const server = sharedServer(['--rate-limit', '0', '--allow', siteHost]);
  const neighbour = {};
  const cleanups = [];
  let memoryAtFirst;

  const workers = () => server.parts().filter((part) => part.startsWith('worker'));

  // Each call under way holds a shared lock on its sandbox, by a descriptor of its own.
  function callsUnderWay() {
    const targets = workers().flatMap((part) => {
      const folder = `/proc/${server.pid(part)}/fd`;
      return fs.readdirSync(folder).map((fd) => {
        try {
          return fs.readlinkSync(`${folder}/${fd}`);
        } catch {
          return 'closed meanwhile';
        }
      });
    });
    return targets.filter((target) => target.endsWith('/calls.lock')).length;
  }

  // The neighbour has the same owner, and so shares the most: its stream of events too.
  before(async () => {
    const suite = { after: (cleanup) => cleanups.push(cleanup) };
    neighbour.box = await server.sandbox();
    neighbour.terminal = await connectSocket(suite, neighbour.box, '/term');
    neighbour.visits = 0;
    await neighbourIsWell(suite);
    memoryAtFirst = byPart(server, memoryOf);
  });
  after(() => cleanups.forEach((cleanup) => cleanup()));

  async function neighbourIsWell(t) {
    const { box, terminal } = neighbour;
    const name = `visit-${++neighbour.visits}`;
    const stream = await follow(t, box, '/v1/events');

    await box.ok('PUT', `/v1/files/${name}`, name);
    await stream.sees({ type: 'file', path: `/workspace/${name}` });
    stream.close();
    assert.equal((await box.request('GET', `/v1/files/${name}`)).text, name);
    assert.equal(await box.sh(`curl -sS --noproxy '' http://${siteHost}/`), 'outside');
    terminal.type(`echo ${name}-$((6 * 7))\n`);
    await terminal.shows(new RegExp(`${name}-42`));
  }

  // A sanitizer holds on to freed memory.
  function assertMemoryBounded() {
    for (const [part, bytes] of Object.entries(sanitized ? {} : byPart(server, memoryOf)))
      assert.ok(bytes < memoryAtFirst[part] + 48 * MIB, `${part} has ${bytes >> 20} MiB`);
  }

  // A part that spins takes a core, or its share of one; one that waits takes next to nothing.
  async function assertNothingSpins() {
    let busy;
    await until(async () => {
      const earlier = byPart(server, cpuSecondsOf);
      await sleep(1000);
      const later = Object.entries(byPart(server, cpuSecondsOf));
      busy = later.filter(([part, seconds]) => seconds - earlier[part] > 0.08);
      return busy.length === 0;
    }, 8).catch(() => assert.fail(`these stay busy: ${busy.map(([part]) => part)}`));
  }

  // Afterwards the neighbour is well, the sandbox can be stopped and deleted, and all is let go.
  function scenario(title, act, makeGuest = mockGuest) {
    it(title, { timeout: 120000 }, async (t) => {
      const held = descriptorsOf(server.pid('relay'));
      const box = await server.sandbox();
      const guest = await makeGuest(server, box);
      t.after(guest.close);

      await act(t, box, guest);
      await neighbourIsWell(t);
      assertMemoryBounded();

      assert.equal((await server.ok('POST', `/v1/sandboxes/${box.id}/stop`)).state, 'stopped');
      await guest.close();
      assert.equal(await box.sh('echo real'), 'real');
      await server.ok('DELETE', `/v1/sandboxes/${box.id}`);
      await until(() => callsUnderWay() === 0 && descriptorsOf(server.pid('relay')) <= held);
    });
  }

  function assertBlamed(response, what, status = 502) {
    assert.equal(response.status, status, `${what}: ${response.text}`);
    assertRefusal(response, status, /sandbox/);
    assert.equal(response.json.code, 'sandbox_failed', what);
  }

  // Starts calls that never end, and gives the means to hang up on them.
  function beginCalls(t, box, calls) {
    const hangUp = new AbortController();
    for (const [method, path, options] of calls)
      box.open(method, path, { ...options, signal: hangUp.signal }).then(
        (response) => response.on('error', () => {}).resume(),
        () => {},
      );
    t.after(() => hangUp.abort());
    return () => hangUp.abort();
  }

  describe('that sends garbage', () => {
    scenario('fails each kind of call, and is named as the cause', async (t, box, guest) => {
      const model = await connect(t, { ...server, agentKey: server.key }, stateless);

      for (const [what, bytes] of Object.entries(GARBAGE)) {
        guest.changeTo({ other: says(bytes) });
        for (const [name, call] of Object.entries(CALLS))
          assertBlamed(await box.request(...call), `${what} in a ${name}`);
        assertBlamed(await box.request('GET', '/proxy/8000/'), `${what} for a port`, 503);

        const answer = await model.use('shell_exec', { command: 'true', sandbox: box.id });
        assert.ok(answer.isError, what);
        assert.match(answer.text, /the sandbox (sent a bad answer|stopped during the call)/, what);
      }
    });

    scenario(
      'cannot shape the head of a download, or end one as if whole',
      async (t, box, guest) => {
        const heads = [
          'a',
          {},
          { name: 'a'.repeat(2000) },
          { name: 'a', length: '1' },
          { name: 'a', length: -1 },
          { name: 'a', start: -1, length: 1, total: 1 },
          { name: 'a', start: 5, length: 1, total: 1 },
          { name: 'a', total: 1 },
          { name: 'a', version: '"\r\nSet-Cookie: a=b' },
          { name: 'a', mode: '1\r\nX-Accel-Redirect: /healthz' },
        ];
        for (const head of heads) {
          guest.changeTo({ other: says(message({ head })) });
          assertBlamed(await box.request(...CALLS.download), JSON.stringify(head));
        }

        const start = Buffer.concat([message({ head: { name: 'a\r\nB: c' } }), frame('D', 'a')]);
        guest.changeTo({ other: says(Buffer.concat([start, message({ result: {} })])) });
        assert.equal((await box.request(...CALLS.download)).headers.b, undefined);

        for (const [what, bytes] of Object.entries(GARBAGE)) {
          guest.changeTo({ other: says(Buffer.concat([start, Buffer.from(bytes)])) });
          await assert.rejects(box.request(...CALLS.download), { code: 'ECONNRESET' }, what);
        }
      },
    );

    scenario(
      'gets nowhere with bad tickets, or garbage behind good ones',
      async (t, box, guest) => {
        for (const ticket of [
          '',
          `../${neighbour.box.id}/a`,
          'a\r\nB: c',
          'no-hex',
          'a'.repeat(65),
        ]) {
          guest.changeTo({ other: says(message({ result: { ticket } })) });
          assertBlamed(await box.request(...CALLS.terminal), ticket);
          const { status, json } = await box.request('GET', '/proxy/8000/');
          assert.deepEqual([status >= 502, json.code], [true, 'sandbox_failed'], ticket);
        }

        for (const [what, bytes] of Object.entries(GARBAGE)) {
          guest.changeTo({ other: TICKET, guest_attach: says(bytes) });
          assertBlamed(await box.request(...CALLS.terminal), what);
          assertBlamed(await box.request('GET', '/proxy/8000/'), what);

          const accepting = says(Buffer.concat([ACCEPTED, Buffer.from(bytes)]));
          guest.changeTo({ other: TICKET, guest_attach: accepting });
          const terminal = await connectSocket(t, box, '/term');
          assert.ok([1000, 1001, 1011].includes(await terminal.closed), what);
        }
      },
    );

    scenario(
      'has its bad events dropped, and is not dialled without pause',
      async (t, box, guest) => {
        guest.changeTo({ other: says(noise(100)) });
        const stream = await follow(t, server, '/v1/events');
        const job = { id: 'a', status: 'running', startedAt: 'now' };
        const events = [
          { type: 'sandbox', state: 'deleted' },
          { type: 'file', sandbox: neighbour.box.id },
          { type: 'file\ndata: {}' },
          { type: 'file', path: 'a'.repeat(20000) },
          { type: 'job', job: { ...job, id: '*' } },
          { type: 'job', job: { ...job, startedAt: 1 } },
        ];
        const left = [...events.map((event) => message({ event })), ...Object.values(GARBAGE)];
        const last = message({ event: { type: 'port', port: 1 } });
        guest.changeTo({
          guest_events: (socket) => (left.length ? says(left.pop()) : stallsAfter(last))(socket),
          guest_egress: says(''),
          other: says(noise(100)),
        });

        await until(() => left.length === 0, 60);
        await stream.sees({ sandbox: box.id, port: 1 });
        assert.equal(stream.events.length, 1, JSON.stringify(stream.events));
        assert.equal(redis(server, 'EXISTS', `jobs:${box.id}`), '0');
        await assertNothingSpins();
      },
    );
  });

  describe('that floods', () => {
    const streamBytes = () =>
      Number(redis(server, 'MEMORY', 'USAGE', redis(server, 'KEYS', 'events:*'), 'SAMPLES', '0'));

    scenario('cannot fill Redis with events or jobs', async (t, box, guest) => {
      let count = 0;
      const job = () => ({ id: `j${++count}`, status: 'running', startedAt: String(1e9 + count) });
      guest.changeTo({
        guest_events: floods(() => message({ event: { type: 'job', job: job() } })),
      });
      await until(() => count > 6000, 60);
      await neighbourIsWell(t);
      assert.ok(Number(redis(server, 'HLEN', `jobs:${box.id}`)) <= 500);

      // Each is as large as an event may be, and together they are more than the stream may hold.
      const large = message({ event: { type: 'file', path: '\u0001'.repeat(10000) } });
      count = 0;
      guest.changeTo({ guest_events: floods(() => ++count && large) });
      await until(() => count * large.length > 8 * MIB, 60);
      assert.ok(streamBytes() < 6 * MIB, `the stream has ${streamBytes()} bytes`);
    });

    scenario('gets only its share of the proxy', async (t, box, guest) => {
      const held = descriptorsOf(server.pid('relay'));
      guest.changeTo({ guest_egress: stallsAfter(`+GET / HTTP/1.1\r\nA: ${'a'.repeat(60000)}`) });
      await until(() => guest.asked.guest_egress === 256);
      await neighbourIsWell(t);
      assert.equal(guest.asked.guest_egress, 256);
      assert.ok(descriptorsOf(server.pid('relay')) < held + 270);
      assertMemoryBounded();

      const requests = [
        () => noise(300),
        () => 'CONNECT denied.invalid:443 HTTP/1.1\r\n\r\n',
        () => `POST http://${siteHost}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n`,
      ];
      guest.changeTo({
        guest_egress: (socket) => says(`+${random.pick(requests)()}`)(socket),
        guest_denied: says(noise(100)),
      });
      await until(() => guest.asked.guest_egress > 600);
    });

    scenario('is read no faster than its client reads', async (t, box, guest) => {
      const data = repeated(frame('D', Buffer.alloc(60000)));
      const page = Buffer.concat([ACCEPTED, Buffer.from('HTTP/1.1 200 OK\r\n\r\n')]);

      guest.changeTo({ other: floods(data, HEAD) });
      const download = await box.open(...CALLS.download);
      guest.answers = { other: TICKET, guest_attach: floods(data, page) };
      const port = await box.open('GET', '/proxy/8000/');
      guest.answers = { other: TICKET, guest_attach: floods(data, ACCEPTED) };
      const terminal = await connectSocket(t, box, '/term');
      terminal.pause();

      await assertNothingSpins();
      await neighbourIsWell(t);
      assertMemoryBounded();
      [download, port].forEach((response) => response.destroy());
      terminal.terminate();
      await until(() => callsUnderWay() === 0);
    });

    scenario('cannot keep a worker busy with frames that say nothing', async (t, box, guest) => {
      const start = Buffer.concat([HEAD, frame('D', 'a')]);
      guest.changeTo({ other: floods(repeated(frame('D', '')), start) });
      await assert.rejects(box.request(...CALLS.download), { code: 'ECONNRESET' });

      const page = { id: 'a', status: 'running', output: '', nextOffset: 0, truncated: true };
      guest.changeTo({ other: says(message({ result: page })) });
      const stream = await follow(t, box, '/v1/jobs/a/stream');
      await until(() => guest.asked.shell_check > 2);
      await assertNothingSpins();
      stream.close();
    });
  });

  describe('that stalls', () => {
    const large = 'a'.repeat(MIB);
    const call = { name: 'shell_exec', arguments: { command: 'true' } };
    const mcp = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: call };
    const calls = [
      ...Object.values(CALLS),
      ['GET', '/proxy/8000/'],
      ['POST', '/mcp', { body: mcp }],
      ['POST', '/v1/file/write', { body: { path: 'a', content: large } }],
    ];
    const stalls = {
      'never reading': stallsAfter(''),
      'half a frame': stallsAfter(HALF_A_FRAME),
      'a byte a second': trickles(HALF_A_FRAME),
    };

    for (const [how, stall] of Object.entries(stalls)) {
      scenario(`by ${how} holds a call only until its client hangs up`, async (t, box, guest) => {
        guest.changeTo({ other: stall, guest_events: stall });
        const hangUp = beginCalls(t, box, calls);
        await until(() => callsUnderWay() === calls.length && guest.asked.file_write);
        await neighbourIsWell(t);
        await assertNothingSpins();
        hangUp();
        await until(() => callsUnderWay() === 0);
      });
    }

    // A client's hang-up would wait behind the bytes that it has sent, until nginx's own timeout.
    scenario(
      'in an upload makes the client wait, and has none of it held',
      async (t, box, guest) => {
        guest.changeTo({ guest_save: says(message({ result: {} })) });
        const body = Buffer.alloc(200 * MIB);
        const upload = box.request('PUT', '/v1/files/a', { body }).catch(({ code }) => ({ code }));
        await until(() => guest.asked.file_upload);
        await assertNothingSpins();
        assertMemoryBounded();

        guest.close();
        const outcome = await upload;
        if (outcome.status) assertBlamed(outcome, 'an upload');
        else assert.match(outcome.code, /EPIPE|ECONNRESET/);
      },
    );

    scenario(
      'amid the data of a download holds it only until its client hangs up',
      async (t, box, guest) => {
        guest.changeTo({
          other: stallsAfter(Buffer.concat([HEAD, frame('D', 'abc').subarray(0, 6)])),
        });
        const download = await box.open(...CALLS.download);
        await once(download, 'data');
        download.destroy();
        await until(() => callsUnderWay() === 0);
      },
    );

    scenario(
      'after its ticket holds the relay only until the client hangs up',
      async (t, box, guest) => {
        const held = descriptorsOf(server.pid('relay'));
        guest.changeTo({ other: TICKET, guest_attach: stallsAfter(ACCEPTED.subarray(0, 9)) });
        const hangUp = beginCalls(t, box, [CALLS.terminal, ['GET', '/proxy/8000/']]);
        await until(() => guest.asked.guest_attach === 2);
        hangUp();
        await until(() => descriptorsOf(server.pid('relay')) <= held);
      },
    );

    scenario('can be stopped beneath its calls, which then end', async (t, box, guest) => {
      const pending = times(40, () => box.request(...CALLS.command));
      await until(() => guest.asked.shell_exec === 40);
      await server.ok('POST', `/v1/sandboxes/${box.id}/stop`);
      guest.close();
      (await pending).forEach((response) => assertBlamed(response, 'a stop'));
    });

    scenario("does not hold up its owner's other events", async (t) => {
      const stream = await Promise.race([
        follow(t, server, '/v1/events'),
        sleep(20000, null, { ref: false }),
      ]);
      assert.ok(stream, 'the stream did not begin');
      await neighbour.box.sh('touch heard');
      await stream.sees({ sandbox: neighbour.box.id, path: '/workspace/heard' });
      stream.close();
    });

    scenario(
      'in its idle checks counts as busy, while others are stopped on time',
      async (t, box, guest) => {
        const stateOf = async ({ id }) => (await server.ok('GET', `/v1/sandboxes/${id}`)).state;
        const lies = [
          stallsAfter(HALF_A_FRAME),
          says(noise(9)),
          says(message({ result: { idleMs: -1e18 } })),
        ];
        guest.changeTo({ guest_idle: (socket) => (lies.pop() ?? stallsAfter(''))(socket) });
        await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { idleTimeout: 1 });
        await until(() => guest.asked.guest_idle > 3);

        const idler = await server.sandbox({ idleTimeout: 1 });
        await until(async () => (await stateOf(idler)) === 'stopped');
        assert.equal(await stateOf(box), 'running');
        await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { idleTimeout: 0 });
      },
    );

    scenario(
      'by never accepting is called unavailable, and is still listed',
      async (t, box) => {
        const refusals = await times(4, () => box.request(...CALLS.command));
        refusals.forEach((response) => assertRefusal(response, 503, /not taking calls; stop and/));
        await assertNothingSpins();

        // Five seconds for each, as a call waits, would be far more than `until` allows.
        let listed = 0;
        await until(async () => {
          const { sandboxes } = await server.ok('GET', '/v1/sandboxes');
          return sandboxes.some(({ id }) => id === box.id) && ++listed === 10;
        });
      },
      neverAccepting,
    );
  });
});
