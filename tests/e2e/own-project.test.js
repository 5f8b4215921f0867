// An agent at work in a person's own folder.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, describe, it } from 'node:test';
import { shellOf } from '../support/cli.js';
import { connect, stateless } from '../support/mcp.js';
import { Projects, asOwner, commit, flagsFor } from '../support/project.js';
import { sharedServer } from '../support/server.js';

const projects = new Projects();
after(() => projects.remove());

const files = { 'src/a.txt': 'a\n', 'src/b.txt': 'b\n', 'node_modules/x/index.js': 'x\n' };
function repository(name, more) {
  const folder = projects.add(name, { ...files, '.gitignore': 'node_modules\n', ...more });
  asOwner(folder, `git init -q && git add . && ${commit}`);
  return folder;
}

describe("a person's own project", () => {
  const shop = repository('shop');
  const at = { trusted: repository('trusted'), unused: projects.add('unused') };
  const server = sharedServer([
    ...['--workspace', shop],
    ...flagsFor('mount', { trusted: `${at.trusted}:/workspace:writable-git`, unused: at.unused }),
  ]);

  it('is the sandbox that mcp-config gives in its folder, beneath it and through a link', async () => {
    const { run } = shellOf(server);
    const sandboxIn = async (folder, env, flags = '') => {
      const { stdout } = await run(`cd ${folder}; hutch mcp-config claude-code ${flags}`, env);
      return new URL(JSON.parse(stdout).mcpServers.hutch.url).searchParams.get('sandbox');
    };
    fs.symlinkSync(`${shop}/src`, `${projects.top}/shortcut`);
    for (const folder of [shop, `${shop}/src`, `${projects.top}/shortcut`])
      assert.equal(await sandboxIn(folder), 'default');
    assert.equal(
      await sandboxIn(shop, { HUTCH_URL: server.url, HUTCH_KEY: server.key }),
      'default',
    );
    assert.equal(await sandboxIn(shop, {}, '-s other'), 'other');

    await server.sandbox({ name: 'reader', mounts: ['trusted:ro'] });
    await server.sandbox({ name: 'writer', mounts: ['trusted'] });
    assert.equal(await sandboxIn(at.trusted), 'writer');
    assert.equal(await sandboxIn(at.unused), 'unused');
    assert.equal(await sandboxIn(projects.add('shop-two')), 'shop-two');

    const ana = await server.addUser('ana');
    assert.equal(await sandboxIn(shop, { HUTCH_KEY: ana.key }), 'shop');
    assert.deepEqual((await ana.ok('GET', '/v1/system/env')).mounts, []);
  });

  it('is named to the model as real files', async (t) => {
    const told = async (query, version) =>
      (await connect(t, server, version, query)).getInstructions();
    for (const version of [undefined, stateless])
      assert.match(await told('', version), /in \/workspace are a person's real files.*read-only/);

    const { id } = await server.sandbox({ mounts: ['trusted'] });
    assert.match(await told(`?sandbox=${id}`), /real files/);
    assert.doesNotMatch(await told(`?sandbox=${id}`), /read-only/);
    assert.doesNotMatch(await told('?sandbox=scratch'), /real files/);
    await server.denies('GET', '/v1/sandboxes/scratch', undefined, 404);
  });

  it('refuses a commit, and says what to do instead', async (t) => {
    const client = await connect(t, server);
    for (const command of [commit, 'git add . 2>&1 | tail', 'git config a.b c'])
      assert.match(
        (await client.use('shell_exec', { command })).text,
        /for them to commit.*sandbox_fork.*writable-git/,
      );
    const { id } = await server.tool('shell_background', { command: commit });
    assert.match((await server.tool('shell_check', { id, wait: 60 })).message, /writable-git/);
    assert.doesNotMatch((await server.exec('git status; touch /proc/x')).message ?? '', /git/);

    const box = await server.sandbox({ protect: ['.git'] });
    await box.sh('git init -q');
    await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);
    assert.doesNotMatch((await box.exec(commit)).message ?? '', /writable-git/);
  });
});
