// What a team stores with the released commit, and the proof that all of it is still there.
import { caFile, certificate, listen } from '../support/private-network.js';
import assert from 'node:assert/strict';
import fs from 'node:fs';
import https from 'node:https';
import { basic } from '../support/api.js';
import { build, hutch, ownServer, rootlessUid } from '../support/server.js';
import { changes, exported, fork, imported, snap } from '../support/snapshots.js';
import { until } from '../support/wait.js';
import { moved } from '../support/backups.js';

export const released = `${build}/released/build/bin/hutch`;

const echo = (request, response) => response.end(request.headers.authorization);
await listen(https.createServer(certificate, echo), 443);
fs.chmodSync(caFile.replace(/[^/]+$/, ''), 0o755);

// A rootless server has one tenant.
const tenant = rootlessUid ? 'default' : 'acme';

export const flags = ['--allow', '*.example.test', '--egress-ca', caFile];

export function releasedServer(test, more = []) {
  const server = ownServer(test, [...flags, ...more]);
  server.hutch = released;
  return server;
}

export async function upgrade(server) {
  await server.stop();
  server.hutch = hutch;
  return server.start();
}

const FILES = `mkdir -p src/deep empty; echo one >src/note; echo KEY=1 >.env; ln -s src/note link
  head -c 300000 /dev/urandom >src/deep/noise; printf x >"src/odd \\"name\\" é"; chmod 751 src/deep
  truncate -s 8M holes; chown 1234:1234 holes; echo installed >/usr/local/bin/tool; rm /etc/issue`;

// Each name's kind, owner, mode, time, target and contents.
export const filesOf = (box) =>
  box.sh(`export LC_ALL=C; ls /etc/issue*; find /workspace /usr/local/bin/tool \\
    \\( -type d -printf '%p %U:%G %m\\n' -o -printf '%p %y %U:%G %m %Ts %s %l\\n' \\) | sort
    find /workspace /usr/local/bin/tool -type f -exec cksum {} + | sort`);

// Fails unless `now` has all that `before` has. It may have more members, but not more items.
export function assertKept(now, before, path = '') {
  if (typeof before !== 'object' || before === null) return assert.equal(now, before, path);
  if (Array.isArray(before)) assert.equal(now?.length, before.length, `${path}.length`);
  for (const [name, value] of Object.entries(before))
    assertKept(now?.[name], value, `${path}.${name}`);
}

// The rest of a record says what is going on, or what is left of a time.
const PASSING = ['state', 'reason', 'usage', 'used', 'message'];
const lasting = (name, value) => (PASSING.includes(name) ? undefined : value);

async function records(clients) {
  const all = {};
  for (const [who, path] of [
    ['operator', '/v1/tenants'],
    ['operator', '/v1/tenants/default/users'],
    ['boss', `/v1/tenants/${tenant}/users`],
    ['boss', '/v1/secrets'],
    ['ana', '/v1/keys'],
    ['ana', '/v1/secrets'],
    ['ana', '/v1/sandboxes'],
    ['ana', '/v1/snapshots'],
    ['operator', '/v1/sandboxes'],
  ])
    all[`${who} ${path}`] = JSON.parse(JSON.stringify(await clients[who].ok('GET', path), lasting));
  return all;
}

const trailOf = async (api) =>
  (await api.request('GET', '/v1/audit/export')).text.trim().split('\n').map(JSON.parse);

async function storePeople(server) {
  if (!rootlessUid) await server.ok('POST', '/v1/tenants', { name: tenant });
  await server.ok('PATCH', `/v1/tenants/${tenant}`, {
    quota: { maxInstances: 9, disk: '200g' },
    network: { mode: 'allowlist', allow: ['*.example.test'] },
    sandboxDefaults: { memory: '512m', env: { GROUP: 'acme' } },
  });
  const boss = await server.addUser('boss', { tenant, role: 'admin' });
  const ana = await server.addUser('ana', { tenant, email: 'ana@example.test' });
  const narrow = await ana.ok('POST', '/v1/keys', {
    name: 'ci',
    tools: 'file',
    expiry: '2099-01-01',
  });
  const revoked = await ana.ok('POST', '/v1/keys', { name: 'lost' });
  await ana.ok('DELETE', '/v1/keys/lost');

  const hosts = ['api.example.test'];
  await ana.ok('PUT', '/v1/secrets/own', { value: 'Own/value', hosts });
  await boss.ok('PUT', '/v1/secrets/team', { value: 'Team/value', hosts, scope: 'tenant' });
  return {
    operator: server.withKey(server.key),
    agent: server.withKey(server.agentKey),
    narrow: server.withKey(narrow.key),
    revoked: server.withKey(revoked.key),
    boss,
    ana,
  };
}

// Returns what check() needs.
export async function store(server) {
  const clients = await storePeople(server);
  await clients.agent.sh('echo by the agent >note');
  const box = await clients.ana.sandbox({
    name: 'shop',
    cpus: 0.5,
    ttl: 86400,
    env: { ODD: 'é "\\' },
  });
  await box.sh(FILES);
  const first = { id: await snap(box, 'first'), files: await filesOf(box) };
  await box.sh('echo two >src/note; rm link');
  await box.ok('PATCH', `/v1/sandboxes/${box.id}`, {
    checkpoints: true,
    protect: ['.env'],
    sharedWith: ['boss'],
  });
  const { checkpoint } = await box.exec('echo three >>src/note');
  assert.ok(checkpoint);

  // The fork lies on a snapshot that has been deleted.
  const doomed = await snap(box);
  const orphan = await clients.ana.sandbox({
    name: 'orphan',
    snapshot: doomed,
    network: { mode: 'none' },
  });
  await box.ok('DELETE', `/v1/snapshots/${doomed}`);
  const copy = await fork(box, { name: 'copy' });
  await copy.sh('echo forked >>src/note; mv src/deep moved');
  const archive = await exported(box, first.id);
  const importId = await imported(clients.ana, archive, 'name=brought');

  const boxes = [box, orphan, copy];
  const files = await Promise.all(boxes.map(filesOf));
  await box.sh(': the last call');
  await until(async () => (await trailOf(box)).some(({ detail }) => detail === ': the last call'));
  return {
    clients,
    boxes,
    files,
    first,
    checkpoint,
    archive,
    importId,
    changes: await changes(box, first.id),
    records: await records(clients),
    trail: await trailOf(clients.ana),
    ca: fs.readFileSync(`${server.dir}/ca.crt`, 'utf8'),
  };
}

async function checkPeople({ operator, agent, narrow, revoked, ana }) {
  const headers = { authorization: basic('ana', ana.key) };
  assert.equal((await ana.request('GET', '/v1/session', { headers })).json.tenant, tenant);
  await revoked.denies('GET', '/v1/session', undefined, 401);
  await narrow.refuses('shell_exec', { command: 'true' }, 403);
  assert.equal(
    (await narrow.tool('file_read', { sandbox: 'shop', path: '.env' })).content,
    'KEY=1\n',
  );

  assert.equal((await operator.ok('GET', '/v1/session')).role, 'operator');
  assert.equal((await agent.ok('GET', '/v1/session')).role, 'agent');
  assert.equal(await agent.sh('cat note'), 'by the agent');
}

async function checkSandboxes([box, orphan], { boss }) {
  const ask = 'curl -sS https://api.example.test -H "Authorization: $OWN $TEAM"';
  assert.equal(await box.sh(ask), 'Own/value Team/value');
  assert.notEqual((await orphan.exec(ask)).exitCode, 0);
  assert.equal(await boss.sh('echo "$ODD $GROUP"', { sandbox: box.id }), 'é "\\ acme');
  assert.match((await box.exec('echo >.env')).stderr, /Read-only/);
}

// `server` is today's, on the same state folder or on a copy.
export async function check(server, stored) {
  const entries = Object.entries(stored.clients);
  const clients = Object.fromEntries(entries.map(([name, api]) => [name, moved(api, server)]));
  const boxes = stored.boxes.map((box) => moved(box, server));
  const [box] = boxes;

  assertKept(await records(clients), stored.records);
  const trail = await trailOf(clients.ana);
  for (const entry of stored.trail)
    assertKept(
      trail.find(({ id }) => id === entry.id),
      entry,
      'audit',
    );
  assert.equal(fs.readFileSync(`${server.dir}/ca.crt`, 'utf8'), stored.ca);

  assert.deepEqual(await Promise.all(boxes.map(filesOf)), stored.files);
  assert.deepEqual(await changes(box, stored.first.id), stored.changes);
  await checkPeople(clients);
  await checkSandboxes(boxes, clients);

  const again = await imported(clients.ana, stored.archive);
  for (const snapshot of [stored.first.id, stored.importId, again])
    assert.equal(await filesOf(await clients.ana.sandbox({ snapshot })), stored.first.files);

  // The release kept no history. Some of these files are a sandbox's own, and some inherited.
  for (const [index, each] of boxes.entries()) {
    await each.sh('rm -r src empty holes');
    await each.tool('workspace_undo');
    assert.equal(await filesOf(each), stored.files[index]);
  }

  await box.sh('rm -r src');
  await box.tool('snapshot_restore', { snapshot: stored.checkpoint });
  assert.equal(await filesOf(box), stored.files[0]);
}
