// hutch history, diff, undo and apply.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { after, describe, it } from 'node:test';
import { connect } from '../support/mcp.js';
import { Projects, asOwner, commit, read } from '../support/project.js';
import { hutch, sharedServer } from '../support/server.js';
import { until } from '../support/wait.js';

const ESC = '\x1b';

describe('the history on the command line', () => {
  const projects = new Projects();
  const shop = projects.add('shop', { 'src/a.txt': 'a\n', 'src/b.txt': 'b\n', 'top.txt': 't\n' });
  const server = sharedServer(['--mount', `shop=${shop}:/workspace:writable-git`]);
  after(() => projects.remove());

  // A sandbox with a folder of its own on the host, and ways to run scripts with `hutch` there.
  async function person(settings) {
    const box = await server.sandbox(settings);
    const cwd = projects.add(box.id);

    async function run(script, more) {
      const PATH = `${cwd}:${path.dirname(hutch)}:${process.env.PATH}`;
      const env = { PATH, HUTCH_STATE_DIR: server.dir, HUTCH_SANDBOX: box.id, ...more };
      const child = spawn('bash', ['-eo', 'pipefail', '-c', script], {
        cwd,
        env,
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      const [stdout, stderr, [status]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, 'close'),
      ]);
      return { status, stdout, stderr };
    }

    async function sh(script, more) {
      const { status, stdout, stderr } = await run(script, more);
      assert.equal(status, 0, `${script}: ${stderr}`);
      return stdout.trimEnd();
    }

    const onTerminal = async (script, more) =>
      (
        await sh('script -qec "$SCRIPT" /dev/null', {
          SCRIPT: script,
          SHELL: '/bin/bash',
          TERM: 'xterm',
          PAGER: '',
          ...more,
        })
      ).replaceAll('\r\n', '\n');
    const change = async (command) => (await box.exec(command)).checkpoint;
    return { box, cwd, run, sh, onTerminal, change };
  }

  it('lists entries with their paths, narrowed, limited and as JSON', async () => {
    const { sh, run, change } = await person();
    assert.equal(await sh('hutch diff --exit-code'), '');
    const first = await change('echo 1 >a; echo 1 >b');
    const second = await change('echo 2 >a; rm b');

    assert.match(
      await sh('hutch history -n 1'),
      new RegExp(
        `^${second}  [-\\d]{10} [:\\d]{8}  operator/operator  shell_exec echo 2 >a; rm b.*\\n    M a\\n    D b$`,
      ),
    );
    const third = await change('touch c');
    const ids = async (flags) =>
      (await sh(`hutch history --oneline ${flags} | cut -c-15`)).split('\n');
    assert.deepEqual((await ids('')).slice(0, 3), [third, second, first]);
    assert.deepEqual(await ids('x/../b'), [second, first]);
    const { entries } = JSON.parse(await sh('hutch history --json -n 2'));
    assert.deepEqual(
      entries.map(({ id }) => id),
      [third, second],
    );

    for (const [command, status, pattern] of [
      ['history /etc', 1, /not in the workspace/],
      ['history -s typo', 1, /no sandbox/],
      ['history -n 0', 2, /limit/],
      ['diff ck_000000000000', 2, /ck_000000000000/],
      [`diff ${first}^^`, 2, /does not go back/],
      [`undo ${first} ${second}`, 1, /unexpected checkpoint/],
      ['undo --to before', 1, /not a checkpoint/],
    ]) {
      const result = await run(`hutch ${command}`);
      assert.deepEqual([result.status, result.stdout], [status, ''], command);
      assert.match(result.stderr, pattern);
    }
    assert.doesNotMatch(await sh('hutch ls'), /typo/);
  });

  it('compares the last entry, any entry, and checkpoints', async () => {
    const { sh, run, change } = await person();
    const first = await change('touch a');
    const second = await change('touch b');
    await change('touch c');

    for (const [operands, names] of [
      ['', 'A c'],
      ['b', 'A b'],
      [first, 'A b\nA c'],
      [`${first} c`, 'A c'],
      [`-c ${second}`, 'A b'],
      [`${second}^ ${second}`, 'A b'],
      [`${second}..${first}^`, 'D a\nD b'],
    ])
      assert.equal(await sh(`hutch diff --name-status ${operands}`), names, operands);
    assert.equal((await run('hutch diff --exit-code')).status, 1);
    assert.equal((await run(`hutch diff --exit-code ${first} a`)).status, 0);
    assert.match(JSON.parse(await sh('hutch diff --json')).patch, /^diff --git a\/c b\/c/);
  });

  it('gives git apply a whole patch, and says what it left out', async () => {
    const { box, sh, run, change } = await person();
    const start = await change(String.raw`printf 'caf\xe9\r\n' >latin; echo x >gone`);
    await sh('hutch cp :. copy');
    await change(String.raw`printf 'th\xe9\r\n' >>latin; rm gone; seq 100000 | split -l 2000 - part; ln -s latin link
      for i in 1 2 3 4; do seq 100000 >long$i; done; head -c 200k /dev/urandom >'bin ary'; chmod +x long1
      mkdir node_modules; touch node_modules/x`);

    const { status, stderr } = await run(
      `hutch diff ${start} >x.patch; cd copy; git apply ../x.patch 2>/dev/null`,
    );
    assert.equal(status, 0, stderr);
    assert.match(stderr, /^hutch: left out .*node_modules/);
    const survey =
      'find . -name node_modules -prune -o ! -type d -print0 | LC_ALL=C sort -z | xargs -0 sha256sum; test -x long1 -a -L link';
    assert.equal(await sh(`cd copy; ${survey}`), await box.sh(survey));

    const full = await run('hutch diff >/dev/full');
    assert.equal(full.status, 2);
    assert.match(full.stderr, /No space/);
  });

  it('has colour and a pager only on a terminal, and lets no escape code through', async () => {
    const { sh, cwd, onTerminal, change } = await person();
    await change(
      `printf '\\033]0;x\\007 \\302\\233 \\233\\n' >$'e\\e[2J\\u009b' # ${ESC}[2J\u009b`,
    );
    const withoutColour = (output) => output.replaceAll(new RegExp(`${ESC}\\[[\\d;]*m`, 'g'), '');
    const hasControl = (output) => /[^\P{Cc}\n\t]|\ufffd/u.test(output);

    const patch = await onTerminal('hutch diff');
    assert.ok(patch.includes(`${ESC}[32m+^[]0;x^G <C2><9B> <9B>${ESC}[0m`), patch);
    for (const command of ['diff', 'diff --name-status', 'history', 'history --json', 'undo -n'])
      assert.ok(!hasControl(withoutColour(await onTerminal(`hutch ${command}`))), command);
    assert.equal(await onTerminal('hutch diff', { NO_COLOR: '1' }), withoutColour(patch));
    assert.equal(await sh('hutch diff --color=always'), patch);
    assert.ok((await sh('hutch diff')).includes(`\n+${ESC}]0;x`));

    fs.writeFileSync(`${cwd}/less`, '#!/bin/sh\ncat >/dev/null; echo "less $LESS"', {
      mode: 0o755,
    });
    assert.equal(await onTerminal('unset PAGER; hutch history; echo after'), 'less FRX\nafter');
    assert.equal(await onTerminal('hutch diff', { PAGER: 'grep -c ]0' }), '1');
    assert.equal(await onTerminal('hutch diff', { PAGER: 'true' }), '');
    assert.equal(await onTerminal('hutch diff --no-pager', { PAGER: 'true' }), patch);
    assert.match(await sh('hutch diff', { PAGER: 'true' }), /^diff --git/);
  });

  it('undoes an entry or a file, restores, and tells outcomes by its status', async () => {
    const { box, sh, run, change } = await person();
    const files = () => box.sh('grep -r . | sort | xargs');
    const first = await change('echo 1 >a; echo 1 >b');
    const second = await change('echo 2 >a; echo 2 >b');

    assert.match(await sh('hutch undo --dry-run'), /^M a\nM b\nA dry run/);
    assert.match(
      await sh('hutch undo'),
      new RegExp(`^M a\\nM b\\nUndid ${second}.*further back: hutch undo ${first}$`),
    );
    assert.equal(await files(), 'a:1 b:1');
    assert.match(JSON.parse(await sh('hutch undo --json')).checkpoint, /^ck_/);
    assert.equal(await files(), 'a:2 b:2');

    await change('echo 3 >a');
    const refused = await run(`hutch undo ${second}`);
    assert.deepEqual([refused.status, refused.stdout], [4, '']);
    assert.match(refused.stderr, /^hutch: conflict in a: /);
    await sh(`hutch undo ${second} b`);
    assert.equal(await files(), 'a:3 b:1');

    assert.match(await sh(`hutch undo -n --to ${second}`), /^M a\nM b\nA dry run/);
    const { id: snapshot } = await box.tool('snapshot_create');
    await server.denies(
      'POST',
      `/v1/snapshots/${snapshot}/restore`,
      { sandbox: box.id, dryRun: true },
      400,
    );
    await server.denies('DELETE', `/v1/snapshots/${second}`, undefined, 400);
    assert.equal(await files(), 'a:3 b:1');

    await sh(`hutch undo --to ${second} b`);
    assert.equal(await files(), 'a:3 b:2');
    await sh(`hutch undo --to ${second}^`);
    assert.equal(await files(), 'a:1 b:1');
    assert.equal(await sh(`hutch diff ${first}`), '');

    const installed = await change('mkdir node_modules; touch node_modules/x');
    await change('rm -r node_modules a');
    const partly = await run('hutch undo');
    assert.equal(partly.status, 3);
    assert.match(partly.stderr, /skipped node_modules/);
    assert.match((await run(`hutch snapshot restore ${installed}`)).stderr, /skipped node_modules/);
    assert.equal(await files(), 'a:1 b:1');
  });

  it('names the command of hutch exec, and undoes what it appended to anything but a log', async () => {
    const { box, sh, change } = await person();
    await change('echo 1 | tee a dev.log');
    await sh(`hutch exec 'echo 2 >>a'`);
    assert.match(await sh('hutch history -n 1 --oneline'), /terminal echo 2 >>a$/);
    await sh(`hutch exec 'echo 2 >>dev.log'; hutch undo`);
    assert.equal(await box.sh('cat a dev.log | xargs'), '1 1 2');

    await sh(`hutch exec 'touch b; : https://ana:${'hunter2'.repeat(60)}@git.test'`);
    assert.match(await sh('hutch history -n 1 --oneline'), /terminal touch b; : ?$/);
  });

  it("folds a job's growing log, for a model too, and tells a model of a dry run", async (t) => {
    const { box, sh, change } = await person();
    const made = await change('echo start >dev.log');
    await box.tool('shell_background', {
      command: 'for i in $(seq 6000); do sleep 0.1; echo line; done >>dev.log',
    });
    const headings = async (flags) => (await sh(`hutch history --oneline ${flags}`)).split('\n');
    const folded = await until(async () => {
      const lines = await headings('');
      return /\(and \d+ like it\)$/.test(lines[0]) && lines;
    });
    assert.ok(folded.some((line) => line.startsWith(made)));
    assert.doesNotMatch((await headings('--all')).join('\n'), /like it/);

    const client = await connect(t, server, undefined, `?sandbox=${box.id}`);
    const told = async (tool, given) => (await client.use(tool, given)).text;
    assert.match(
      await told('snapshot_list', { history: true }),
      /\(and \d+ like it\)\n {2}M dev.log/,
    );
    assert.doesNotMatch(await told('snapshot_list', { history: true, all: true }), /like it/);

    const added = await change('touch a');
    for (const text of [
      await told('workspace_undo', { checkpoint: added, paths: ['a'], dryRun: true }),
      await told('snapshot_restore', { snapshot: made, paths: ['a'], dryRun: true }),
    ]) {
      assert.match(text, /^deleted \/workspace\/a\n\[A dry run: nothing was changed/m);
      assert.doesNotMatch(text, /go (further )?back/);
    }
    await box.sh('test -e a');
  });

  it("applies a fork's changes, or names the conflicts", async () => {
    const { box, sh, run, change } = await person();
    await change('seq 9 >n; echo 1 >x');
    await sh(
      `hutch create attempt --fork ${box.id}; hutch exec -s attempt 'sed -i s/9/nine/ n; echo 2 >x'`,
    );
    await change('sed -i s/1/one/ n; echo 3 >x');

    const refused = await run('hutch apply attempt --json');
    assert.equal(refused.status, 4);
    assert.deepEqual(
      JSON.parse(refused.stdout).conflicts.map(({ path }) => path),
      ['/workspace/x'],
    );
    assert.match(await sh('hutch apply attempt n'), /^M n\nApplied/);
    assert.equal(await box.sh('cat n x | xargs'), 'one 2 3 4 5 6 7 8 nine 3');
  });

  it('acts in a mounted folder on the sandbox that has it, with paths from there', async () => {
    asOwner(shop, `git init -q; git add .; ${commit}; echo mine >>src/a.txt`);
    const { sh, change } = await person({ mounts: ['shop'] });
    const inSource = (script) => sh(`cd ${shop}/src; ${script}`, { HUTCH_SANDBOX: '' });
    await change('echo x | tee src/b.txt top.txt');
    asOwner(shop, 'echo later >notes');

    assert.equal(await inSource('hutch diff --name-status'), 'M src/b.txt\nM top.txt');
    assert.equal(await inSource('hutch diff --name-status .'), 'M src/b.txt');
    assert.equal(await inSource(`hutch diff --name-status ${shop}/top.txt`), 'M top.txt');
    await inSource('hutch undo ../top.txt');
    assert.deepEqual([read(`${shop}/top.txt`), read(`${shop}/src/b.txt`)], ['t\n', 'x\n']);

    await change('rm -rf src .git');
    assert.match(
      await sh(`cd ${shop}; hutch undo`, { HUTCH_SANDBOX: '' }),
      /^A \.git\/ \(\d+ paths\)$/m,
    );
    assert.equal(asOwner(shop, 'git status --short'), ' M src/a.txt\n M src/b.txt\n?? notes');
  });

  it('says so where history is off', async () => {
    const { sh, run } = await person();
    await sh('hutch create plain --no-history; hutch exec -s plain touch a');
    assert.match((await run('hutch history -s plain')).stderr, /History is off/);
    await server.ok('PATCH', '/v1/tenants/default', { sandboxDefaults: { history: false } });
    const byDefault = JSON.parse(await sh('hutch create --json'));
    await server.ok('PATCH', '/v1/tenants/default', { sandboxDefaults: {} });
    assert.equal(byDefault.history, false);
    for (const command of ['diff', 'undo']) {
      const { status, stderr } = await run(`hutch ${command} -s plain`);
      assert.notEqual(status, 0);
      assert.match(stderr, /history/);
    }
  });
});
