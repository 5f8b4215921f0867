// Clients that add little time of their own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { time } from '../support/figures.js';
import { run } from './peers.js';

const script = new URL('load.lua', import.meta.url).pathname;
const agent = new http.Agent({ keepAlive: true });

const headersOf = (api) => ({
  authorization: `Bearer ${api.key}`,
  'content-type': 'application/json',
  ...(api.pinned && { 'x-hutch-sandbox': api.pinned }),
});
const headerFlags = (api) =>
  Object.entries(headersOf(api)).flatMap((header) => ['-H', header.join(': ')]);

// A second of calls on kept connections. Times are in milliseconds.
export async function load(api, path, body, clients = 1) {
  const options = ['-t1', `-c${clients}`, '-d1s', '-s', script, ...headerFlags(api)];
  const printed = await run('wrk', ...options, api.url + path, '--', JSON.stringify(body));
  const { requests, microseconds, failures, latencies } = JSON.parse(printed.match(/^{.*/m));
  assert.equal(failures, 0, `${path} failed under load`);
  return {
    perSecond: (requests / microseconds) * 1e6,
    times: latencies.flatMap(([latency, count]) => Array(count).fill(latency / 1000)),
  };
}

// MiB a second.
export async function download(api, path, size) {
  const format = '%{size_download} %{time_total}';
  const options = ['-fsS', '--noproxy', '*', '-o', '/dev/null', '-w', format, ...headerFlags(api)];
  if (api.caFile) options.push('--cacert', api.caFile);
  const [got, seconds] = (await run('curl', ...options, api.url + path)).split(' ').map(Number);
  assert.equal(got, size);
  return size / 2 ** 20 / seconds;
}

export async function post(api, path, body) {
  const request = http.request(api.url + path, { method: 'POST', headers: headersOf(api), agent });
  const [response] = await once(request.end(JSON.stringify(body)), 'response');
  const result = await json(response);
  assert.ok(response.statusCode < 300, JSON.stringify(result));
  return result;
}

// Two calls: a new sandbox, and `true` in it. Returns its id.
export async function createAndRun(api) {
  const { id } = await post(api, '/v1/sandboxes', {});
  const { exitCode } = await post(api, '/v1/shell/exec', { sandbox: id, command: 'true' });
  assert.equal(exitCode, 0);
  return id;
}

export function keystrokes(socket, count) {
  const key = Buffer.from('x');
  return time(count, () => {
    socket.send(key);
    return once(socket, 'message');
  });
}
