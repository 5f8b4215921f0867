// The README's promise: with no option but --workspace, an agent's mistake can be undone.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { awaitUrl } from '../support/api.js';
import { shellOf } from '../support/cli.js';
import { connect } from '../support/mcp.js';
import { asOwner, commit, Projects } from '../support/project.js';
import { ownServer } from '../support/server.js';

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
