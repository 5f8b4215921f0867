// The README's promise: with no option but --workspace, an agent's mistake can be undone.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { awaitUrl } from '../support/api.js';
import { backUp, restore } from '../support/backups.js';
import { shellOf } from '../support/cli.js';
import { entriesOf } from '../support/history.js';
import { connect } from '../support/mcp.js';
import { asOwner, commit, Projects } from '../support/project.js';
import { ownServer } from '../support/server.js';
import { configuredServer } from '../support/signals.js';
import { until } from '../support/wait.js';

const FINGERPRINT = `find . -printf '%p %y %m %U %l\\n' | sort
  find . -type f -print0 | sort -z | xargs -0 sha256sum`;

async function undoTheDeletion(t, flagsFor, isGitGone) {
  const projects = new Projects();
  const folder = projects.add('shop', {
    'src/cart.js': 'cart\n',
    'src/pay.js': 'pay\n',
    'src/logo.png': Buffer.from([0x89, 0, 0xff, 13, 10]),
    'index.html': 'shop\n',
    '.gitignore': '.env\n',
  });
  asOwner(folder, `git init -q; git add .; ${commit}`);
  asOwner(
    folder,
    `echo uncommitted >>src/pay.js; echo KEY=1 >src/.env; chmod 600 src/.env
    mkdir src/empty; ln -s cart.js src/link; printf '#!/bin/sh' >src/run; chmod +x src/run`,
  );
  const server = ownServer(t, flagsFor(folder));
  t.after(() => projects.remove());
  await server.start();
  if (isGitGone) await server.ok('POST', '/v1/sandboxes', { name: 'default', mounts: ['shop'] });

  const agent = await connect(t, server);
  const use = async (name, args) => {
    const { isError, text } = await agent.use(name, args);
    assert.ok(!isError, text);
    return text;
  };
  await use('shell_background', { command: 'python3 -m http.server 8000' });
  await server.sh(awaitUrl('localhost:8000'));
  const devServer = await server.sh('pgrep -f "^python3 -m http.server"');

  await use('file_write', { path: 'src/new.js', content: 'new\n' });
  await use('file_replace', { path: 'src/cart.js', search: 'cart', replace: 'basket' });
  await use('shell_exec', { command: 'echo edited >>index.html' });
  const before = asOwner(folder, FINGERPRINT);

  const { text } = await agent.use('shell_exec', { command: 'rm -rf src .git', timeout: 120 });
  assert.match(text, /ck_[0-9a-f]{12}/);
  assert.equal(asOwner(folder, 'ls -d src .git 2>/dev/null || true'), isGitGone ? '' : '.git');

  const { status, stdout, stderr } = await shellOf(server).run(`cd ${folder}; hutch undo`);
  assert.equal(status, 0, stdout + stderr);
  assert.equal(asOwner(folder, FINGERPRINT), before);
  assert.match(asOwner(folder, 'git fsck --strict; git diff src/pay.js'), /^\+uncommitted$/m);
  assert.equal(await server.sh('pgrep -f "^python3 -m http.server"'), devServer);
  assert.equal(await server.sh('curl -s localhost:8000/src/cart.js'), 'basket');
}

describe('`hutch undo` after `rm -rf src .git`', () => {
  it('brings back a --workspace byte for byte, while the dev server runs', (t) =>
    undoTheDeletion(t, (folder) => ['--workspace', folder], false));

  it('brings back a repository that the sandbox may write', (t) =>
    undoTheDeletion(t, (folder) => ['--mount', `shop=${folder}:/workspace:writable-git`], true));
});

describe('a sandbox that is given another folder', () => {
  function twoFolders(t) {
    const projects = new Projects();
    t.after(() => projects.remove());
    return ['a', 'b'].map((name) => projects.add(name, { [`${name}.env`]: `secret of ${name}\n` }));
  }
  const storesOf = (server) =>
    fs.readdirSync(`${server.dir}/history`).filter((name) => name.endsWith('.db'));
  const idsOf = async (box) => (await entriesOf(box)).map(({ id }) => id);

  async function restart(server, flags) {
    await server.stop();
    await server.start(flags);
  }

  it('has a history for each --workspace, and gets the first back', async (t) => {
    const server = ownServer(t);
    const [a, b] = twoFolders(t);
    const { run, sh } = shellOf(server);
    await server.start(['--workspace', a]);
    await server.sh('echo work >work');
    const { id: snapshot } = await server.tool('snapshot_create');
    const { checkpoint } = await server.exec('rm a.env');
    const ids = await idsOf(server);

    async function assertUnseen() {
      assert.ok((await idsOf(server)).every((id) => !ids.includes(id)));
      for (const command of ['history', 'diff', 'undo']) {
        const { stdout, stderr } = await run(`hutch ${command} -s default`);
        assert.doesNotMatch(stdout + stderr, /a\.env|secret/);
      }
      for (const command of ['diff', 'undo', 'undo --to'])
        assert.match(
          (await run(`hutch ${command} ${checkpoint} -s default`)).stderr,
          /no checkpoint/,
        );
    }

    // First while the sandbox is stopped, and then while it runs.
    await restart(server, []);
    await assertUnseen();
    assert.equal(await server.sh('ls -A'), '');
    await restart(server, ['--workspace', b]);
    await assertUnseen();
    await server.sh('true');
    await assertUnseen();

    const diff = await server.tool('snapshot_diff', { from: snapshot, patch: true });
    assert.doesNotMatch(JSON.stringify(diff), /a\.env|secret/);
    const { message } = await server.tool('snapshot_restore', { snapshot });
    assert.match(message, /are as they were: .*other folders were mounted/);
    assert.equal(asOwner(b, 'ls -A'), 'b.env');
    await server.sh('rm b.env');
    await sh('hutch undo -s default');
    assert.equal(asOwner(b, 'cat *'), 'secret of b');

    const copy = ownServer(t);
    await restore(copy, await backUp(server));
    assert.deepEqual(storesOf(copy).sort(), storesOf(server).sort());

    await restart(server, ['--workspace', a]);
    assert.deepEqual(await idsOf(server), ids);
    await server.sh('true');
    await sh('hutch undo -s default');
    assert.equal(asOwner(a, 'cat *'), 'secret of a\nwork');

    await server.ok('DELETE', '/v1/sandboxes/default');
    assert.deepEqual(fs.readdirSync(`${server.dir}/history`), []);
  });

  it('keeps to the history of the folder that it runs with, after a reload', async (t) => {
    const server = configuredServer(t);
    const [a, b] = twoFolders(t);
    await server.configure({ mount: `app=${a}` }).start();
    const box = await server.sandbox({ mounts: ['app'] });
    await box.sh('echo work >app/work');
    await server.reload({ mount: `app=${b}` });
    const { checkpoint } = await box.exec('rm app/a.env');

    await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    assert.deepEqual(await idsOf(box), []);
    await box.sh('rm app/b.env');
    assert.ok(!(await idsOf(box)).includes(checkpoint));

    await server.reload({ mount: `app=${a}` });
    await box.tool('workspace_undo');
    assert.deepEqual([asOwner(a, 'ls'), asOwner(b, 'ls')], ['work', 'b.env']);
    await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    await box.tool('workspace_undo');
    assert.deepEqual([asOwner(a, 'ls'), asOwner(b, 'ls')], ['a.env\nwork', 'b.env']);
  });

  it('loses the history of a folder that it has long been without', async (t) => {
    const server = ownServer(t);
    const [a, b] = twoFolders(t);
    await server.start(['--workspace', a]);
    await server.sh('rm a.env');
    await restart(server, ['--workspace', b]);
    await server.sh('rm b.env');
    await server.stop();
    assert.equal(storesOf(server).length, 2);
    for (const name of fs.readdirSync(`${server.dir}/history`))
      fs.utimesSync(`${server.dir}/history/${name}`, 1, 1);

    await server.start(['--workspace', b]);
    await until(() => storesOf(server).length === 1);
    await server.tool('workspace_undo');
    assert.equal(asOwner(b, 'ls'), 'b.env');
  });
});
