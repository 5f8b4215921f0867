// Nodes that are there, but fail at their work.
import { sharedCluster } from './support/cluster.js';
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { afterEach, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/wait.js';
import {
  awaitNode,
  deleteAll,
  describeBox,
  folders,
  roomy,
  sandboxOn,
  small,
} from './support/places.js';

const SLOW_COMMIT = `
  CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_sleep(4); RETURN NULL; END';
  CREATE CONSTRAINT TRIGGER linger AFTER UPDATE OF node ON sandboxes INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION linger()`;

describe('failures in a cluster', () => {
  const cluster = sharedCluster({ nodes: 2, flags: [...roomy, '--workers', '1'] });
  const [first, second] = cluster.nodes;
  const order = (node, verb) => first.ok('POST', `/v1/nodes/${node.name}/${verb}`);

  function hideImage(t, node) {
    fs.renameSync(node.imageDir + '/builds', node.imageDir + '/hidden');
    t.after(() => fs.renameSync(node.imageDir + '/hidden', node.imageDir + '/builds'));
  }

  afterEach(async () => {
    second.reconnect();
    for (const node of cluster.nodes) await order(node, 'resume');
    await deleteAll(first);
    cluster.sql('UPDATE nodes SET failed = NULL');
  });

  it('lose no files when a worker dies while its taking of a sandbox commits', async (t) => {
    const box = await sandboxOn(first);
    await box.sh('echo kept >file');
    cluster.sql(SLOW_COMMIT);
    t.after(() => cluster.sql('DROP FUNCTION linger CASCADE'));

    await order(first, 'drain');
    await until(() => cluster.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));
    await second.signal('worker-0', 'KILL');
    await awaitNode(first, first, 'drained');
    await until(() => folders(first, 'sandboxes').length === 0);
    assert.equal(await box.sh('cat file'), 'kept');
  });

  it('make a sandbox elsewhere when its node cannot, and then shun that', async (t) => {
    await sandboxOn(first);
    hideImage(t, second);
    const body = { name: 'once' };
    const create = () =>
      first.request('POST', '/v1/sandboxes', { body, headers: { 'idempotency-key': 'a' } });
    const { json } = await create();
    assert.deepEqual([json.node, json.name, json.state], [first.name, 'once', 'running']);
    assert.equal((await create()).json.id, json.id);
    assert.equal(await (await second.addUser('ann')).sh('echo fine'), 'fine');
  });

  it('shun no node for a snapshot that cannot be brought to it', async (t) => {
    const { id: snapshot } = await (await sandboxOn(first)).tool('snapshot_create');
    hideImage(t, second);
    const memory = cluster.sql(`SELECT memory FROM nodes WHERE node = '${first.name}'`);
    const offer = (size) =>
      cluster.sql(`UPDATE nodes SET memory = ${size} WHERE node = '${first.name}'`);
    offer(1);
    t.after(() => offer(memory));

    const { text } = await first.request('POST', '/v1/sandboxes', { body: { snapshot } });
    assert.match(text, /could not be brought to the node node2/);
    assert.equal(cluster.sql('SELECT node FROM nodes WHERE failed IS NOT NULL'), '');
  });

  it('shun no node for an image that none has', async () => {
    const { text } = await first.request('POST', '/v1/sandboxes', { body: { image: 'nowhere' } });
    assert.match(text, /there is no image named/);
    assert.equal(cluster.sql('SELECT node FROM nodes WHERE failed IS NOT NULL'), '');
  });

  it('shun a node that cannot be reached', async () => {
    await sandboxOn(first, first, { cpus: 2 });
    second.cutFrom(first);

    // That node may yet make this one, when it finds the row.
    const { status, text } = await first.request('POST', '/v1/sandboxes', { body: small });
    assert.ok(status === 201 || /node2 does not answer/.test(text), text);
    assert.equal((await describeBox(first, await first.sandbox())).node, first.name);
  });

  it('let a sandbox that cannot move run on where it is', async (t) => {
    const box = await sandboxOn(first);
    await box.sh('echo kept >file');
    hideImage(t, second);

    const { status, stderr } = await first.cli('node', 'drain', first.name);
    assert.equal(status, 1);
    assert.match(stderr, /node2: it lacks the build of the image "default"/);
    assert.equal((await describeBox(first, box)).state, 'running');
    assert.match((await box.exec('true')).message, /its node was being drained/);

    await first.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    const { id: snapshot } = await box.tool('snapshot_create');
    assert.equal(await box.sh('cat file; rm file'), 'kept');
    assert.equal((await box.tool('snapshot_restore', { snapshot })).state, 'running');
    assert.equal(await box.sh('cat file'), 'kept');
  });

  it('keep the lease while Redis hangs', async (t) => {
    await sandboxOn(second, first);
    const lost = () => cluster.sql('SELECT node FROM nodes WHERE node_lost = 1');
    cluster.stores.redis.process.kill('SIGSTOP');
    t.after(() => cluster.stores.redis.process.kill('SIGCONT'));
    cluster.sql('UPDATE nodes SET node_lost = 1');
    await until(() => !lost());

    for (let turn = 0; turn < 8; turn++) {
      assert.equal(cluster.sql("SELECT node FROM nodes WHERE seen < now() - interval '5s'"), '');
      await sleep(1000);
    }
  });
});
