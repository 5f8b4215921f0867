// Snapshots on other nodes than their own, and drains.
import { sharedCluster } from './support/cluster.js';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { afterEach, describe, it } from 'node:test';
import { until } from '../../support/wait.js';
import {
  awaitNode,
  deleteAll,
  describeBox,
  farSandbox,
  folders,
  nodesRunning,
  otherThan,
  roomy,
  sandboxOn,
} from './support/places.js';

const FILL = `head -c 3M /dev/urandom >blob; mkdir -p a/b; echo 1 >a/b/c; ln -s a link; ln blob twin
  chown 123:456 a/b/c; chmod 4750 a/b/c; rm /usr/bin/yes; mv /usr/share/zoneinfo /zones`;
const SURVEY = `find . /zones/Europe -printf '%p %y %m %U %G %l\\n' | sort | cksum; cat blob | cksum
  ls /usr/bin/yes /usr/share/zoneinfo 2>&1; true`;

describe('moving between nodes', () => {
  const cluster = sharedCluster({ flags: () => [...roomy, '--mount', `host=${hostFolder()}`] });
  const [first] = cluster.nodes;
  const order = (node, verb) => first.ok('POST', `/v1/nodes/${node.name}/${verb}`);

  function hostFolder() {
    const folder = fs.mkdtempSync('/var/tmp/hutch-test-mount-');
    fs.chownSync(folder, 1000, 1000);
    process.on('exit', () => fs.rmSync(folder, { recursive: true }));
    return folder;
  }

  // With that node kept for a tenant that has no sandboxes, nothing is placed on it.
  async function awayFrom(node, action) {
    await first.request('POST', '/v1/tenants', { body: { name: 'nobody' } });
    await first.ok('PATCH', `/v1/nodes/${node.name}`, { tenant: 'nobody' });
    const result = await action();
    await first.ok('PATCH', `/v1/nodes/${node.name}`, { shared: true });
    return result;
  }

  afterEach(async () => {
    for (const node of cluster.nodes) await order(node, 'resume');
    await deleteAll(first);
    const left = (node) => [
      ...folders(node, 'sandboxes'),
      ...folders(node, 'layers'),
      ...folders(node, 'history'),
    ];
    await until(() => cluster.nodes.flatMap(left).length === 0);
    await until(() => cluster.sql('SELECT id FROM holdings UNION SELECT id FROM snapshots') === '');
  });

  it('starts a sandbox on one node from a snapshot taken on another', async () => {
    const box = await farSandbox(cluster);
    await box.sh(FILL);
    const { id: snapshot } = await box.tool('snapshot_create');
    assert.equal(await cluster.nodeOf(await first.sandbox({ snapshot })), box.home);

    const copy = await awayFrom(box.home, () => first.sandbox({ snapshot }));
    assert.notEqual(await cluster.nodeOf(copy), box.home);
    assert.equal(await copy.sh(SURVEY), await box.sh(SURVEY));

    await first.ok('DELETE', `/v1/snapshots/${snapshot}`);
    await first.ok('POST', `/v1/sandboxes/${copy.id}/stop`);
    assert.equal(await copy.sh(SURVEY), await box.sh(SURVEY));
  });

  it('forks, restores, compares, exports and imports across nodes', async () => {
    const box = await farSandbox(cluster);
    await box.sh('echo 1 >file');
    const fork = await awayFrom(box.home, () => box.ok('POST', `/v1/sandboxes/${box.id}/fork`));
    assert.notEqual(fork.node, box.home.name);
    const other = first.carrying({ key: first.key, pinned: fork.id });
    assert.equal(await other.sh('cat file; echo 2 >file'), '1');

    await box.sh('echo 3 >file');
    const { id: from } = await box.tool('snapshot_create');
    const { id: to } = await other.tool('snapshot_create');
    for (const node of cluster.nodes)
      assert.match((await node.tool('snapshot_diff', { from, to, patch: true })).patch, /-3\n\+2/);
    await other.tool('snapshot_restore', { snapshot: from });
    assert.equal(await other.sh('cat file'), '3');

    const { bytes } = await box.entry.request('GET', `/v1/snapshots/${from}/export`);
    const { id } = await awayFrom(first, () => first.ok('POST', '/v1/snapshots/import', bytes));
    assert.ok(!folders(first, 'layers').includes(id));
    assert.equal(await (await first.sandbox({ snapshot: id })).sh('cat file'), '3');
  });

  it('applies a fork that is on another node, and keeps no copy of its history', async () => {
    const box = await farSandbox(cluster);
    await box.sh('seq 20 >file');
    const fork = await awayFrom(box.home, () => box.ok('POST', `/v1/sandboxes/${box.id}/fork`));
    assert.notEqual(fork.node, box.home.name);
    const other = first.carrying({ key: first.key, pinned: fork.id });
    const apply = async () => (await box.tool('workspace_apply', { from: fork.id })).changes.length;
    assert.equal(await apply(), 0);

    await other.sh('sed -i 2s/.*/far/ file; echo new >new');
    await box.sh('sed -i 18s/.*/near/ file');
    assert.equal(await apply(), 2);
    assert.equal(await box.sh('sed -n "2p;18p" file; cat new; rm new'), 'far\nnear\nnew');
    assert.equal(await apply(), 0);
    assert.ok(folders(box.home, 'history').every((name) => name.startsWith(box.id)));
  });

  it('drains a node of its sandboxes in any state, and of its snapshots', async () => {
    const node = cluster.nodes[1];
    const boxes = [];
    for (const verb of ['start', 'stop', 'pause']) {
      const box = await sandboxOn(node, first, { checkpoints: true });
      await box.sh(FILL);
      box.survey = await box.sh(SURVEY);
      box.snapshot = (await box.tool('snapshot_create')).id;
      await first.ok('POST', `/v1/sandboxes/${box.id}/${verb}`);
      boxes.push(box);
    }

    const { status, stdout, stderr } = await first.cli('node', 'drain', node.name);
    assert.equal(status, 0, stderr);
    assert.match(stdout, /node2 +drained/);
    await until(() => folders(node, 'sandboxes').length + folders(node, 'layers').length === 0);
    await until(async () => (await describeBox(first, boxes[0])).state === 'running');
    await until(() => cluster.sql('SELECT id FROM sandboxes WHERE notice IS NOT NULL'));
    assert.match((await boxes[0].exec('true')).message, /its node was being drained/);

    // Nothing of it is needed any more.
    await node.stop();
    for (const box of boxes) {
      assert.equal(await box.sh(SURVEY), box.survey);
      await box.sh('rm blob');
      await box.tool('snapshot_restore', { snapshot: box.snapshot });
      assert.equal(await box.sh(SURVEY), box.survey);
    }
    const { entries } = await first.ok('GET', '/v1/audit?operation=sandbox_move');
    assert.equal(entries.length, 3);

    await node.start();
    await awaitNode(first, node, 'drained');
  });

  it('takes along the history of a sandbox, and of a fork', async () => {
    const node = cluster.nodes[1];
    const box = await sandboxOn(node, first);
    await box.sh(FILL);
    const look = `find a link -printf '%p %m %U %l\\n' | sort; cat a/b/c; ls`;
    const seen = await box.sh(look);
    const { id } = await box.ok('POST', `/v1/sandboxes/${box.id}/fork`);
    const boxes = [box, first.carrying({ key: first.key, pinned: id, id })];
    const historyOf = async (each) => (await each.ok('GET', '/v1/history')).entries;
    for (const each of boxes) await each.sh('rm -r a link');
    const before = await Promise.all(boxes.map(historyOf));

    await first.cli('node', 'drain', node.name);
    await until(() => folders(node, 'history').length === 0);
    assert.deepEqual(await Promise.all(boxes.map(historyOf)), before);
    for (const [index, each] of boxes.entries()) {
      await each.sh('echo later >later');
      await each.tool('workspace_undo');
      await each.tool('workspace_undo', { checkpoint: before[index][0].id });
      assert.equal(await each.sh(look), seen);
    }
  });

  it('leaves the disk of a sandbox, its snapshots and its tenant as full as it was', async () => {
    const node = cluster.nodes[1];
    const box = await sandboxOn(node, first);
    await box.sh('head -c 20M /dev/urandom >big; cp -p big twin');
    const snapshots = [];
    for (let turn = 0; turn < 4; turn++) {
      await box.sh(`echo ${turn} >turn; touch -d @0 turn`);
      snapshots.push((await box.tool('snapshot_create')).id);
    }
    const mebibytes = (bytes) => Math.round(bytes / 2 ** 20);
    const weigh = async (home) => ({
      own: mebibytes((await box.ok('GET', `/v1/sandboxes/${box.id}/usage`)).disk),
      charged: mebibytes((await first.ok('GET', '/v1/tenants/default')).used.disk),
      layers: mebibytes(parseInt(execFileSync('du', ['-sB1', `${home.dir}/layers`]))),
    });
    const before = await weigh(node);
    assert.equal(before.own, 40);

    await first.cli('node', 'drain', node.name);
    await until(() => !cluster.sql("SELECT id FROM snapshots WHERE kind = 'move'"));
    assert.deepEqual(await weigh(await cluster.nodeOf(box)), before);
    await box.tool('snapshot_restore', { snapshot: snapshots[2] });
    assert.equal(await box.sh('cmp big twin && [ ! big -ef twin ] && cat turn'), '2');
  });

  it('loses no write that is made while sandboxes move to and fro', async () => {
    const box = await first.sandbox();
    let [written, moving] = [0, true];
    const writer = async () => {
      for (let turn = 0; moving; turn++) {
        const body = { path: `${written}`, content: 'x' };
        const node = cluster.nodes[turn % 3].carrying(box);
        const { status, text } = await node.request('POST', '/v1/file/write', { body });
        assert.ok([200, 502, 503].includes(status), text);
        written += status === 200;
      }
    };

    const writing = writer();
    for (let round = 0; round < 4; round++) {
      const home = await cluster.nodeOf(box);
      await order(home, 'drain');
      await awaitNode(first, home, 'drained');
      await order(home, 'resume');
      assert.ok(!nodesRunning(cluster, box).includes(home));
    }
    moving = false;
    await writing;
    assert.equal(await box.sh(`cat $(seq 0 ${written - 1}) | wc -c`), `${written}`);
  });

  it('leaves running, and names, a sandbox that cannot move', async () => {
    const node = cluster.nodes[2];
    const box = await node.sandbox({ mounts: ['host'] });
    assert.equal(await cluster.nodeOf(box), node);
    await box.tool('shell_background', { command: 'sleep 300' });

    const { status, stderr } = await otherThan(cluster, node).cli('node', 'drain', node.name);
    assert.equal(status, 1);
    assert.match(stderr, new RegExp(`1 could not move, such as ${box.id}: .*folders or devices`));
    assert.equal(await box.count('sleep 300'), 1);
    assert.notEqual(await cluster.nodeOf(await node.sandbox()), node);
  });
});
