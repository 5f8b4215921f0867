// Prints the size of Playwright MCP's outline of each URL. It runs in a sandbox.
import { spawn } from 'node:child_process';
import readline from 'node:readline';

const flags = ['--headless', '--isolated', '--no-sandbox'];
const server = spawn(
  'node',
  ['node_modules/@playwright/mcp/cli.js', ...flags, '--executable-path=/usr/lib/chromium/chromium'],
  { stdio: ['pipe', 'pipe', 'inherit'] },
);
const lines = readline.createInterface(server.stdout)[Symbol.asyncIterator]();

async function ask(method, params) {
  server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
  for (;;) {
    const { id, result } = JSON.parse((await lines.next()).value);
    if (result?.isError) throw new Error(result.content[0].text);
    if (id) return result;
  }
}

const clientInfo = { name: 'bench', version: '1' };
await ask('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
for (const url of process.argv.slice(2)) {
  await ask('tools/call', { name: 'browser_navigate', arguments: { url } });
  const { content } = await ask('tools/call', { name: 'browser_snapshot', arguments: {} });
  console.log(Buffer.byteLength(content[0].text.match(/```yaml\n([^]*)\n```/)[1]));
}
server.stdin.end();
