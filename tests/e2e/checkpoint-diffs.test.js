// snapshot_diff of checkpoints, and the whole patch, against real git.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { connect } from '../support/mcp.js';
import { sharedServer } from '../support/server.js';
import { GIT, SURVEY, rows, step } from '../support/undo.js';

const BEFORE = `seq 100 >text; printf 'no end' >open; printf 'a\\r\\nb\\r\\n' >dos; : >empty-goes
  printf 'caf\\xe9\\n' >latin; head -c 5000 /dev/urandom | tee blob >blob-goes; echo run >tool
  ln -s text link; ln -s text link-to-file; echo x >to-link; echo x >to-folder; echo x >emptied
  mkdir to-file; echo z >to-file/z; echo 1 | tee 'a b' $'q"\\\\\\t' $'new\\nline' $'\\xff' >größe`;
const AFTER = `sed -i '5d;90s/$/ more/' text; printf 'still none' >open; printf 'a\\r\\nc\\r\\n' >dos
  rm -r empty-goes blob-goes link-to-file to-folder to-file; : >empty-comes; : >emptied
  printf 'th\\xe9\\n' >latin; head -c 3001 /dev/urandom | tee blob >blob-comes; chmod +x tool
  ln -sfn open link; echo f >link-to-file; ln -sf text to-link; mkdir to-folder; echo i >to-folder/i
  echo f >to-file; echo 2 | tee 'a b' $'q"\\\\\\t' $'new\\nline' $'\\xff' >größe`;

describe('the diff of checkpoints', () => {
  const server = sharedServer();
  const download = (box, query) => box.request('GET', `/v1/history/patch?${query}`);

  it('applies with git apply, forwards and backwards [rootless] [gvisor] [cluster]', async () => {
    const box = await server.sandbox();
    const from = await step(box, `${BEFORE}; cp -a . /tmp/copy`);
    const before = await box.sh(SURVEY);
    const to = await step(box, AFTER);
    const after = await box.sh(SURVEY);

    const diff = await box.tool('snapshot_diff', { from, patch: true });
    assert.equal(diff.truncated, false);
    const back = await box.tool('snapshot_diff', { from: to, to: from, patch: true });
    const whole = (await download(box, `from=${from}&to=${to}`)).bytes;
    assert.ok(whole.includes(Buffer.from('+th\xe9\n', 'latin1')));

    for (const [patch, expected] of [
      [Buffer.from(diff.patch), after],
      [Buffer.from(back.patch), before],
      [whole, after],
    ]) {
      const command = `cd /tmp/copy; base64 -d <<<${patch.toString('base64')} | git apply`;
      assert.equal(await box.sh(`${command} && ${SURVEY}`), expected);
    }
  });

  it('puts source first, folds the rest, and narrows [cluster]', async (t) => {
    const box = await server.sandbox();
    const from = await step(box, `git init -q; echo 1 >z.c; git add .; ${GIT} commit -qm 1`);
    await step(box, `echo 2 >z.c; ${GIT} commit -qam 2; mkdir node_modules; printf '\\0' >b.bin`);
    await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);

    const diff = await box.tool('snapshot_diff', { from, patch: true });
    const expected = ['added b.bin', 'modified z.c', 'modified .git', 'added node_modules'];
    assert.deepEqual(rows(diff), expected);
    assert.ok(diff.changes[2].count > 3);
    assert.match(
      diff.patch,
      /^# Left out: \.git \(folded.*\n# Left out: node_modules .*\ndiff.*z\.c/,
    );
    assert.equal((await box.ok('GET', `/v1/sandboxes/${box.id}`)).state, 'stopped');

    const narrow = async (more) => rows(await box.tool('snapshot_diff', { from, ...more }));
    assert.deepEqual(await narrow({ path: '/workspace/z.c' }), ['modified z.c']);
    assert.deepEqual(await narrow({ paths: ['b.bin', '.git/index'] }), [
      'modified .git/index',
      'added b.bin',
    ]);
    await box.refuses('snapshot_diff', { from, path: '/etc' }, 400, /only \/workspace/);
    await box.tool('snapshot_create', { name: 'whole' });
    await box.refuses('snapshot_diff', { from, to: 'whole' }, 400, /two checkpoints/);

    const client = await connect(t, server, undefined, `?sandbox=${box.id}`);
    const { text } = await client.use('snapshot_diff', { from, patch: true });
    assert.match(text, /\nmodified \/workspace\/\.git\/ \(changes in it: \d+\)\n/);
    assert.match(text, /\n-1\n\+2\n[^]*\nBinary files differ\n$/);
  });

  it('keeps to its budget, while the download has it all', async () => {
    const box = await server.sandbox();
    const from = await step(box, 'seq 400000 >long; cp -a . /tmp/copy');
    await step(
      box,
      'seq 2 400001 >long; head -c 2M /dev/urandom >a; echo s >s; truncate -s 17M huge',
    );

    const diff = await box.tool('snapshot_diff', { from, patch: true });
    assert.deepEqual(
      [diff.truncated, diff.patch.match(/^diff .*/gm)],
      [true, ['diff --git a/s b/s']],
    );
    const { bytes, text } = await download(box, `from=${from}`);
    assert.match(text.slice(0, 100), /^# Left out: huge \(not saved: /);
    await box.ok('PUT', '/v1/files//tmp/all.patch', bytes);
    assert.equal(
      await box.sh('cd /tmp/copy; git apply ../all.patch; diff -r . /workspace; true'),
      'Only in /workspace: huge',
    );
  });
});
