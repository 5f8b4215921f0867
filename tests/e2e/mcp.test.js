import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { assertRefusal } from '../support/api.js';
import { connect, stateless } from '../support/mcp.js';
import { sharedServer } from '../support/server.js';
import { until } from '../support/wait.js';

const project = {
  'calc/add.c': 'int add(int a, int b)\n{\n    return a - b;\n}\n',
  'calc/test.c':
    '#include <stdio.h>\nint add(int, int);\n' +
    'int main(void) { int ok = add(2, 3) == 5; puts(ok ? "PASS" : "FAIL"); return !ok; }\n',
  'calc/Makefile': 'check:\n\t@cc -o test test.c add.c\n\t@./test\n',
};

describe('MCP [rootless] [cluster]', () => {
  const server = sharedServer();
  const post = (body, headers) => server.request('POST', '/mcp', { body, headers });
  const rpc = (method, params, headers) => post({ jsonrpc: '2.0', id: 0, method, params }, headers);

  for (const version of ['2025-03-26', '2025-06-18', '2025-11-25', stateless]) {
    it(`${version}: the official client writes, tests and fixes a C project`, async (t) => {
      const client = await connect(t, server, version, `?sandbox=v${version}`);
      assert.equal(client.getNegotiatedProtocolVersion(), version);
      for (const [path, content] of Object.entries(project))
        assert.equal((await client.use('file_write', { path, content })).isError, false);

      const failed = await client.use('shell_exec', { command: 'make', workDir: 'calc' });
      assert.equal(failed.isError, true);
      assert.match(failed.text, /^FAIL\n[^]*\[exit code 2\]/);

      await client.use('file_replace', { path: 'calc/add.c', search: 'a - b', replace: 'a + b' });
      const passed = await client.use('shell_exec', { command: 'make', workDir: 'calc' });
      assert.equal(passed.isError, false);
      assert.match(passed.text, /^PASS\n\[checkpoint ck_[0-9a-f]{12}\]\n$/);

      const command = `test -e ${server.dir} || pgrep 'nginx|redis' || ss -Hltn not src \${http_proxy#*//} | grep . || echo alone`;
      assert.equal((await client.use('shell_exec', { command })).text, 'alone\n');
      assert.deepEqual((await client.listResources()).resources, []);
      assert.deepEqual((await client.listPrompts()).prompts, []);
    });
  }

  for (const version of ['2025-11-25', stateless]) {
    it(`${version}: progress arrives, and cancelling stops the command`, async (t) => {
      const client = await connect(t, server, version);
      const cancel = new AbortController();
      const progress = [];
      const call = client.use(
        'shell_exec',
        { command: 'setsid sleep 201 & sleep 201', timeout: 300 },
        { signal: cancel.signal, onprogress: (note) => progress.push(note.progress) },
      );
      await until(() => progress.length > 0);
      await until(async () => (await server.count('sleep 201')) === 2);

      cancel.abort();
      await assert.rejects(call);
      await until(async () => (await server.count('sleep 201')) === 0);
    });
  }

  it('lists the tools with annotations, and narrows them by the URL', async (t) => {
    const { tools } = await (await connect(t, server)).listTools();
    const hints = Object.fromEntries(tools.map((tool) => [tool.name, tool.annotations]));
    assert.equal(hints.file_read.readOnlyHint, true);
    assert.equal(hints.sandbox_delete.destructiveHint, true);
    assert.deepEqual((await server.ok('GET', '/v1/tools')).tools, tools);

    const narrow = await connect(t, server, stateless, '?tools=sandbox,file_read');
    assert.deepEqual(
      (await narrow.listTools()).tools.map((tool) => tool.name),
      ['file_read', 'sandbox_create', 'sandbox_list', 'sandbox_delete', 'sandbox_fork'],
    );
    await assert.rejects(narrow.use('shell_exec', { command: 'true' }), /unknown tool/);
  });

  it('keeps the list of tools small, since a model reads it in every conversation', async () => {
    const { json, bytes } = await rpc('tools/list');
    assert.ok(json.result.tools.length <= 42, `${json.result.tools.length} tools`);
    assert.ok(bytes.length <= 32000, `${bytes.length} bytes`);
  });

  it('forks the default sandbox, and deletes a snapshot', async (t) => {
    const client = await connect(t, server, stateless, '?sandbox=original');
    await client.use('file_write', { path: 'note', content: 'one' });
    assert.equal((await client.use('sandbox_fork', { name: 'trial' })).isError, false);
    const seen = await client.use('shell_exec', { command: 'cat note', sandbox: 'trial' });
    assert.equal(seen.text, 'one');

    await client.use('snapshot_create', { name: 'spare' });
    assert.equal((await client.use('snapshot_delete', { snapshot: 'spare' })).isError, false);
    assert.doesNotMatch((await client.use('snapshot_list')).text, /spare/);
  });

  it('caps output for a model, and shows an image as an image', async (t) => {
    const client = await connect(t, server);
    const { text } = await client.use('shell_exec', { command: 'seq 100000' });
    assert.ok(text.length < 30000);
    assert.match(text, /^1\n2\n[^]*omitted; read them with shell_check[^]*\n100000\n$/);

    const content = Buffer.from('\x89PNG\r\n\x1a\npixels', 'latin1').toString('base64');
    await client.use('file_write', { path: 'a.png', content, encoding: 'base64' });
    const image = (await client.use('file_read', { path: 'a.png' })).content[1];
    assert.deepEqual(image, { type: 'image', data: content, mimeType: 'image/png' });
  });

  it('makes a wrong argument a result that says how to fix it', async (t) => {
    const result = await (await connect(t, server)).use('shell_exec', { cmd: 'ls' });
    assert.equal(result.isError, true);
    assert.match(result.text, /unknown argument "cmd".*command/);
  });

  it('serves 2024-11-05, and offers its own revision for an unknown one', async () => {
    const offered = async (protocolVersion) =>
      (await rpc('initialize', { protocolVersion })).json.result.protocolVersion;
    assert.equal(await offered('2024-11-05'), '2024-11-05');
    assert.equal(await offered('1999-01-01'), '2025-11-25');
  });

  it('keeps a session through the death of every worker and of Redis', async () => {
    const { headers } = await rpc('initialize', { protocolVersion: '2025-06-18' });
    const session = { 'mcp-session-id': headers['mcp-session-id'] };
    for (const part of server.parts().filter((name) => /worker|redis/.test(name)))
      await server.kill(part);

    assert.deepEqual((await rpc('ping', {}, session)).json, { jsonrpc: '2.0', id: 0, result: {} });
    assert.equal((await server.request('DELETE', '/mcp', { headers: session })).status, 200);
    assert.equal((await rpc('ping', {}, session)).status, 404);
  });

  it('answers a bare call, a batch and a browser', async () => {
    const bare = await rpc('tools/call', { name: 'shell_exec', arguments: { command: 'echo hi' } });
    assert.equal(bare.json.result.content[0].text, 'hi\n');

    const batch = [1, 'two'].map((id) => ({ jsonrpc: '2.0', id, method: 'ping' }));
    assert.deepEqual(
      (await post(batch)).json.map((response) => response.id),
      [1, 'two'],
    );
    assert.equal((await post(batch, { 'mcp-protocol-version': '2025-06-18' })).status, 400);

    const headers = { accept: 'text/html', authorization: null };
    assert.match((await server.request('GET', '/mcp', { headers })).text, /MCP endpoint/);
    assertRefusal(await server.request('GET', '/mcp'), 405);
  });

  it('gives each kind of bad message its JSON-RPC code', async () => {
    const code = async (response) => (await response).json.error.code;
    assert.equal(await code(post('{"jsonrpc":')), -32700);
    assert.equal(await code(post('['.repeat(100000))), -32700);
    assert.equal(await code(post({ id: 1, method: 'ping' })), -32600);
    assert.equal(await code(post({ jsonrpc: '2.0', id: null, method: 'ping' })), -32600);
    assert.equal(await code(rpc('nothing')), -32601);
    assert.equal(await code(rpc('tools/call', { name: 'guest_disk' })), -32602);
    assertRefusal(await post('{}', { 'content-type': 'text/plain' }), 415);
  });
});
