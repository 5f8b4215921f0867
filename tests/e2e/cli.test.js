import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { text } from 'node:stream/consumers';
import { after, describe, it } from 'node:test';
import { awaitFile } from '../support/api.js';
import { hutch, makeFolder, removeFolder, sharedServer } from '../support/server.js';
import { MAKE_TREE, SURVEY_TREE } from '../support/uploads.js';
import { until } from '../support/wait.js';

describe('the hutch command [postgres] [slow]', () => {
  const server = sharedServer();
  const cwd = makeFolder();
  after(() => removeFolder(cwd));

  // Runs a bash script in which `hutch` is our build, pointed at the test's server.
  function start(script, more, stdin = 'ignore') {
    const PATH = `${hutch.replace(/\/hutch$/, '')}:${process.env.PATH}`;
    const env = { PATH, HUTCH_STATE_DIR: server.dir, ...more };
    return spawn('bash', ['-c', script], { cwd, env, stdio: [stdin, 'pipe', 'pipe'] });
  }

  async function run(script, more) {
    const child = start(script, more);
    const [stdout, stderr, [status]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    return { status, stdout, stderr };
  }

  async function sh(script, more) {
    const { status, stdout, stderr } = await run(`set -eo pipefail; ${script}`, more);
    assert.deepEqual([status, stderr], [0, ''], script);
    return stdout.trimEnd();
  }

  it('exec passes streams, arguments and the exit code through', async () => {
    assert.deepEqual(await run("hutch exec 'echo out; echo err >&2; exit 7'"), {
      status: 7,
      stdout: 'out\n',
      stderr: 'err\n',
    });
    assert.equal(
      await sh(`hutch exec -w /tmp -e A='b c' sh -c 'echo "$PWD $A $0"' "it's"`),
      "/tmp b c it's",
    );
    assert.deepEqual(JSON.parse(await sh('echo in | hutch exec --json cat')), {
      exitCode: 0,
      stdout: 'in\n',
      stderr: '',
    });
    assert.equal(
      await sh('{ hutch exec yes || echo $? >status; } | head -n1; cat status'),
      'y\n141',
    );
    assert.equal(await sh('{ yes || true; } | hutch exec head -n1'), 'y');

    assert.equal(
      await sh(`hutch exec '(${awaitFile('gate')}; echo late && touch wrote; sleep 99) & echo hi'`),
      'hi',
    );
    await server.sh('touch gate');
    await until(async () => (await server.exec('rm wrote')).exitCode === 0);

    const remote = { HUTCH_URL: server.tlsUrl, HUTCH_KEY: server.agentKey };
    await sh('head -c 20M /dev/urandom >noise; hutch exec cat <noise | cmp - noise', {
      ...remote,
      HUTCH_CA_FILE: server.caFile,
    });
    assert.match((await run('hutch exec true', remote)).stderr, /--ca-file/);
  });

  it('exec exits with 255 and one line for a failure of its own', async () => {
    const cases = [
      ['-w nowhere', {}, /nowhere/],
      ['', { HUTCH_KEY: 'x' }, /not valid/],
      ['--state-dir .', {}, /no server/],
    ];
    for (const [flags, env, pattern] of cases) {
      const { status, stderr } = await run(`hutch exec ${flags} true`, env);
      assert.equal(status, 255);
      assert.match(stderr, /^hutch: .*\n$/);
      assert.match(stderr, pattern);
    }
  });

  it('exec --rm leaves no sandbox, even when interrupted', async () => {
    const before = await server.tool('sandbox_list');
    assert.equal(await sh('hutch exec --rm "touch x; ls"'), 'x');

    const child = start('exec hutch exec --rm "echo up; sleep 100"');
    await once(child.stdout, 'data');
    child.kill('SIGINT');
    assert.equal((await once(child, 'close'))[0], 130);
    assert.deepEqual(await server.tool('sandbox_list'), before);
  });

  it('shell gives a terminal of the size of ours', async (t) => {
    const child = start(
      "exec script -qec 'stty rows 33 cols 99; hutch shell' /dev/null",
      {},
      'pipe',
    );
    t.after(() => child.kill());
    const closed = once(child, 'close');
    let screen = '';
    child.stdout.on('data', (piece) => (screen += piece));
    await until(() => screen.includes('# '));
    child.stdin.write('stty size; exit 5\r');
    const [status] = await closed;
    assert.match(screen, /33 99/);
    assert.equal(status, 5);
  });

  it('creates, lists and removes sandboxes', async () => {
    const id = await sh('hutch create shop --memory 256m -e COLOUR=red');
    assert.match(await sh('hutch ls'), RegExp(`^shop +${id} +running +2 +256 MiB`, 'm'));
    await sh(`hutch exec -s shop 'touch $COLOUR "$(printf "a\\033b")"'`);
    assert.match(await sh('hutch ls shop:'), /0 {2}a\?b\n0644 +0 {2}red$/);

    const removal = await run('hutch rm nothing shop');
    assert.deepEqual([removal.status, removal.stderr.includes('"nothing"')], [1, true]);
    assert.equal(
      JSON.parse(await sh('hutch ls --json')).sandboxes.some((each) => each.id === id),
      false,
    );
  });

  it('cp copies files and folders both ways, with their modes', async () => {
    await sh(`mkdir -p tree/sub back; echo 'echo ran' >'tree/日本 #1%'; chmod 755 tree/日*; ln -s ../日* tree/sub/link
      hutch cp tree box: && hutch cp tree/日* box:/tmp/script && echo piped | hutch cp - box:piped
      hutch cp box:tree back && diff -r --no-dereference tree back/tree`);
    assert.equal(
      await sh(
        'hutch exec -s box /tmp/script; hutch cp box:/tmp/script back/; back/script; hutch cp box:piped -',
      ),
      'ran\nran\npiped',
    );

    assert.equal(
      await sh(`touch private; chmod 600 private; ln -s private alias; hutch cp box:piped alias
        stat -c %a private; cat private; hutch cp /proc/sys/kernel/ostype box:; hutch cp box:ostype -`),
      '600\npiped\nLinux',
    );

    await sh('ln -s /etc tree/out; hutch cp tree box:; rm tree/out');
    assert.equal(await sh('hutch exec -s box readlink tree/out'), '/etc');
    const { status, stderr } = await run('hutch cp box:tree partial');
    assert.deepEqual([status, /^hutch: left out "out", a link.*\n$/.test(stderr)], [0, true]);
    assert.equal(await sh('ls partial'), await sh('ls back/tree'));

    for (const [operands, pattern] of [
      ['box:none safe', /does not exist/],
      ['typo:x safe', /no sandbox/],
      ['a b', /SANDBOX:PATH/],
    ]) {
      const { status, stderr } = await run(
        `hutch cp ${operands}; status=$?; find safe* -mindepth 1 >&2; exit $status`,
      );
      assert.equal(status, 1);
      assert.match(stderr, pattern);
      assert.doesNotMatch(stderr, /^safe/m);
    }
  });

  it('cp gives the same tree after a round trip, to a user who is not root', async (t) => {
    const home = makeFolder();
    t.after(() => removeFolder(home));
    await sh(`cp ${hutch} ${home}; chown 4321 ${home}`);
    const env = { HUTCH_URL: `${server.url}/s/trip`, HUTCH_KEY: server.key, SURVEY_TREE };
    const asUser = (SCRIPT) =>
      sh(`cd ${home}; setpriv --reuid 4321 --regid 4321 --clear-groups bash -ec "$SCRIPT"`, {
        ...env,
        SCRIPT,
      });
    const survey = (folder) => asUser(`cd ${folder}; ${SURVEY_TREE}`);

    await asUser(`${MAKE_TREE}; ./hutch cp tree :; umask 077; ./hutch cp :tree new
      mkdir -m 750 merged; ./hutch cp :tree/. merged`);
    const original = await survey('tree');
    assert.equal(await sh('hutch exec "cd tree; $SURVEY_TREE"', env), original);
    for (const folder of ['new', 'merged']) assert.equal(await survey(folder), original);

    const files = `truncate -s 8M holes; echo end >>holes; chmod 664 holes; ./hutch cp holes :
      ./hutch cp :holes back; cmp holes back; stat -c %a back; du -m back
      ./hutch exec du -m holes; touch a; ln a b; ./hutch cp :tree/one a; cat b`;
    assert.equal(await asUser(files), '664\n1\tback\n1\tholes\none');
  });

  it('cp copies between two sandboxes, and makes no target for a missing source', async () => {
    const env = { MAKE_TREE, SURVEY_TREE };
    const survey = (box, folder) => sh(`hutch exec -s ${box} "cd ${folder}; $SURVEY_TREE"`, env);
    await sh(
      `hutch exec -s here "$MAKE_TREE; ln -s /etc tree/out; chmod 750 tree; echo echo ran >x; chmod 750 x; touch empty"
      hutch cp here:tree there:; hutch cp here:x there:/tmp/y; hutch cp here:empty there:
      HUTCH_SANDBOX=there hutch cp :tree here:back`,
      env,
    );
    assert.equal(await survey('there', 'tree'), await survey('here', 'tree'));
    assert.equal(await survey('here', 'back'), await survey('here', 'tree'));
    assert.equal(
      await sh(`hutch exec -s there '/tmp/y; stat -c %a tree /tmp/y; wc -c <empty'`),
      'ran\n750\n750\n0',
    );

    for (const [operands, pattern] of [
      ['here:none unmade:', /does not exist/],
      ['typo:x unmade:', /no sandbox/],
      ['here:tree there:/etc/tree', /^hutch: .*\/workspace.*\n$/],
    ]) {
      const { status, stderr } = await run(`hutch cp ${operands}`);
      assert.equal(status, 1);
      assert.match(stderr, pattern);
    }
    assert.doesNotMatch(await sh('hutch ls'), /unmade/);
  });

  it('cp --exclude leaves out names, paths and folders, in each direction', async () => {
    const list = 'find . -type f | LC_ALL=C sort | xargs';
    const exclude = `--exclude node_modules --exclude '* *.log' --exclude /dist --exclude out/`;
    await sh(`mkdir -p app/{node_modules,dist,out,src/{node_modules,dist}}; cd app
      touch {node_modules,dist,out,src/{node_modules,dist}}/f 'src/a b.log' src/{c.log,out}; cd ..
      hutch cp app lean:up ${exclude}; hutch cp app lean:all
      hutch cp lean:all down ${exclude}; hutch cp lean:all lean:across ${exclude}`);

    const kept = './src/c.log ./src/dist/f ./src/out';
    assert.equal(await sh(`cd down; ${list}`), kept);
    for (const folder of ['up', 'across'])
      assert.equal(await sh(`hutch exec -s lean 'cd ${folder}; ${list}'`), kept);
  });

  it('cp leaves nothing behind when it is ended during a download', async (t) => {
    await sh(
      'hutch exec -s big "mkdir folder; truncate -s 4G file; head -c 64M /dev/urandom >folder/a"',
    );
    for (const source of ['file', 'folder']) {
      const child = start(`mkdir -p ended; exec hutch cp big:${source} ended`);
      t.after(() => child.kill('SIGKILL'));
      const closed = once(child, 'close');
      await until(() => fs.existsSync(`${cwd}/ended`) && fs.readdirSync(`${cwd}/ended`).length);
      child.kill('SIGTERM');
      // It may have finished first.
      const [status] = await closed;
      assert.deepEqual(fs.readdirSync(`${cwd}/ended`), status === 0 ? [source] : []);
      removeFolder(`${cwd}/ended`);
    }
  });

  it('cp shows progress on a terminal when a copy takes long', async () => {
    const slow = 'for i in 1 2 3 4; do head -c 1M /dev/zero; sleep 0.5; done | hutch cp - :slow';
    assert.match(await sh(`script -qec '${slow}' /dev/null`, { SHELL: '/bin/bash' }), /\d MiB/);
  });

  it('logs follows a job across a restart of nginx, and exits as the job did', async () => {
    const command = 'echo one; until [ -e go ]; do sleep 0.05; done; echo two; exit 3';
    await server.tool('shell_background', { command, id: 'story' });
    const child = start('hutch logs -f story');
    let output = '';
    child.stdout.on('data', (piece) => (output += piece));

    await until(() => output);
    await server.kill('nginx');
    const closed = once(child, 'close');
    await server.sh('touch go');
    assert.deepEqual([(await closed)[0], output], [3, 'one\ntwo\n']);
    assert.equal(await sh('hutch logs story'), 'one\ntwo');
    assert.match(await sh('hutch logs'), /^story +exited +echo one/m);
  });

  it("mcp-config names each client's file, and a sandbox for the project", async () => {
    const print = (flags) => run(`mkdir -p web-app; cd web-app; hutch mcp-config ${flags}`);
    const expected = {
      url: `${server.url}/mcp?sandbox=web-app`,
      headers: { Authorization: `Bearer ${server.agentKey}` },
    };
    const clients = [
      ['claude-code', 'mcpServers'],
      ['cursor', 'mcpServers'],
      ['VSCode', 'servers'],
      ['trae', 'mcpServers'],
    ];
    for (const [client, key] of clients) {
      const { stdout, stderr } = await print(client);
      const { url, headers } = JSON.parse(stdout)[key].hutch;
      assert.deepEqual({ url, headers }, expected);
      assert.match(stderr, /mcp\.json[^]*NODE_EXTRA_CA_CERTS=.*ca\.crt/);
    }

    const toml = await print(
      'codex --tls | python3 -c "import json, sys, tomllib; print(json.dumps(tomllib.load(sys.stdin.buffer)))"',
    );
    assert.deepEqual(JSON.parse(toml.stdout).mcp_servers.hutch, {
      url: `${server.tlsUrl}/mcp?sandbox=web-app`,
      http_headers: expected.headers,
    });
    assert.match((await print('emacs')).stderr, /claude-code, cursor/);
    assert.match(
      (await run('mkdir 日本; cd 日本; hutch mcp-config cursor')).stdout,
      /sandbox=project-\w{8}"/,
    );
  });

  for (const options of [{}, { versionNegotiation: { mode: { pin: '2026-07-28' } } }]) {
    it(`mcp bridges the official stdio client, ${options.versionNegotiation ? 'without' : 'with'} a handshake`, async (t) => {
      const { stdout } = await run('hutch mcp-config cursor --stdio -s default');
      const client = new Client({ name: 'test', version: '1' }, options);
      await client.connect(new StdioClientTransport(JSON.parse(stdout).mcpServers.hutch));
      t.after(() => client.close());
      const exec = (command, more) =>
        client.callTool({ name: 'shell_exec', arguments: { command, timeout: 300 } }, more);

      const cancel = new AbortController();
      let progressed = false;
      const slow = exec('sleep 280', {
        signal: cancel.signal,
        onprogress: () => (progressed = true),
      });
      assert.equal((await exec('echo 日本')).content[0].text, '日本\n');
      await until(() => progressed);
      cancel.abort();
      await assert.rejects(slow);
      await until(async () => (await server.count('sleep 280')) === 0);
    });
  }

  it('saves, compares, restores, moves and forks', async () => {
    const env = { HUTCH_SANDBOX: 'undo' };
    await sh(
      'hutch exec "echo one >x"; hutch snapshot create "first try"; hutch exec "echo two >x"',
      env,
    );
    assert.match(await sh('hutch snapshot diff "first try"', env), /^modified +\/workspace\/x$/m);
    assert.match(
      await sh('hutch snapshot diff -p "first try"', env),
      /^diff --git[^]*\n-one\n\+two$/,
    );

    await sh('hutch create twin --fork undo');
    assert.match(await sh('hutch snapshot restore "first try"', env), /saved as sn_/);
    await sh(`hutch snapshot export "first try" | hutch snapshot import moved
      hutch snapshot rm "first try"; hutch create again --snapshot moved --idle-timeout 0`);
    assert.equal(
      await sh('for s in undo twin again; do hutch exec -s $s cat x; done'),
      'one\ntwo\none',
    );
    assert.match(await sh('hutch snapshot share moved'), / moved +import /);
    assert.doesNotMatch(await sh('hutch snapshot ls'), /first try/);
    assert.match((await run('hutch snapshot export nothing')).stderr, /no snapshot "nothing"/);
    assert.match((await run('hutch create --mounts a,b')).stderr, /unlike "a"/);
  });

  it('acts on the sandbox that the URL names, unless the command names another', async (t) => {
    const env = { HUTCH_URL: `${server.url}/s/named/`, HUTCH_KEY: server.key };
    const named = Object.assign(server.withKey(server.key), { pinned: 'named' });
    await named.tool('shell_background', { id: 'web', command: 'python3 -um http.server 8123' });
    await sh('echo here | hutch cp - :which; echo there | hutch cp - other:which', env);
    assert.equal(await named.sh('cat which'), 'here');

    const commands = {
      'hutch exec cat which': /^here$/,
      'HUTCH_SANDBOX=other hutch exec cat which': /^here$/,
      'hutch exec -s other cat which': /^there$/,
      'hutch exec --rm ls': /^$/,
      'echo cat which | hutch shell': /here/,
      'hutch cp :which -': /^here$/,
      'hutch ls :': / which$/,
      'hutch logs': /^web /m,
      'hutch snapshot create mark >/dev/null; hutch exec rm which; hutch snapshot diff mark':
        /deleted +\/workspace\/which/,
      'hutch snapshot restore mark >/dev/null 2>&1; hutch snapshot rm mark >/dev/null; hutch exec cat which':
        /^here$/,
      'hutch mcp-config cursor 2>&1': RegExp(`"${server.url}/mcp\\?sandbox=named"`),
      [`echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"file_read","arguments":{"path":"which"}}}' | hutch mcp`]:
        /"here/,
    };

    await named.sh('until curl -sf localhost:8123; do sleep 0.1; done');
    const forward = start('exec hutch forward 0:8123', env);
    t.after(() => forward.kill());
    const [address] = String(await once(forward.stdout, 'data')).split(' ');
    assert.equal(await (await fetch(`http://${address}/which`)).text(), 'here\n');
    for (const [command, output] of Object.entries(commands))
      assert.match(await sh(command, env), output, command);

    const wrong = await run('hutch ls', { ...env, HUTCH_URL: `${server.url}/s/named/mcp` });
    assert.match(wrong.stderr, /must end with a sandbox's name/);
  });

  it('has help for every command', async () => {
    const commands = [...(await sh('hutch --help')).matchAll(/^ {2}([a-z-]+) /gm)].map(
      (match) => match[1],
    );
    assert.equal(commands.length, 31);
    for (const command of commands) {
      const help = await sh(`hutch ${command} --help`);
      const plain = ['unshare', 'install-runsc'].includes(command);
      assert.match(help, plain ? /^Usage: / : /^Usage: [^]*--state-dir/);
    }
    assert.equal((await run('hutch ls --colour')).status, 2);
  });
});
