import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { awaitFile } from '../support/api.js';
import { notGvisor, onGvisor } from '../support/runtime.js';
import { sharedServer } from '../support/server.js';
import { fork, snap } from '../support/snapshots.js';
import { times } from '../support/wait.js';

describe('file tools [rootless] [gvisor] [cluster]', () => {
  const server = sharedServer();
  const write = (path, content, more) => server.tool('file_write', { path, content, ...more });
  const read = (path, more) => server.tool('file_read', { path, ...more });
  const replace = (path, search, text, more) =>
    server.tool('file_replace', { path, search, replace: text, ...more });

  it('writes, appends and reads by lines', async () => {
    const { checkpoint, ...written } = await write('a/b/c.txt', 'one\ntwo\n');
    assert.deepEqual(written, { path: '/workspace/a/b/c.txt', size: 8 });
    assert.match(checkpoint, /^ck_/);
    await write('/home/sandbox/a/b/c.txt', 'three', { append: true });
    assert.equal((await read('a/b/c.txt', { startLine: 2, endLine: 2 })).content, 'two\n');
    assert.equal((await read('a/b/c.txt', { startLine: 2 })).content, 'two\nthree');
    await server.refuses('file_read', { path: 'a/b/c.txt', startLine: 9 }, 400, /has 3 lines/);
    await server.refuses('file_read', { path: 'a/none' }, 404, /does not exist/);
  });

  const countsLinks = notGvisor('Counts of hard links');

  it('changes every name of a file that has several, in a fork too', countsLinks, async () => {
    const edits = {
      replaced: (box, path) => box.tool('file_replace', { path, search: 'old', replace: 'new' }),
      written: (box, path) => box.tool('file_write', { path, content: 'new' }),
      uploaded: (box, path) => box.ok('PUT', `/v1/files/${path}`, 'new'),
      appended: (box, path) => box.tool('file_write', { path, content: '!', append: true }),
      chmodded: (box, path) => box.ok('POST', '/v1/file/chmod', { path, mode: '0600' }),
    };
    const original = await server.sandbox();
    await original.sh(`mkdir sub; printf old >single
      for name in ${Object.keys(edits).join(' ')}; do printf old >$name; ln $name sub/; done`);
    await snap(original);

    for (const box of [await fork(original), original]) {
      const results = {};
      for (const [path, edit] of Object.entries(edits)) results[path] = await edit(box, path);
      assert.match(results.replaced.message, /\/workspace\/sub\/replaced, changed too\.$/);
      assert.equal(
        await box.sh(
          'cd sub; for f in *; do [ $f -ef ../$f ] && echo $(cat $f) $(stat -c %a $f); done',
        ),
        'old! 644\nold 600\nnew 644\nnew 644\nnew 644',
      );
      assert.equal((await edits.replaced(box, 'single')).message, undefined);
    }
  });

  it('says so when a name that it cannot reach keeps the old text', async () => {
    await server.sh('printf old >/root/store; ln /root/store cached');
    const { message } = await replace('cached', 'old', 'new');
    assert.match(message, onGvisor ? /some may keep the old/ : /stays under 1 other name /);
    assert.equal(await server.sh('cat cached /root/store'), 'newold');
  });

  it('changes no other byte of a CRLF file, a file with a BOM or a Makefile', async () => {
    const cases = [
      ['a\r\nb\r\nc', 'a\nb', 'x\ny', 'x\r\ny\r\nc'],
      ['\ufeffa = 1\n', 'a = 1', 'a = $& \\1', '\ufeffa = $& \\1\n'],
      ['all:\n\tcc a.c  \n\n', 'a.c', 'b.c', 'all:\n\tcc b.c  \n\n'],
    ];
    for (const [before, search, text, after] of cases) {
      await write('edited', before);
      assert.equal((await replace('edited', search, text)).replaced, 1);
      assert.equal((await read('edited')).content, after);
    }
  });

  it('refuses no match, and several unless asked', async () => {
    await write('twice', 'x\ny\nx\n');
    await server.refuses(
      'file_replace',
      { path: 'twice', search: 'z', replace: '' },
      422,
      /not found/,
    );
    await server.refuses(
      'file_replace',
      { path: 'twice', search: 'x', replace: '' },
      409,
      /lines 1, 3/,
    );
    assert.equal((await replace('twice', 'x', '', { replaceAll: true })).replaced, 2);
  });

  it('keeps every one of many edits at once', async () => {
    await server.sh('seq -f "<%g>" 0 29 >many');
    await times(30, (index) => replace('many', `<${index}>`, 'done'));
    assert.equal((await read('many')).content, 'done\n'.repeat(30));
  });

  it('keeps mode and owner, and never shows half a file', async () => {
    await write('run.sh', 'echo 1\n', { mode: '0755' });
    await server.sh('chown 12:34 run.sh; ln -s run.sh link.sh');
    await write('link.sh', 'echo 2\n');
    await replace('run.sh', '2', '3');
    assert.equal(await server.sh('stat -c "%a %u %g" run.sh; ./link.sh'), '755 12 34\n3');

    await write('big', 'a'.repeat(2e6));
    const watch = server.sh('until [ -e enough ]; do wc -c <big; : >watching; done | sort -u');
    await server.sh(awaitFile('watching'));
    for (const letter of 'bcdef') await write('big', letter.repeat(2e6));
    await write('enough', '');
    assert.equal(await watch, '2000000');
  });

  it('pages by whole characters', async () => {
    const text = 'aé日🙂'.repeat(5);
    await write('mixed', text);
    for (const limit of [1, 2, 3, 4, 7]) {
      let joined = '';
      for (let page = { nextOffset: 0, truncated: true }; page.truncated; joined += page.content)
        page = await read('mixed', { offset: page.nextOffset, limit });
      assert.equal(joined, text);
    }
  });

  it('never mangles a file that is not UTF-8', async () => {
    await server.sh("printf 'caf\\351 1' >latin");
    const result = await read('latin');
    assert.deepEqual([result.encoding, result.content], ['base64', 'Y2Fm6SAx']);
    assert.match(result.message, /offset 3 is not valid UTF-8/);
    await server.refuses('file_read', { path: 'latin', encoding: 'utf-8' }, 422, /base64/);
    await server.refuses(
      'file_write',
      { path: 'latin', content: '%%', encoding: 'base64' },
      400,
      /base64/,
    );
    await replace('latin', '1', '2');
    assert.equal((await read('latin')).content, 'Y2Fm6SAy');
  });

  it('takes awkward names through every tool', async () => {
    for (const name of ['a b', '日本語', '🙂', '100%25 #1?', '-rf', '$(x) "\'\\', 'new\nline']) {
      const path = `/workspace/names/${name}`;
      await write(`names/${name}`, 'needle');
      await replace(path, 'needle', 'pin');
      assert.deepEqual(
        (await server.tool('file_list', { path: 'names' })).entries.map((entry) => entry.name),
        [name],
      );
      for (const within of ['names', path])
        assert.deepEqual(
          (await server.tool('file_search', { pattern: 'pin', path: within })).matches,
          [{ path, line: 1, text: 'pin' }],
        );
      await server.tool('file_move', { src: path, dest: name });
      assert.equal((await read(name)).content, 'pin');
      await server.tool('file_delete', { path: name });
    }
  });

  it('moves and deletes with care, acting on a link itself', async () => {
    await server.sh(
      'mkdir -p m/full; cd m; echo 1 >one; echo 2 >two; touch full/x; ln -s /etc etc',
    );
    await server.refuses('file_move', { source: 'm/one', destination: 'm/two' }, 409, /overwrite/);
    await server.tool('file_move', { source: 'm/one', destination: 'm/two', overwrite: true });
    await server.tool('file_move', { source: 'm/etc', destination: '/tmp/etc' });
    await server.tool('file_delete', { path: '/tmp/etc', recursive: true });
    await server.refuses('file_delete', { path: 'm/full' }, 409, /recursive/);
    await server.tool('file_delete', { path: 'm/full', recursive: true });
    await server.refuses('file_delete', { path: '.', recursive: true }, 403);
    assert.equal(await server.sh('ls m /etc/passwd; cat m/two'), '/etc/passwd\n\nm:\ntwo\n1');
  });

  it('reaches only /workspace and /tmp', async () => {
    await server.sh('ln -s /etc out; ln -s /etc/new dangling');
    for (const path of [
      '/etc/passwd',
      '../etc/passwd',
      'out/passwd',
      'dangling',
      '/workspace2/x',
    ]) {
      await server.refuses('file_read', { path }, 403, /outside the workspace/);
      await server.refuses('file_write', { path, content: '' }, 403, /outside the workspace/);
    }
  });

  it('refuses a FIFO, a device and a link loop at once', async () => {
    await server.sh('mkfifo fifo; ln -s loop loop; ln -s /dev/zero zero');
    for (const [path, status, message] of [
      ['fifo', 400, /FIFO/],
      ['loop', 400, /loop/],
      ['zero', 403, /outside/],
    ]) {
      await server.refuses('file_read', { path }, status, message);
      await server.refuses('file_write', { path, content: 'x' }, status, message);
      await server.refuses('file_replace', { path, search: 'x', replace: '' }, status, message);
      await server.refuses('file_search', { path, pattern: 'x' }, status, message);
    }
  });

  it('lists, and searches by content and by name, honouring .gitignore', async () => {
    const box = await server.sandbox();
    await box.sh(
      "mkdir src out; echo out >.gitignore; printf 'x\\r\\nhit\\r\\n' | tee src/a.py src/b.c out/c.py; ln -s src s",
    );
    const paths = (rows) => rows.map((row) => row.path.replace('/workspace/', ''));
    const list = async (args) => (await box.tool('file_list', args)).entries;
    const search = async (args) => paths((await box.tool('file_search', args)).matches);

    assert.deepEqual(paths(await list({ recursive: true })), [
      'out',
      'out/c.py',
      's',
      'src',
      'src/a.py',
      'src/b.c',
    ]);
    const [ignore, , link] = await list({ showHidden: true });
    assert.deepEqual(
      [ignore.size, ignore.mode, ignore.isDir, link.link],
      [4, '0644', false, 'src'],
    );
    assert.deepEqual(await search({ pattern: '^hit$' }), ['src/a.py', 'src/b.c']);
    for (const filePattern of ['*.py', '**/*.py', '*/*.py'])
      assert.deepEqual(await search({ filePattern }), ['src/a.py'], filePattern);
    assert.deepEqual(await search({ pattern: '--help' }), []);
    await box.refuses('file_search', { pattern: '(' }, 400, /unclosed group/);
  });

  it('names the right file for a match after a file that turns out to be binary', async () => {
    const box = await server.sandbox();
    await box.sh("(echo hit; seq 100000; printf '\\0') | tee a >b");
    const { matches } = await box.tool('file_search', { pattern: 'hit' });
    assert.deepEqual(
      matches.map((row) => row.path),
      ['/workspace/a', '/workspace/b'],
    );
  });

  it('describes a file, and changes its mode', async () => {
    await server.sh('cp /usr/bin/true program');
    await server.ok('POST', '/v1/file/chmod', { path: 'program', mode: '0700' });
    const info = await server.tool('file_info', { path: 'program' });
    assert.equal(
      `${info.sha256} ${info.size} ${info.mode}`,
      await server.sh('echo $(sha256sum <program | cut -c-64) $(stat -c "%s 0%a" program)'),
    );
    assert.equal(info.mode, '0700');
    assert.match(info.type, /^ELF 64-bit/);
    assert.ok(info.strings.some((text) => text.includes('ld-linux')));
    assert.equal((await server.tool('file_info', { path: '.' })).type, 'directory');
  });

  it(
    'caps a list and a search of 100,000 files, and says so',
    notGvisor('Many hard links'),
    async () => {
      const box = await server.sandbox();
      const code = `import os
for folder in range(100):
    os.mkdir(str(folder))
    open(f"{folder}/0", "w").write("needle")
    for name in range(1, 1000): os.link(f"{folder}/0", f"{folder}/{name}")`;
      assert.equal(
        (await box.tool('code_run', { language: 'python', code, timeout: 120 })).exitCode,
        0,
      );

      const calls = [
        ['file_list', { recursive: true }],
        ['file_search', { pattern: 'needle' }],
        ['file_search', { filePattern: '*' }],
      ];
      for (const [tool, args] of calls) {
        const { entries, matches, truncated, message } = await box.tool(tool, args);
        assert.deepEqual([(entries ?? matches).length, truncated], [5000, true]);
        assert.match(message, /Truncated at 5000/);
      }
      await server.tool('sandbox_delete', { id: box.id });
    },
  );
});
