// A host for a guest's journal (proto/history.h), with a store in memory. The sandbox's own history
// must be off, since a journal follows one store.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import net from 'node:net';
import { frame, message } from './mock-guest.js';

const [ON, NO_STORE, REGARDLESS] = [1, 2, 3];
const [TREE, LEFT_OUT, MAYBE_HOST] = [1, 2, 4];
const STATES = ['', 'generated', 'busy', 'unreadable'];
const KINDS = { 0o100000: 'f', 0o040000: 'd', 0o120000: 'l' };
const UNSAVED = 45;

const digest = (bytes) => createHash('md5').update(bytes).digest('hex');

function isBeneath(path, folders) {
  const parent = path.slice(0, Math.max(path.lastIndexOf('/'), 0));
  return path !== '' && folders.size > 0 && (folders.has(parent) || isBeneath(parent, folders));
}

class Connection {
  bytes = Buffer.alloc(0);

  constructor(path) {
    this.socket = net.connect(path);
    this.pieces = this.socket[Symbol.asyncIterator]();
  }

  async take(size) {
    while (this.bytes.length < size) {
      const { value, done } = await this.pieces.next();
      assert.ok(!done, 'the guest hung up');
      this.bytes = Buffer.concat([this.bytes, value]);
    }
    const taken = this.bytes.subarray(0, size);
    this.bytes = this.bytes.subarray(size);
    return taken;
  }

  // A message, or the bytes of a data frame.
  async receive() {
    const header = await this.take(5);
    const body = await this.take(header.readUInt32BE(1));
    if (header.toString('latin1', 0, 1) === 'D') return body;
    const [json, raw] = body.toString().split(/\0(.*)/s);
    const reply = JSON.parse(json);
    if (reply.raw) reply.result[reply.raw] = raw;
    return reply;
  }

  async receiveData() {
    const bytes = await this.receive();
    assert.ok(Buffer.isBuffer(bytes), JSON.stringify(bytes));
    return bytes;
  }

  async receiveContent() {
    const pieces = [];
    for (let piece; (piece = await this.receiveData()).length > 0;) pieces.push(piece);
    const version = versionAt(await this.receiveData(), 0);
    return (
      version && (version.state ? version : { ...version, hash: digest(Buffer.concat(pieces)) })
    );
  }
}

function versionAt(bytes, at) {
  const mode = bytes.readUInt32LE(at);
  if (!mode) return null;
  const [state, stamp] = [STATES[bytes.readUInt32LE(at + 12)], bytes.readBigUInt64LE(at + 32)];
  return { kind: KINDS[mode & 0o170000], mode: (mode & 0o7777).toString(8), state, stamp };
}

function* recordsIn(bytes) {
  for (let at = 0; at < bytes.length;) {
    const end = at + 88 + bytes.readUInt32LE(at + 4);
    const path = bytes.toString('latin1', at + 88, end);
    const [now, base] = [versionAt(bytes, at + 8), versionAt(bytes, at + 48)];
    yield { path, flags: bytes.readUInt32LE(at), now, base };
    at = end + 1;
  }
}

const describe = (version) =>
  version && `${version.kind} ${version.mode} ${version.state || (version.hash ?? '')}`.trim();
const hasContent = (version) => version && version.kind !== 'd' && !version.state;

// What a store should hold, by a walk that shares no code with the guest's.
const WALK = String.raw`
import hashlib, json, os, stat
found = {}
def walk(folder):
    for name in os.listdir(b'/workspace/' + folder):
        path = folder + name
        full = b'/workspace/' + path
        mode = os.lstat(full).st_mode
        if stat.S_ISDIR(mode):
            generated = name == b'node_modules' or os.path.isfile(full + b'/pyvenv.cfg')
            text = 'd %o' % stat.S_IMODE(mode) + ' generated' * generated
            if not generated: walk(path + b'/')
        elif stat.S_ISLNK(mode): text = 'l 777 ' + hashlib.md5(os.readlink(full)).hexdigest()
        elif stat.S_ISREG(mode):
            text = 'f %o %s' % (stat.S_IMODE(mode), hashlib.md5(open(full, 'rb').read()).hexdigest())
        else: continue
        found[path.decode('latin1')] = text
if os.path.isdir('/workspace'): walk(b'')
print(json.dumps(found))`;

export class JournalHost {
  rows = new Map(); // null for a path of the base that is gone
  base = {}; // as truth() gives it
  cursor = undefined;

  constructor(server, box) {
    this.box = box;
    this.path = `${server.dir}/run/guests/${box.id}`;
  }

  // The guest's reply.
  async ask(command, history, more) {
    const guest = new Connection(this.path);
    const args = { command, timeout: 300, ...more };
    const sandbox = { env: { HUTCH_REQUEST_ID: 'r1' }, pids: 1024, disk: 2 ** 40 };
    const request = { operation: 'shell_exec', arguments: args, sandbox, budget: 2 ** 22, history };
    guest.socket.write(message(request));
    return guest.receive().finally(() => guest.socket.destroy());
  }

  // Runs a command as a dispatcher does, and returns its reply with the saves before and after.
  async run(command, more) {
    let [reply, before] = [await this.ask(command, this.cursor ? ON : NO_STORE, more), []];
    if (reply.error?.code === UNSAVED) {
      before = await this.saveAll();
      reply = await this.ask(command, REGARDLESS, more);
    }
    assert.equal(reply.result?.exitCode ?? 0, 0, JSON.stringify(reply));
    assert.ok(reply.result, JSON.stringify(reply));
    return { ...reply, before, after: reply.changes && !more?.unsaved ? await this.saveAll() : [] };
  }

  // The changes that a command makes, as "+path", "-path" and "~path".
  async changes(command) {
    return (await this.run(command)).after.flatMap((save) => save.changes);
  }

  async saveAll(args) {
    const saves = [];
    for (let more = true; more;) {
      const save = await this.save(args);
      if (save.head) saves.push(save);
      more = save.more;
    }
    return saves;
  }

  // With `dies`, it hangs up in place of its commit.
  async save({ dies, ...args } = {}) {
    const guest = new Connection(this.path);
    try {
      const request = { operation: 'guest_save', arguments: { cursor: this.cursor, ...args } };
      guest.socket.write(message(request));
      const { head, result, error } = await guest.receive();
      assert.ifError(error?.message);
      if (!head) return result;

      const records = [];
      for (let bytes; (bytes = await guest.receiveData()).length > 0;)
        records.push(...(await this.fetchContents(guest, [...recordsIn(bytes)])));
      if (dies) return {};

      const changes = this.apply(records);
      this.cursor = head.cursor;
      guest.socket.write(message({ committed: head.cursor }));
      const uncertain = records.filter(({ flags }) => flags & MAYBE_HOST).map(({ path }) => path);
      return { head, records, changes, uncertain, ...(await guest.receive()).result };
    } finally {
      guest.socket.destroy();
    }
  }

  async fetchContents(guest, records) {
    const wants = records.map((record) => {
      const isNew = !this.rows.has(record.path);
      const known = isNew ? record.base : this.rows.get(record.path);
      record.isSame = record.now?.stamp && record.now.stamp === known?.stamp;
      if (record.isSame || record.flags & LEFT_OUT) return 0;
      return (isNew && hasContent(record.base) ? 1 : 0) | (hasContent(record.now) ? 2 : 0);
    });
    guest.socket.write(frame('D', Buffer.from(wants)));
    for (const [index, record] of records.entries()) {
      if (wants[index] & 1) record.base = await guest.receiveContent();
      if (wants[index] & 2) record.now = await guest.receiveContent();
    }
    return records;
  }

  apply(records) {
    const changes = [];
    const set = (path, before, now) => {
      if (describe(before) !== describe(now))
        changes.push(`${!before ? '+' : !now ? '-' : '~'}${path}`);
      this.rows.set(path, now);
    };

    for (const { path, flags, now, base, isSame } of records) {
      if (!path || isSame || flags & LEFT_OUT) continue;
      if (!this.rows.has(path)) assert.equal(describe(base), this.base[path] ?? null, path);
      set(path, this.rows.has(path) ? this.rows.get(path) : base, now);
    }

    const pathsOf = (test) => new Set(records.filter(test).map(({ path }) => path));
    const listed = pathsOf(() => true);
    const closed = pathsOf(
      ({ flags, now }) => flags & LEFT_OUT || (now?.kind === 'd' && now.state),
    );
    const trees = pathsOf(({ flags }) => flags & TREE);
    for (const [path, row] of this.rows) {
      if (row && !listed.has(path) && isBeneath(path, trees) && !isBeneath(path, closed))
        set(path, row, null);
    }
    return changes.sort();
  }

  async truth() {
    const reply = await this.ask('python3 -c "$WALK"', 0, { env: { WALK }, workDir: '/' });
    assert.equal(reply.result?.exitCode, 0, JSON.stringify(reply));
    return JSON.parse(reply.result.stdout);
  }

  // What lies in a generated folder is as it was last saved, and is not compared.
  async assertInStep(hint) {
    const stored = { ...this.base };
    for (const [path, row] of this.rows) stored[path] = describe(row);
    const closed = new Set(
      Object.keys(stored).filter((path) => stored[path]?.endsWith('generated')),
    );
    const counts = ([path, text]) => text && !isBeneath(path, closed);
    assert.deepEqual(
      Object.fromEntries(Object.entries(stored).filter(counts)),
      await this.truth(),
      hint,
    );
  }
}
