// Random work on sandboxes and snapshots, beside a plain model of what each should hold.
import assert from 'node:assert/strict';
import { fixture } from './fixture.js';
import { changes, exported, fork, imported, snap } from './snapshots.js';

const program = fixture('tree.py');
// The second comes from the image, so that its files are hidden, covered and renamed too.
const ROOTS = ['/workspace', '/etc/apt'];
const NAMES = ['a', 'b', 'c', 'd e', '.wh.a', '\xe9', 'apt.conf.d'];

export function seeded(seed) {
  const next = () => (seed = (seed * 48271) % 0x7fffffff);
  const below = (count) => next() % count;
  return { below, pick: (items) => items[below(items.length)] };
}

export async function applyAndRead(box, steps = [], roots = ROOTS) {
  const command = `python3 -IS -c "$PROGRAM" ${roots.join(' ')}`;
  const more = { env: { PROGRAM: program }, stdin: JSON.stringify(steps) };
  return JSON.parse(await box.sh(command, more));
}

const liesIn = (path, folder) => path === folder || path.startsWith(`${folder}/`);
const beneath = (tree, folder) => Object.keys(tree).filter((path) => liesIn(path, folder));

// Each changes `tree` and gives the steps that do the same in a sandbox, or none if it cannot.
const CHANGES = [
  function create({ tree, fresh, random }) {
    const [step, entry] = random.pick([
      [['write', fresh, 'new'], { type: 'file', mode: 0o644, text: 'new' }],
      [['mkdir', fresh], { type: 'folder', mode: 0o755 }],
      [['mkdir', fresh], { type: 'folder', mode: 0o755 }],
      [['symlink', fresh, '/etc'], { type: 'link', mode: 0o777, text: '/etc' }],
    ]);
    const steps = fresh in tree ? CHANGES[1]({ tree, old: fresh }) : [];
    tree[fresh] = { ...entry, owner: 0 };
    return [...steps, step];
  },
  function remove({ tree, old }) {
    for (const path of beneath(tree, old)) delete tree[path];
    return [['remove', old]];
  },
  function rename({ tree, old, fresh }) {
    if (fresh in tree || liesIn(fresh, old)) return [];
    for (const path of beneath(tree, old)) {
      tree[fresh + path.slice(old.length)] = tree[path];
      delete tree[path];
    }
    return [['rename', old, fresh]];
  },
  function edit({ tree, old, random }) {
    if (tree[old].type !== 'file') return [];
    tree[old].text = String(100 + random.below(900));
    return [['write', old, tree[old].text]];
  },
  function describe({ tree, old, random }) {
    const [step, key, value] = random.pick([
      ['chown', 'owner', random.pick([0, 33, 65534])],
      ['chmod', 'mode', random.pick([0o700, 0o755, 0o1777])],
      ['note', 'note', `\0${random.below(100)}`],
    ]);
    if (tree[old].type === 'link' && step !== 'chown') return [];
    tree[old][key] = value;
    return [[step, old, value]];
  },
];

export function randomSteps(tree, random, count) {
  return Array.from({ length: count }).flatMap(() => {
    const paths = Object.keys(tree).sort();
    const folders = paths.filter((path) => tree[path].type === 'folder' && path.length < 40);
    const fresh = `${random.pick(folders)}/${random.pick(NAMES)}`;
    const old = random.pick(paths);
    const change = ROOTS.includes(old) ? 0 : random.pick([0, 0, 0, 0, 1, 2, 2, 2, 3, 3, 4]);
    return CHANGES[change]({ tree, old, fresh, random });
  });
}

export function expectedChanges(before, after) {
  const text = (entry) => JSON.stringify(entry, ['type', 'mode', 'owner', 'text', 'note']);
  const kind = (path) => (!before[path] ? 'added' : after[path] ? 'modified' : 'deleted');
  return Object.keys({ ...before, ...after })
    .filter((path) => text(before[path]) !== text(after[path]))
    .map((path) => `${kind(path)} ${Buffer.from(path, 'latin1')}`)
    .sort();
}

// `other` is a second server, through which exports make their round trip.
export async function runModel(server, other, seed, rounds) {
  const random = seeded(seed);
  let box = await server.sandbox();
  let tree = await applyAndRead(box);
  const saved = new Map([[await snap(box), structuredClone(tree)]]);
  const any = () => random.pick([...saved.keys()]);

  async function moveTo(next, snapshot) {
    await server.ok('DELETE', `/v1/sandboxes/${box.id}`);
    box = next;
    if (snapshot) tree = structuredClone(saved.get(snapshot));
  }

  const actions = {
    async snapshot() {
      saved.set(await snap(box), structuredClone(tree));
    },
    async restore(snapshot) {
      const { previousSnapshot } = await box.tool('snapshot_restore', { snapshot });
      saved.set(previousSnapshot, tree);
      tree = structuredClone(saved.get(snapshot));
    },
    async fork() {
      await moveTo(await fork(box));
    },
    async create(snapshot) {
      await moveTo(await server.sandbox({ snapshot }), snapshot);
    },
    async travel(snapshot) {
      const there = await imported(other, await exported(server, snapshot));
      const back = await imported(server, await exported(other, there));
      assert.deepEqual(await changes(box, snapshot, { to: back }), []);
      saved.set(back, saved.get(snapshot));
      await actions.restore(back);
    },
    async forget(snapshot) {
      if (saved.size === 1) return;
      await server.ok('DELETE', `/v1/snapshots/${snapshot}`);
      saved.delete(snapshot);
    },
  };

  // Going back ends a chain of layers, so every other stretch does without, and gets a long one.
  const onwards = ['snapshot', 'fork', 'fork', 'fork', 'fork', 'forget'];
  for (let round = 0; round < rounds; round++) {
    const action = random.pick(round % 60 < 35 ? onwards : Object.keys(actions));
    const where = `seed ${seed}, round ${round}, after ${action}`;
    await actions[action](any());

    const steps = randomSteps(tree, random, 6);
    assert.deepEqual(await applyAndRead(box, steps), tree, where);

    const [from, to] = [any(), random.pick([any(), undefined])];
    const expected = expectedChanges(saved.get(from), saved.get(to) ?? tree);
    assert.deepEqual((await changes(box, from, { to })).sort(), expected, where);
  }

  for (const [snapshot, expected] of saved) {
    await moveTo(await server.sandbox({ snapshot }));
    assert.deepEqual(await applyAndRead(box), expected, `seed ${seed}, ${snapshot}`);
  }
}
