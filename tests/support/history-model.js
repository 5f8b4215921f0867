// Random work, undos, restores and applies, beside a plain model of the workspace and its history.
import assert from 'node:assert/strict';
import path from 'node:path';
import { isDeepStrictEqual as equal } from 'node:util';
import { killer } from './crash.js';
import { entriesOf } from './history.js';
import { applyAndRead, expectedChanges, randomSteps, seeded } from './snapshot-model.js';
import { changes, fork } from './snapshots.js';
import { eventually, sleep, times } from './wait.js';

const TOP = '/workspace';
const FOLDER = { type: 'folder', mode: 0o755, owner: 0 };
const CONFLICT = Symbol('conflict');

const read = (box, steps) => applyAndRead(box, steps, [TOP]);
const withoutFolders = (tree) =>
  Object.fromEntries(Object.entries(tree).filter(([, { type }]) => type !== 'folder'));

// History keeps no extended attributes.
function someSteps(tree, random, count) {
  const steps = randomSteps(tree, random, count).filter(([name]) => name !== 'note');
  for (const entry of Object.values(tree)) delete entry.note;
  return steps;
}

function mergeValue(now, from, to) {
  if (equal(now, from)) return to;
  return equal(now, to) || equal(from, to) ? now : CONFLICT;
}

// Every text has one line, so two changes of it never merge.
function mergeEntry(now, from, to) {
  if (!now || now.type !== from?.type || now.type !== to?.type) {
    if (now?.type === to?.type && now?.text === to?.text) return now;
    const untouched = ['type', 'text', 'mode'].every((key) => now?.[key] === from?.[key]);
    return untouched ? to : CONFLICT;
  }
  const parts = Object.keys(now).map((key) => [key, mergeValue(now[key], from[key], to[key])]);
  return parts.some(([, value]) => value === CONFLICT) ? CONFLICT : Object.fromEntries(parts);
}

// `now`, with the change from one tree to another.
function merge(now, from, to) {
  const merged = { ...now };
  for (const name of Object.keys({ ...from, ...to })) {
    if (equal(from[name], to[name])) continue;
    merged[name] = mergeEntry(now[name], from[name], to[name]);
    if (merged[name] === CONFLICT) return CONFLICT;
    if (!merged[name]) delete merged[name];
  }
  return structuredClone(merged);
}

const lacksFolders = (tree) =>
  Object.keys(tree).some((name) => name !== TOP && tree[path.dirname(name)]?.type !== 'folder');

class Model {
  // What the workspace held at each checkpoint, and before those that are one known change.
  after = new Map();
  before = new Map();
  seen = { merged: 0, refused: 0 };

  constructor(server, box, tree, random) {
    Object.assign(this, { server, box, tree, random });
  }

  record(checkpoint, tree) {
    if (!equal(tree, this.tree)) {
      assert.match(checkpoint, /^ck_/);
      this.before.set(checkpoint, this.tree);
      this.after.set(checkpoint, tree);
    }
    this.tree = tree;
  }

  // After work that left an unknown number of entries. Returns the newest one's id.
  async adopt(tree) {
    this.tree = tree;
    assert.deepEqual(await read(this.box), tree);
    const [newest] = await entriesOf(this.box);
    if (this.after.has(newest.id)) assert.deepEqual(this.after.get(newest.id), tree);
    this.after.set(newest.id, tree);
    return newest.id;
  }

  any(among = this.after) {
    return this.random.pick([...among.keys()]);
  }

  async change() {
    const tree = structuredClone(this.tree);
    const steps = someSteps(tree, this.random, 4);
    assert.deepEqual(await read(this.box, steps), tree);
    this.record((await entriesOf(this.box))[0]?.id, tree);
  }

  // Where one side adds to a folder that the other removes, the files are all that is modelled.
  async expectMerge(tool, args, expected) {
    const { status, json } = await this.box.request('POST', `/v1/tools/${tool}`, { body: args });
    const tree = await read(this.box);
    if (expected === CONFLICT || (status === 409 && lacksFolders(expected))) {
      assert.equal(status, 409, json.message);
      assert.deepEqual(tree, this.tree);
      this.seen.refused++;
      return;
    }
    assert.equal(status, 200, json.message);
    if (lacksFolders(expected)) assert.deepEqual(withoutFolders(tree), withoutFolders(expected));
    else assert.deepEqual(tree, expected);
    this.record(json.checkpoint, tree);
    this.seen.merged++;
  }

  async undo() {
    const recent = [...this.before.keys()].slice(-6);
    const checkpoint = this.random.pick(recent);
    const expected = merge(this.tree, this.after.get(checkpoint), this.before.get(checkpoint));
    await this.expectMerge('workspace_undo', { checkpoint }, expected);
  }

  async restore(snapshot = this.any()) {
    const { checkpoint } = await this.box.tool('snapshot_restore', { snapshot });
    assert.deepEqual(await read(this.box), this.after.get(snapshot));
    this.record(checkpoint, this.after.get(snapshot));
  }

  async apply() {
    const base = this.tree;
    const other = new Model(this.server, await fork(this.box), base, this.random);
    await other.change();
    await other.change();
    if (other.before.size > 0) await other.undo();
    await this.change();
    await this.expectMerge(
      'workspace_apply',
      { from: other.box.id },
      merge(this.tree, base, other.tree),
    );
    await this.server.ok('DELETE', `/v1/sandboxes/${other.box.id}`);
  }

  async writeAtOnce() {
    const tree = structuredClone(this.tree);
    const round = this.after.size;
    await times(3, async (writer) => {
      const home = `${TOP}/writer${round}-${writer}`;
      const moved = (value) => (value.startsWith?.(TOP) ? home + value.slice(TOP.length) : value);
      const own = { [TOP]: { ...FOLDER } };
      const random = seeded(1 + this.random.below(1e9));
      const turns = [[['mkdir', TOP]], ...[1, 2, 3].map(() => someSteps(own, random, 3))];
      for (const [name, entry] of Object.entries(own)) tree[moved(name)] = entry;
      for (const steps of turns) {
        const inHome = steps.map((step) => step.map(moved));
        await applyAndRead(this.box, inHome, []);
      }
    });
    await this.adopt(tree);
  }

  // The work may be left half done, but the history must say what was, and still lead back.
  async crash() {
    const known = this.any();
    const [after, before] = [new Map(this.after), new Map(this.before)];
    const steps = someSteps(structuredClone(this.tree), this.random, 8);
    const [restores, withGuests] = [this.random.below(2), this.random.below(2) === 1];
    const kill = killer(this.server);
    const work = restores
      ? this.box.tool('snapshot_restore', { snapshot: this.any() })
      : read(this.box, steps);
    const ended = work.catch(() => {});
    await sleep(this.random.below(restores ? 20 : 80));
    await kill({ withGuests });
    await ended;

    await this.server.start();
    this.box.url = this.server.url;
    // The pattern also finds a shell that has yet to start the program.
    await eventually(async () => assert.equal(await this.box.count('.*[p]ython3 .*'), 0));
    const crashed = await this.adopt(await read(this.box));
    await this.compare();
    for (const checkpoint of [known, crashed, known]) await this.restore(checkpoint);

    // What the kill left differs from run to run, so it must not steer the seed's later choices.
    Object.assign(this, { after, before });
  }

  async compare() {
    const [from, to] = [this.any(), this.random.pick([this.any(), undefined])];
    const expected = expectedChanges(this.after.get(from), this.after.get(to) ?? this.tree);
    assert.deepEqual((await changes(this.box, from, { to })).sort(), expected);
  }
}

// `actions` are names of the model's methods. Returns how many merges were made and refused.
export async function runHistoryModel(server, actions, seed, rounds) {
  const box = await server.sandbox();
  const model = new Model(server, box, await read(box), seeded(seed));
  while (model.before.size < 3) await model.change();

  for (let round = 0; round < rounds; round++) {
    const action = actions[round % actions.length];
    try {
      await model.change();
      await model[action]();
      await model.compare();
    } catch (error) {
      throw new Error(`seed ${seed}, round ${round}, ${action}: ${error.message}`, {
        cause: error,
      });
    }
  }
  for (const checkpoint of [...model.after.keys()].filter((_, index) => index % 4 === 0))
    await model.restore(checkpoint);
  return model.seen;
}
