import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { guestPeak } from '../env/gvisor/support.js';
import { bulk, notGvisor } from '../support/runtime.js';
import { assertRefusal, inSandbox } from '../support/api.js';
import { peakMemory, sanitized, sharedServer } from '../support/server.js';
import { MAKE_TREE, SURVEY_TREE, beginUploads } from '../support/uploads.js';
import { eventually, until } from '../support/wait.js';

describe('raw files, archives and links [rootless] [gvisor] [cluster]', () => {
  const server = sharedServer();
  const put = (path, body, headers) =>
    server.request('PUT', `/v1/files/${path}`, { body, headers });
  const get = (path, headers) => server.request('GET', `/v1/files/${path}`, { headers });

  it('carries any bytes under any name, as an attachment', async () => {
    const bytes = randomBytes(300000);
    for (const name of ['a b+c', '日本語🙂', '100%25 #1?', '-rf', 'x"\r\ny.html']) {
      const path = `dir/${encodeURIComponent(name)}`;
      const { checkpoint, ...written } = (await put(path, bytes)).json;
      assert.deepEqual(written, { path: `/workspace/dir/${name}`, size: 300000 });
      assert.match(checkpoint, /^ck_/);
      const { headers, bytes: back } = await get(path);
      assert.ok(back.equals(bytes));
      assert.equal(
        decodeURIComponent(headers['content-disposition']),
        `attachment; filename*=UTF-8''${name}`,
      );
      assert.deepEqual(
        [headers['content-type'], headers['x-content-type-options']],
        ['application/octet-stream', 'nosniff'],
      );
    }
    assert.equal((await put('empty', '')).json.size, 0);
    assert.equal((await get('empty')).status, 200);
    assertRefusal(await get('none'), 404);
    assertRefusal(await get('dir'), 400, /folder/);
    assertRefusal(await get('/etc/passwd'), 403, /outside/);
  });

  it('serves ranges, and takes parts', async () => {
    await put('digits', '0123456789');
    const cases = [
      ['2-4', 206, '234'],
      ['7-', 206, '789'],
      ['-2', 206, '89'],
      ['8-99', 206, '89'],
      ['0-1,4-5', 200, '0123456789'],
    ];
    for (const [range, status, text] of cases) {
      const response = await get('digits', { range: `bytes=${range}` });
      assert.deepEqual([response.status, response.text], [status, text]);
    }
    assertRefusal(await get('digits', { range: 'bytes=10-' }), 416, /10 bytes/);

    const { headers } = await get('digits', { range: 'bytes=2-4' });
    assert.equal(headers['content-range'], 'bytes 2-4/10');
    const resume = { range: 'bytes=5-', 'if-range': headers.etag };
    assert.equal((await get('digits', resume)).text, '56789');
    await put('digits', 'def', { 'content-range': 'bytes 3-5/6' });
    await put('digits', 'abc', { 'content-range': 'bytes 0-2/6' });
    assert.equal((await get('digits', resume)).text, 'abcdef');
    assertRefusal(await put('digits', 'toolong', { 'content-range': 'bytes 0-2/6' }), 400);
  });

  it('keeps the old file, and its mode, unless a whole new one arrives', async () => {
    const box = await server.sandbox({ disk: '16m' });
    await box.tool('file_write', { path: 'kept', content: 'old', mode: '0755' });

    for (const headers of [{}, { 'content-length': 9e6 }]) {
      const [body, cut] = [new PassThrough(), new AbortController()];
      const upload = box.request('PUT', '/v1/files/kept', { body, headers, signal: cut.signal });
      body.write(Buffer.alloc(1e6));
      await until(async () => (await box.sh('find . -size +500k')) !== '');
      cut.abort();
      await assert.rejects(upload);
      await until(async () => (await box.sh('ls -A')) === 'kept');
    }
    assertRefusal(
      await box.request('PUT', '/v1/files/kept', { body: Buffer.alloc(17 << 20) }),
      507,
      /disk limit/,
    );
    assert.equal(await box.sh('cat kept'), 'old');

    await box.request('PUT', '/v1/files/kept', { body: 'new' });
    assert.equal(await box.sh('stat -c %a kept; cat kept'), '755\nnew');
  });

  it(`streams ${bulk(1024)} MiB each way, with the workers and the guest under 50 MB [plain]`, async () => {
    const box = await server.sandbox();
    const block = randomBytes(1 << 20);
    const blocks = Array(sanitized ? 64 : bulk(1024)).fill(block);
    const expected = blocks
      .reduce((hash) => hash.update(block), createHash('sha256'))
      .digest('hex');

    await box.ok('PUT', '/v1/files/big', Readable.from(blocks));
    const hash = createHash('sha256');
    for await (const piece of await box.open('GET', '/v1/files/big')) hash.update(piece);
    assert.equal(hash.digest('hex'), expected);

    const workers = server.parts().filter((part) => part.startsWith('worker'));
    for (const peak of [guestPeak(server, box), ...workers.map((w) => peakMemory(server.pid(w)))])
      assert.ok(peak < (sanitized ? 500e6 : 50e6));

    const broken = await box.open('GET', '/v1/archive');
    await server.tool('sandbox_delete', { id: box.id });
    await assert.rejects(buffer(broken), /aborted/);
  });

  for (const format of ['tar.gz', 'zip']) {
    it(`moves a folder out and in as ${format}`, async () => {
      const [from, to] = [await server.sandbox(), await server.sandbox()];
      await from.sh(`mkdir -p p/{empty,src}; cd p; seq 99999 >'src/日本 #1%'; echo x >-rf; chmod 755 ./-rf
        ln -s ../-rf src/link; touch .hidden; touch -d 2020-01-02 ./-rf; mkfifo /tmp/f; mv /tmp/f fifo`);
      await to.sh('mkdir -p q/src; echo mine >q/src/mine; echo old >q/-rf');

      const { bytes, headers } = await from.request('GET', `/v1/archive?path=p&format=${format}`);
      assert.ok(headers['content-disposition'].endsWith(`p.${format}`));
      await to.ok('PUT', '/v1/archive?path=q', bytes);
      assert.equal(await to.sh('cat q/src/mine; rm q/src/mine'), 'mine');

      const survey =
        "find . -mindepth 1 ! -type p -printf '%p %y %m %l\\n' | sort; cat src/* | cksum; date -r ./-rf";
      const original = await from.sh(survey, { workDir: 'p' });
      assert.equal(await to.sh(survey, { workDir: 'q' }), original);

      await to.ok('PUT', '/v1/files/a', bytes);
      await to.sh(format === 'zip' ? 'unzip a -d by-hand' : 'mkdir by-hand; tar xzf a -C by-hand');
      await to.ok('POST', '/v1/file/extract', { path: 'a', to: 'by-hutch' });
      for (const workDir of ['by-hand', 'by-hutch'])
        assert.equal(await to.sh(survey, { workDir }), original);

      const cut = await to.request('PUT', '/v1/archive?path=cut', {
        body: bytes.subarray(0, 20000),
      });
      assertRefusal(cut, 400, /nothing was unpacked/);
    });
  }

  it('a tar.gz keeps hard links, holes, modes and outward links', notGvisor('Holes'), async () => {
    const box = await server.sandbox({ disk: '256m' });
    await box.sh(`${MAKE_TREE}; ln -s /etc tree/out`);
    const original = await box.sh(SURVEY_TREE, { workDir: 'tree' });
    assert.match(original, /^\.\/one 664 2 4$/m);
    assert.doesNotMatch(original, /filled/);

    const { bytes } = await box.request('GET', '/v1/archive?path=tree');
    await box.ok('PUT', '/v1/files/a', bytes);
    await box.sh('mkdir -m 750 by-hutch by-hand; tar xzf a -C by-hand');
    await box.ok('PUT', '/v1/archive?path=by-hutch', bytes);
    for (const workDir of ['by-hand', 'by-hutch'])
      assert.equal(await box.sh(SURVEY_TREE, { workDir }), original);

    await box.sh('mkdir -m 2755 s; touch s/id; chmod 6755 s/id; tar cf a s');
    await box.ok('POST', '/v1/file/extract', { path: 'a', to: 'plain' });
    assert.equal(await box.sh('stat -c %a plain/s plain/s/id'), '755\n755');
  });

  it('packs nothing of an upload that is under way', async (t) => {
    const box = await server.sandbox();
    await box.sh('touch old');
    t.after(await beginUploads(box));
    await box.ok('PUT', '/v1/files//tmp/a', (await box.request('GET', '/v1/archive')).bytes);
    assert.equal(await box.sh('tar tf /tmp/a'), 'old');
  });

  it("keeps a tar's names byte for byte, and notices a wrong checksum", async () => {
    const box = await server.sandbox();
    await box.sh(
      `mkdir p; printf x >p/$'e\\xcc\\x81'; printf y >p/$'\\xe9'; tar c --format=pax -f a -C p .`,
    );
    for (const packer of ['cat', 'gzip', 'xz']) {
      await box.sh(`${packer} <a >a.${packer}`);
      await box.ok('POST', '/v1/file/extract', { path: `a.${packer}`, to: packer });
      await box.sh(`diff -r p ${packer}`);
    }

    const { bytes } = await box.request('GET', '/v1/files/a.gzip');
    bytes[bytes.length - 8] ^= 1;
    assertRefusal(
      await box.request('PUT', '/v1/archive?path=bad', { body: bytes }),
      400,
      /damaged/,
    );
  });

  it('refuses a hostile archive, and touches nothing', async () => {
    const box = await server.sandbox({ disk: '32m' });
    await box.sh(`${inSandbox} mkdir -p /tmp/bad target; ln -s /etc target/out; echo safe >canary; cd /tmp/bad; python3 - <<'END'
import io, tarfile, zipfile
def tar(name, *entries):
    with tarfile.open(name, "w:gz") as archive:
        for path, kind, link in [("good", tarfile.REGTYPE, ""), *entries]:
            info = tarfile.TarInfo(path)
            info.type, info.linkname = kind, link
            archive.addfile(info, io.BytesIO())
F, S, H = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
tar("dotdot", ("../../canary", F, ""))
tar("absolute", ("/workspace/canary", F, ""))
tar("through-absolute-link", ("l", S, "/workspace"), ("l/canary", F, ""))
tar("through-link-chain", ("a", S, "."), ("b", S, "a/../.."), ("b/canary", F, ""))
tar("hard-link-through-link", ("l", S, "/workspace"), ("h", H, "l/canary"))
tar("through-link", ("l", S, "../.."), ("l/canary", F, ""))
tar("through-old-link", ("out/passwd", F, ""))
tar("hard-link", ("h", H, "../../canary"))
tar("device", ("n", tarfile.CHRTYPE, ""))
with zipfile.ZipFile("zip-dotdot", "w") as archive:
    archive.writestr("../../canary", "")
with zipfile.ZipFile("bomb", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("zeros", bytes(100 << 20))
open("text", "w").write("no archive")
END`);
    const survey = 'find /workspace /etc/passwd -printf "%p %s\\n" | sort';
    const before = await box.sh(survey);

    const names = (await box.sh('ls /tmp/bad')).split('\n');
    assert.equal(names.length, 12);
    for (const name of names) {
      const status = { bomb: 507, 'through-old-link': 409 }[name] ?? 400;
      const body = (await box.request('GET', `/v1/files//tmp/bad/${name}`)).bytes;
      assertRefusal(await box.request('PUT', '/v1/archive?path=target', { body }), status);
      assertRefusal(
        await box.request('POST', '/v1/file/extract', {
          body: { path: `/tmp/bad/${name}`, to: 'target' },
        }),
        status,
      );
      assert.equal(await box.sh(survey), before, name);
    }
  });

  it('gives a person with no key one file, for a while', async () => {
    const visit = (method, url, options) =>
      server.request(method, url.slice(server.url.length), {
        ...options,
        headers: { authorization: null, ...options?.headers },
      });
    const link = async (path, more) => (await server.tool('file_link', { path, ...more })).url;

    const upload = await link('in/日本 data.bin', { direction: 'upload' });
    assert.match((await visit('GET', upload)).text, /type="file"/);
    assert.equal((await visit('PUT', upload, { body: Buffer.alloc(20e6, 'x') })).json.size, 20e6);

    const download = await link('in/日本 data.bin');
    assert.equal((await visit('GET', download, { headers: { range: 'bytes=0-2' } })).text, 'xxx');
    assert.match((await visit('GET', await link('in'))).text, /^PK/);
    assertRefusal(await visit('PUT', download, { body: 'no' }), 403, /for downloading/);
    assertRefusal(await visit('GET', download.replace(/\.Wy./, '.WyA')), 403, /not valid/);
    assertRefusal(await visit('GET', `${download}?path=other`), 400);
    await server.refuses('file_link', { path: 'missing' }, 404);

    const brief = await link('in', { ttl: 1 });
    await eventually(async () => assertRefusal(await visit('GET', brief), 403, /expired/));
  });
});
