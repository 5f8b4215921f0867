import {
  caFile,
  certificate,
  folder,
  listen,
  lookups,
  publicAddress,
  run,
} from '../support/private-network.js';
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { Readable } from 'node:stream';
import { after, before, describe, it } from 'node:test';
import { bulk } from '../support/runtime.js';
import { inSandbox, slowly } from '../support/api.js';
import { busybox } from '../support/archives.js';
import { gitOverSsh } from '../support/git.js';
import { ImageFolder } from '../support/images.js';
import { connect } from '../support/mcp.js';
import {
  notRootless,
  ownServer,
  peakMemory,
  removeFolder,
  sanitized,
  sharedServer,
} from '../support/server.js';
import { eventually, until } from '../support/wait.js';

// Every request but a GET that has reached a server.
const writes = [];

function site(request, response) {
  const path = request.url.split('?')[0].replace(/\/$/, '/index.html');
  if (request.method !== 'GET') writes.push(`${request.method} ${request.headers.host}${path}`);
  if (path.startsWith('/-/npm/')) return request.resume().on('end', () => response.end('{}'));
  if (path === '/moved') return response.writeHead(302, { location: request.url.slice(7) }).end();
  if (path === '/endless') return response.write('begun\n');
  if (path === '/upgrade') return response.end(request.headers.upgrade ?? 'none');
  if (path === '/echo') return request.pipe(response);
  if (path === '/large')
    return Readable.from(Array(bulk(300)).fill(Buffer.alloc(1 << 20))).pipe(response);
  if (path.endsWith('.html')) response.setHeader('content-type', 'text/html');
  fs.readFile(`${folder}/www${path}`, (error, bytes) =>
    path === '/index.html'
      ? response.end(`I am ${request.headers.host}\n`)
      : response.writeHead(error ? 404 : 200).end(bytes),
  );
}
await listen(http.createServer(site), 80);
await listen(http.createServer(site), 8080);
await listen(https.createServer(certificate, site), 443);
await listen(gitOverSsh(), 22);

// The host's own settings, which @packages must follow.
run(`mkdir -p www/simple/tiny www/debian package deb/DEBIAN tiny-1.dist-info sources
  echo '{"name": "tiny", "version": "1.0.0"}' >package/package.json; echo 'module.exports = "js"' >package/index.js
  tar czf www/tiny.tgz package
  echo '{"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "tiny", "version": "1.0.0",
    "dist": {"tarball": "https://npm.example.test/tiny.tgz"}}}}' >www/tiny
  printf 'Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n' >tiny-1.dist-info/METADATA; touch tiny-1.dist-info/RECORD tiny.py
  printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' >tiny-1.dist-info/WHEEL
  python3 -m zipfile -c www/tiny-1-py3-none-any.whl tiny.py tiny-1.dist-info
  echo '<a href="/tiny-1-py3-none-any.whl">tiny</a>' >www/simple/tiny/index.html
  printf 'Package: tiny\\nVersion: 1\\nArchitecture: all\\nMaintainer: test\\nDescription: test\\n' >deb/DEBIAN/control
  touch deb/from-apt; dpkg-deb --build deb www/debian/tiny.deb; cd www/debian
  { cat ../../deb/DEBIAN/control; echo Filename: tiny.deb; echo Size: $(wc -c <tiny.deb); echo SHA256: $(sha256sum <tiny.deb | cut -c-64); } >Packages
  cd ../../sources; entry() { printf 'Types: %s\\r\\nURIs: https://%s.example.test/debian\\r\\nSuites: ./\\r\\n%s\\r\\n\\r\\n' "$@"; }
  { echo '# http://comment.example.test'; entry deb apt 'Enabled: yes'; entry deb-src src 'X-Home: https://field.example.test'
    entry deb off 'Enabled: no'; entry deb off 'enabled:False'; entry deb-src off 'ENABLED: 0'; } >own.sources
  echo '# deb http://comment.example.test ./' >own.list
  for name in 'odd name.list' own.list.save; do echo 'deb http://ignored.example.test ./' >"$name"; done; cd ..
  mount --bind sources /etc/apt/sources.list.d
  printf '\\xef\\xbb\\xbf[global]\\r\\nindex_url = http://me:password@inside.example.test:8080/simple\\r\\n' >pip.conf
  printf 'registry=https://npm.example.test\\n@own:registry=https://scoped.example.test/\\ncafile=${caFile}\\n' >npmrc`);
for (const name of Object.keys(process.env).filter((name) => /^(pip_|npm_config_)/i.test(name)))
  delete process.env[name];
Object.assign(process.env, {
  PIP_CONFIG_FILE: `${folder}/pip.conf`,
  NPM_CONFIG_USERCONFIG: `${folder}/npmrc`,
});

const fetchAll = (box, ...urls) =>
  box.exec(`for url in ${urls.join(' ')}; do curl -fsm 60 $url || echo no; done`, slowly);

// Runs Python in which `dial(bytes)` gives a socket to the proxy that has sent them.
const python = (box, code) =>
  box.sh(`${inSandbox}timeout 100 python3 - <<'END'
import os, socket, time
def dial(sent):
    proxy = socket.create_connection(('127.0.0.1', int(os.environ['http_proxy'].split(':')[2])))
    proxy.sendall(sent)
    return proxy
${code}
END`);

describe('egress [rootless] [gvisor] [slow]', () => {
  const server = sharedServer([
    '--allow',
    '@packages,a.example.test,*.wild.test,git.example.test:22',
  ]);
  const agent = () => server.withKey(server.agentKey);

  it('reaches allowed hosts, and tells the agent of the others, which it never resolves', async (t) => {
    const result = await fetchAll(
      server,
      'a.example.test',
      'https://A.Example.test.',
      'x.y.wild.test',
      'wild.test',
      'a.example.test:8080',
      'https://b.example.test',
    );
    assert.equal(
      result.stdout,
      'I am a.example.test\nI am A.Example.test.\nI am x.y.wild.test\nno\nno\nno\n',
    );
    assert.deepEqual(result.networkDenied, [
      'wild.test:80',
      'a.example.test:8080',
      'b.example.test:443',
    ]);
    assert.deepEqual(
      lookups.filter((name) => /^(wild|b\.)/.test(name)),
      [],
    );
    assert.equal((await server.exec('true')).networkDenied, undefined);

    const { text } = await (
      await connect(t, server)
    ).use('shell_exec', { command: 'curl https://b.example.test' });
    assert.match(
      text,
      /b.example.test:443 is denied.*operator.*hutch tenant allow default b.example.test/,
    );
    const { id } = await server.tool('shell_background', { command: 'sleep 0.2; curl later.test' });
    assert.deepEqual((await server.tool('shell_check', { id, wait: 60 })).networkDenied, [
      'later.test:80',
    ]);

    await eventually(async () => {
      const { entries } = await server.ok('GET', '/v1/audit?operation=egress');
      const outcomeOf = (host) => entries.find(({ detail }) => detail === host).outcome;
      assert.deepEqual(['x.y.wild.test:80', 'wild.test:80'].map(outcomeOf), ['allowed', 'denied']);
    });
  });

  it('judges each request on a connection, and dials what it judged', async () => {
    assert.equal(
      await server.sh('curl -s a.example.test x.wild.test -H "Host: b.example.test"'),
      'I am a.example.test\nI am x.wild.test',
    );
    assert.match(
      await server.sh('curl -s a.example.test b.example.test'),
      /I am a.*\nb.example.test:80 is denied/,
    );
    for (const bytes of [
      'GET / HTTP/1.1',
      'CONNECT 0x7f.1:80 HTTP/1.1',
      'GET http://a.example.test@b.test/ HTTP/1.1',
      '\\x16\\x03',
    ])
      assert.match(
        await server.sh(`printf '${bytes}\\r\\n\\r\\n' | nc 127.0.0.1 \${http_proxy##*:}`),
        /^HTTP\/1.1 400/,
      );
  });

  it("keeps the sandbox's own localhost direct, and has no other way out", async () => {
    await server.tool('shell_background', { command: 'python3 -m http.server 8080' });
    await server.sh(
      'until curl -s localhost:8080 | grep Directory; do sleep 0.05; done; curl -s 127.0.0.1:8080 | grep Directory',
    );
    assert.equal((await server.exec(`curl --noproxy '*' ${publicAddress}`)).exitCode, 7);
  });

  it("installs from the host's own registries under @packages", async () => {
    const { packages } = await server.ok('GET', '/v1/system/env');
    assert.deepEqual(
      packages.filter((rule) => rule.includes('.test')),
      [
        'inside.example.test:8080',
        'npm.example.test:443',
        'scoped.example.test:443',
        'apt.example.test:443',
        'src.example.test:443',
      ],
    );

    for (const language of ['nodejs', 'python']) {
      const result = await agent().tool('code_install', { language, packages: 'tiny' });
      assert.equal(result.exitCode, 0, JSON.stringify(result));
    }
    await server.sh(`echo 'deb [trusted=yes] https://apt.example.test/debian ./' >/etc/apt/sources.list
      apt-get update && sudo apt-get install -y tiny && ls /from-apt && python -c 'import tiny' && node -e 'require("tiny")'`);
    await server.sh('pip download --no-cache-dir -i https://npm.example.test/simple -d /tmp tiny');
    assert.equal((await server.exec('grep -r password /dev/egress')).exitCode, 1);
  });

  it('installs with npm into a folder that is no project yet', async () => {
    const box = await server.sandbox();
    await box.sh('npm install tiny');
    assert.equal(
      await box.sh('ls node_modules; readlink /node_modules'),
      'tiny\n/usr/local/lib/node_modules',
    );
  });

  it("passes npm's audit to a registry, but no upload, and says what to do", async () => {
    const box = await server.sandbox();
    writes.length = 0;
    await box.sh('npm init -y && npm install tiny && npm audit');
    assert.deepEqual(
      new Set(writes.splice(0)),
      new Set(['POST npm.example.test/-/npm/v1/security/advisories/bulk']),
    );

    const published = await box.exec('npm publish --//npm.example.test/:_authToken=theirs', slowly);
    assert.notEqual(published.exitCode, 0);
    assert.deepEqual(published.networkDenied, ['npm.example.test:443']);
    assert.match(
      published.message,
      /PUT.*@packages allows only downloads.*hutch tenant allow default npm.example.test:443/,
    );
    const query = `operation=egress&outcome=denied&sandbox=${box.id}`;
    const { entries } = await server.ok('GET', `/v1/audit?${query}`);
    assert.equal(entries[0].detail, 'npm.example.test:443');

    const [secure, plain] = ['https://npm.example.test', 'http://inside.example.test:8080'];
    for (const registry of [secure, plain, `--proxytunnel ${plain}`]) {
      for (const [options, why] of [
        ['-d x', /POST, which is not a download/],
        ['-X GET -d x', /has a body/],
        ['-H "X-HTTP-Method-Override: PUT"', /overrides its method/],
        ['-H "Upgrade: websocket"', /WebSocket/],
        [`--next -sT package.json ${registry}/`, /^I am .*\n.*PUT, which is not a download/],
      ])
        assert.match(await box.sh(`curl -s ${registry} ${options}`), why);
    }
    for (const [command, why] of [
      [`curl -s -H 'Host: a.example.test' ${secure}`, /must name it as Host/],
      [`curl -sp -H 'Host: a.example.test' ${plain}`, /must name it as Host/],
      [`curl -s --request-target https://a.example.test/ ${secure}`, /ask for a path/],
      ['curl -s --connect-to ::npm.example.test: https://a.example.test', /handshake must name/],
      ['curl -sd x https://apt.example.test/-/npm/v1/security/audits', /not a download/],
    ])
      assert.match((await box.exec(command)).message, why);

    const pipelined = `proxy = dial(b''.join(b'%s ${plain}/ HTTP/1.1\\r\\n\\r\\n' % m for m in (b'GET', b'DELETE')))
print(proxy.makefile().read())`;
    assert.match(await python(box, pipelined), /DELETE, which is not a download/);
    assert.deepEqual(writes, []);
  });

  it('serves downloads from a registry to any client, on a kept connection', async () => {
    const registry = 'https://npm.example.test';
    assert.equal(
      await server.sh(
        `curl -sL -w '%{num_connects}\\n' '${registry}/moved?${registry}/' ${registry}`,
      ),
      'I am npm.example.test\n1\nI am npm.example.test\n0',
    );
    assert.equal(
      await server.sh(`curl -s ${registry}/large | (sleep 0.5; wc -c)`),
      String(bulk(300) << 20),
    );

    // A Node that is not Debian's has its own list of CAs, and adds only these.
    assert.equal(
      await server.sh(`curl -s --capath /none --cacert $NODE_EXTRA_CA_CERTS ${registry}`),
      'I am npm.example.test',
    );
    await server.tool('browser_navigate', { url: registry });
    assert.equal((await server.tool('browser_get_text')).text, 'I am npm.example.test');
  });

  it(
    'lets a rule that names a registry give everything, until it is taken away',
    notRootless('second tenant'),
    async () => {
      const allow = (network) => server.ok('PATCH', '/v1/tenants/publisher', { network });
      const upload = (box) => box.sh('curl -sd sent https://npm.example.test/echo');
      const boss = await server.addTenant('publisher', { network: { mode: 'open' } });
      const narrow = await boss.sandbox({ network: { allow: '@packages' } });
      assert.equal(await upload(boss), 'sent');
      assert.match(await upload(narrow), /this sandbox's @packages.*PATCH/);

      await allow({ allow: '@packages,npm.example.test' });
      assert.equal(await upload(boss), 'sent');
      const command = 'curl -sN https://npm.example.test/endless';
      const { id } = await boss.tool('shell_background', { command });
      assert.equal((await boss.tool('shell_check', { id, offset: 0, wait: 60 })).output, 'begun\n');

      await allow({ allow: '@packages' });
      assert.equal((await boss.tool('shell_check', { id, wait: 60 })).status, 'exited');
      const named = await boss.sandbox({ network: { allow: 'npm.example.test:443' } });
      assert.match(await upload(named), /only downloads.*operator/);
    },
  );

  it('carries git over SSH, and Chromium', async () => {
    await server.sh(
      "GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=no' git clone git@git.example.test:repo.git && ls repo/README",
    );
    assert.deepEqual(
      (await server.exec('git clone git@a.example.test:repo.git other')).networkDenied,
      ['a.example.test:22'],
    );

    await server.tool('browser_navigate', { url: 'https://a.example.test' });
    assert.equal((await server.tool('browser_get_text')).text, 'I am a.example.test');
    await server.refuses(
      'browser_navigate',
      { url: 'https://b.example.test' },
      422,
      /b.example.test:443 is denied/,
    );
  });

  it(
    "holds a sandbox to its own policy and to its tenant's, both of which change at once",
    notRootless('second tenant'),
    async () => {
      const boss = await server.addTenant('changing', { network: { allow: ['*.example.test'] } });
      await boss.denies('POST', '/v1/sandboxes', { network: { mode: 'open' } }, 403, /operator/);
      await boss.denies(
        'POST',
        '/v1/sandboxes',
        { network: { allow: 'a.example.test:22' } },
        403,
        /a.example.test:22/,
      );
      await boss.denies(
        'POST',
        '/v1/sandboxes',
        { network: { allow: 'https://a.test/' } },
        400,
        /no scheme/,
      );
      await boss.denies('PATCH', '/v1/tenants/changing', { network: { mode: 'open' } }, 403);

      const box = await boss.sandbox({ network: { mode: 'allowlist', allow: [] } });
      assert.match((await fetchAll(box, 'a.example.test')).message, /own policy.*PATCH/);
      for (const [client, path] of [
        [boss, `/v1/sandboxes/${box.id}`],
        [server, '/v1/tenants/changing'],
      ]) {
        await boss.ok('PATCH', `/v1/sandboxes/${box.id}`, { network: { allow: 'a.example.test' } });
        const { id } = await box.tool('shell_background', {
          command: 'curl -sN https://a.example.test/endless',
        });
        assert.equal(
          (await box.tool('shell_check', { id, offset: 0, wait: 60 })).output,
          'begun\n',
        );

        await client.ok('PATCH', path, { network: { mode: 'none' } });
        assert.equal((await fetchAll(box, 'a.example.test')).stdout, 'no\n');
        assert.equal((await box.tool('shell_check', { id, wait: 60 })).status, 'exited');
      }
    },
  );

  it(
    "when open, reaches any public address, but a private one only by the operator's word",
    notRootless('second tenant'),
    async (t) => {
      const boss = await server.addTenant('open', { network: { mode: 'open' } });
      const result = await fetchAll(
        boss,
        `${publicAddress}:8080`,
        'inside.test:8080',
        'own.test',
        'nowhere.test',
      );
      assert.equal(result.stdout, `I am ${publicAddress}:8080\nno\nno\nno\n`);
      assert.deepEqual(result.networkDenied, ['inside.test:8080', 'own.test:80']);
      assert.match(result.message, /private[^]*nowhere.test:80 is allowed, but.*not found/);

      const network = { allow: ['inside.test:8080'] };
      const box = await boss.sandbox({ network });
      assert.equal((await fetchAll(box, 'inside.test:8080')).stdout, 'no\n');
      await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { network });
      assert.equal((await fetchAll(box, 'inside.test:8080')).stdout, 'I am inside.test:8080\n');

      for (const [rule, expected] of [
        ['inside.test', 'no\n'],
        ['inside.test:80', 'I am inside.test\n'],
        ['127.0.0.0/8', 'I am inside.test\n'],
      ]) {
        await server.ok('PATCH', '/v1/tenants/open', { network: { mode: 'open', allow: [rule] } });
        assert.equal((await fetchAll(boss, 'inside.test')).stdout, expected, rule);
      }

      const model = await connect(t, { ...server, agentKey: server.key });
      assert.match((await model.use('sandbox_create', { network })).text, /does not allow/);
    },
  );

  it('streams both ways in flat memory, takes many connections, and outlasts the relay [plain]', async () => {
    assert.equal(
      await server.sh('curl -s https://a.example.test/large | (sleep 0.5; wc -c)'),
      String(bulk(300) << 20),
    );
    await server.sh(`head -c 20M /dev/urandom >noise; curl -sT - a.example.test/echo <noise | cmp - noise &&
      curl -sT noise a.example.test/echo | cmp - noise`);
    assert.ok(peakMemory(server.pid('relay')) < (sanitized ? 600e6 : 40e6));
    const many =
      'curl -sZ --parallel-immediate --parallel-max 300 -H "Connection: close" "a.example.test/tiny?[1-300]" | wc -l';
    assert.equal(await server.sh(inSandbox + many), '600');

    await server.kill('relay');
    assert.equal(await server.sh('curl -s a.example.test'), 'I am a.example.test');
  });

  it('passes on no offer of a protocol that it cannot carry', async () => {
    const offered = (name) =>
      server.sh(`curl -s -H 'Connection: upgrade' -H 'Upgrade: ${name}' a.example.test/upgrade`);
    assert.deepEqual([await offered('h2c'), await offered('websocket')], ['none', 'websocket']);
  });

  it(
    'drops a private address that was disallowed while it was being dialled',
    notRootless('second tenant'),
    async (t) => {
      // Its queue is full, so it answers nobody until it is told to.
      const busy = spawn('python3', [
        '-uc',
        `import socket
door = socket.create_server(('127.0.0.1', 8081), backlog=0)
first = socket.create_connection(('127.0.0.1', 8081))
input('full'); door.accept(); door.accept()[0].send(b'HTTP/1.0 200 OK\\r\\n\\r\\nreached')`,
      ]);
      t.after(() => busy.kill());
      await once(busy.stdout, 'data');

      const boss = await server.addTenant('late', {
        network: { mode: 'open', allow: 'inside.test:8081' },
      });
      const answer = boss.exec('curl -s inside.test:8081', slowly);
      await until(() => run('ss -Htn state syn-sent dport 8081'));
      await server.ok('PATCH', '/v1/tenants/late', { network: { mode: 'open' } });
      busy.stdin.end('\n');
      assert.deepEqual((await answer).networkDenied, ['inside.test:8081']);
    },
  );

  it('spends little on a request that trickles in', async () => {
    const ticks = () =>
      Number(fs.readFileSync(`/proc/${server.pid('relay')}/stat`, 'utf8').split(' ')[13]);
    const before = ticks();
    await python(
      server,
      `for start in b'GET', b'PUT http://a.example.test/endless HTTP/1.1\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n':
    proxy = dial(start + b'\\r' * 60000)
    proxy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for i in range(400): proxy.send(b'\\r'); time.sleep(0.001)`,
    );
    assert.ok(ticks() - before < 25, String(ticks() - before));
  });

  it('counts a change of host as a new connection', async () => {
    const hopping = `began = time.time()
proxy = dial(b''.join(b'GET http://%d.wild.test/ HTTP/1.1\\r\\n\\r\\n' % i for i in range(250)))
seen = b''
while b'I am 249' not in seen: seen += proxy.recv(999)
print(time.time() - began)`;
    const seconds = Number(await python(server, hopping));
    assert.ok(seconds > 0.9, String(seconds));
  });

  it('gives the whole answer to a client that is still sending', async () => {
    const upload = `proxy = dial(b'PUT http://b.test/ HTTP/1.1\\r\\nContent-Length: 20000000\\r\\n\\r\\n' + bytes(20000000))
print(proxy.recv(12).decode())`;
    assert.equal(await python(server, upload), 'HTTP/1.1 403');
  });

  it("goes through the operator's upstream proxy", async (t) => {
    const seen = [];
    const note = ({ method, url, headers }) =>
      seen.push(`${method} ${url} ${atob(headers['proxy-authorization'].slice(6))}`);
    const upstream = http.createServer(
      (request, response) => note(request) && response.end('relayed\n'),
    );
    upstream.on('connect', (request, client) => {
      note(request);
      client.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(net.connect(443, '127.0.0.1')).pipe(client);
    });
    await listen(upstream, 3128);

    process.env.PROXY_SERVER = 'http://me:p%40ss@127.0.0.1:3128';
    const other = await ownServer(t, ['--allow', 'open,inside.test:8080']).start();
    delete process.env.PROXY_SERVER;
    const { stdout } = await fetchAll(
      other,
      'a.example.test/x',
      'https://nowhere.example.test',
      'inside.test',
      'inside.test:8080',
    );
    assert.equal(stdout, 'relayed\nI am nowhere.example.test\nno\nI am inside.test:8080\n');
    assert.match(await other.sh('curl -sX TRACE a.example.test'), /TRACE is refused/);
    assert.deepEqual(seen, [
      'GET http://a.example.test/x me:p@ss',
      'CONNECT nowhere.example.test:443 me:p@ss',
    ]);
    assert.doesNotMatch(await other.sh('env'), /p(%40|@)ss/);

    await other.ok('PATCH', '/v1/tenants/default', { network: { allow: '@packages' } });
    assert.equal(await other.sh('curl -s https://npm.example.test'), 'I am npm.example.test');
    assert.equal(seen.at(-1), 'CONNECT npm.example.test:443 me:p@ss');
    assert.match(await other.sh('curl -sd x https://npm.example.test'), /only downloads/);
  });

  it('keeps a change to the first tenant until --allow itself changes', async (t) => {
    const other = await ownServer(t, ['--allow', 'a.test']).start();
    const restart = async (flags) => {
      await other.stop();
      await other.start(flags);
      return (await other.ok('GET', '/v1/tenants/default')).network;
    };
    await other.ok('PATCH', '/v1/tenants/default', { network: { allow: 'b.test' } });
    assert.deepEqual(await restart(), { mode: 'allowlist', allow: ['b.test'] });
    assert.deepEqual(await restart([]), { mode: 'none' });
    assert.deepEqual((await fetchAll(other, 'b.test')).networkDenied, ['b.test:80']);
  });
});

describe('an image build [rootless] [gvisor] [slow]', () => {
  const images = new ImageFolder();
  before(() => images.import('busybox', busybox()));
  after(() => removeFolder(images.home));

  const build = (flags, lines, env) =>
    images.ok(`build made - --base busybox${flags}`, lines.join('\n'), env);
  const get = (url) => `wget -qO- ${url} 2>/dev/null || echo no`;

  it("has only its proxy, and downloads from the host's registries", async () => {
    writes.length = 0;
    lookups.length = 0;
    const { stdout, stderr } = await build('', [
      get('http://inside.example.test:8080'),
      get('--post-data x http://inside.example.test:8080'),
      get('http://b.example.test'),
      get('http://b.example.test'),
      get('-Y off http://127.0.0.1:8080'),
      get(`-Y off http://${publicAddress}`),
    ]);
    assert.match(stdout, /^I am inside.example.test:8080\n(no\n){5}Built/);
    assert.match(
      stderr,
      /^hutch: .*only downloads.*\nhutch: .* Add "b.example.test" to the build's --allow.*\n$/,
    );
    assert.deepEqual(writes, []);
    assert.ok(!lookups.includes('b.example.test'));
  });

  it("reaches what --allow names, through the caller's proxy", async () => {
    const upstream = http.createServer(({ url }, response) => response.end(`relayed ${url}\n`));
    await listen(upstream, 3129);
    const { stdout, stderr } = await build(
      ' --allow open,inside.test:8080',
      ['http://b.example.test', 'http://inside.test:8080', 'http://inside.test'].map(get),
      { https_proxy: 'http://127.0.0.1:3129' },
    );
    assert.match(stdout, /^relayed http:..b.example.test.\nI am inside.test:8080\nno\nBuilt/);
    assert.match(stderr, /its address is private. Add "inside.test:80"/);
  });

  it('installs with pip, npm and apt on the default image', async () => {
    // Its failure at the end saves linking all the files of the base.
    await images.refuses(
      'build made -',
      `echo 'deb [trusted=yes] https://apt.example.test/debian ./' >/etc/apt/sources.list
      apt-get update; apt-get install -y tiny; pip install tiny; npm install -g tiny
      ls /from-apt; python -c 'import tiny'; node -e 'require("tiny")'; exit 42`,
      /^hutch: made was not built: the script exited with status 42\n$/,
    );
  });
});
