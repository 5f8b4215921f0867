import assert from 'node:assert/strict';
import { before, describe, it } from 'node:test';
import { assertRefusal } from '../support/api.js';
import { HARDENED, enterApp, openApp } from '../support/apps.js';
import { fixture } from '../support/fixture.js';
import { entriesOf } from '../support/history.js';
import { sharedServer } from '../support/server.js';
import { times, until } from '../support/wait.js';

const showFile = (box, body) => box.request('POST', '/v1/vscode/open', { body });

// The first on the PATH.
const pretend = (box, program, script) =>
  box.sh(`printf '#!/bin/sh\\n%s\\n' "$SCRIPT" | install /dev/stdin /usr/local/sbin/${program}`, {
    env: { SCRIPT: script },
  });

describe('apps', () => {
  const server = sharedServer();

  describe('that work', () => {
    let box;
    before(async () => (box = await server.sandbox({ ...HARDENED, env: { FLAVOUR: 'plum' } })));

    it('serves JupyterLab, once for many callers, and again after it dies', async () => {
      const pattern = "'[j]upyter-lab$'";
      assert.equal((await box.exec(`pgrep -f ${pattern}`)).stdout, '');
      const [{ json: link }] = await times(3, () => openApp(box, 'jupyter'));
      assert.ok(Math.abs(Date.parse(link.expiresAt) - Date.now() - 12 * 3600e3) < 120e3);
      const pid = await box.sh(`pgrep -f ${pattern}`);
      assert.match(pid, /^\d+$/);

      const variables = await box.sh(`tr '\\0' '\\n' </proc/${pid}/environ`);
      assert.match(variables, /^FLAVOUR=plum$/m);
      assert.match(variables, /^https_proxy=/m);
      assert.doesNotMatch(variables, /^(PAGER|HUTCH_REQUEST_ID)=/m);

      const { page, request } = await enterApp(server, link.url);
      assert.match(page.text, /<title>JupyterLab/);
      assert.doesNotMatch(page.headers['content-security-policy'], /frame-ancestors 'self'[;,]/);
      const note = { type: 'file', format: 'text', content: 'hello' };
      assert.equal((await request('PUT', '/api/contents/note.txt', note)).status, 201);
      assert.equal((await request('POST', '/api/contents/note.txt/checkpoints')).status, 201);
      assert.equal(await box.sh('ls -A'), 'note.txt');
      const [saved] = await entriesOf(box);
      assert.deepEqual([saved.source, saved.detail], ['editor', 'JupyterLab']);
      assert.deepEqual((await box.ok('GET', '/v1/ports')).ports, []);

      await box.sh(`kill -9 ${pid}; while [ -e /proc/${pid} ]; do sleep 0.02; done`);
      assert.equal((await request('GET', '/api/contents/note.txt')).json.content, 'hello');
    });

    it('redirects from /jupyter/ to its own origin', async () => {
      const response = await server.request('GET', `/s/${box.id}/jupyter/`);
      assert.equal(response.status, 302, response.text);
      assert.equal(response.headers.location, response.json.url);
      assert.match(new URL(response.json.url).host, new RegExp(`^\\d+-${box.id}\\.`));
    });

    it('serves VS Code and shows files in it, or says how to add it', async (t) => {
      const response = await server.request('GET', `/s/${box.id}/code-server/`);
      if ((await box.exec('command -v code-server')).exitCode !== 0) {
        t.diagnostic('This image has no code-server, so only the message is checked.');
        return assertRefusal(response, 422, /micromamba.*CODE_SERVER=/);
      }

      assert.equal(response.status, 302, response.text);
      assert.match(new URL(response.headers.location).host, new RegExp(`^61081-${box.id}\\.`));
      const { page } = await enterApp(server, response.headers.location);
      assert.match(page.text, /vscode-workbench-web-configuration/);
      assert.doesNotMatch(page.text, /serviceUrl/, 'the marketplace is off');

      await box.sh('touch "a b#.txt"');
      const shown = showFile(box, { path: 'a b#.txt', line: 7 });
      const code = fixture('window.cjs');
      const { id } = await box.tool('code_run', { language: 'nodejs', code, background: true });
      assert.deepEqual((await shown).json, { path: '/workspace/a b#.txt' });
      const told = async () => (await box.tool('shell_check', { id })).output;
      await until(async () => (await told()).includes('"file:///workspace/a%20b%23.txt:7"'));
    });
  });

  it('says how to add one that is missing', async () => {
    const box = await server.sandbox();
    await box.sh(`rm -rf /usr/local/bin/code-server /usr/bin/Xtigervnc \
      /usr/lib/python3/dist-packages/jupyterlab`);
    assertRefusal(
      await openApp(box, 'code-server'),
      422,
      /no code-server.*micromamba.*CODE_SERVER=/,
    );
    assertRefusal(await openApp(box, 'jupyter'), 422, /pip install jupyterlab/);
    assertRefusal(await box.request('GET', '/vnc/'), 422, /tigervnc-standalone-server/);
    assertRefusal(await openApp(box, 'emacs'), 400, /code-server.*jupyter.*vnc/);
  });

  it('gives the last words of one that fails, and pauses when it keeps failing', async () => {
    const box = await server.sandbox();
    await pretend(box, 'code-server', 'echo >>/tmp/starts; seq 99999; echo no luck >&2; exit 3');
    for (let start = 0; start < 3; start++)
      assertRefusal(await openApp(box, 'code-server'), 422, /status 3.*99999\nno luck$/s);
    assertRefusal(await openApp(box, 'code-server'), 422, /keeps ending; try again in.*no luck$/s);
    assert.equal(await box.sh('wc -l </tmp/starts'), '3');
  });

  it('names the limit that one ran into', async () => {
    const box = await server.sandbox({ memory: '64m' });
    await pretend(box, 'code-server', 'exec python3 -c "bytearray(200 << 20)"');
    assertRefusal(await openApp(box, 'code-server'), 409, /memory limit of 64 MiB/);
  });

  it('refuses to show what is no file, or with no window', async () => {
    const box = await server.sandbox();
    assertRefusal(await showFile(box, { path: 'nothing' }), 404, /\/workspace\/nothing/);
    assertRefusal(await showFile(box, { path: '/tmp' }), 400, /not a file/);
    assertRefusal(await showFile(box, { path: '/etc/hosts', line: 0 }), 400, /line/);
    assertRefusal(await showFile(box, { path: '/etc/hosts' }), 409, /no VS Code window/);
  });
});
