import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { after, before, describe, it } from 'node:test';
import { busybox } from '../support/archives.js';
import { ImageFolder, onHost } from '../support/images.js';
import { removeFolder, rootlessUid, sharedServer } from '../support/server.js';
import { until } from '../support/wait.js';

const images = new ImageFolder();
const server = sharedServer(['--image-dir', images.dir]);
before(() => images.import('busybox', busybox()));
after(() => removeFolder(images.home));

describe('image build', () => {
  const secret = 'correct-horse-battery';
  before(() => fs.writeFileSync(`${images.home}/token`, `${secret}\n`));

  it('applies a script to a base, which it shares and leaves alone', async () => {
    await images.ok(
      'build first - --base busybox -e A=1 -e B=1',
      '\ufeffmkdir -p /a/redone /a/moved /a/same\r\ncd /a\r\n' +
        'touch gone redone/old moved/x\r\necho one >edited\r\nchown 12:34 same; chmod 710 same\r\n',
    );
    const survey = () =>
      onHost('ls -lnRi --full-time a/edited; cat a/edited', images.path('first'));
    const base = survey();

    await images.ok(
      'build second - --base first -e B=2',
      `#!/bin/sh -e
      cd /a; echo $A$B >>edited; rm -r gone redone; mkdir redone; mv moved here; sleep 600 &`,
    );
    assert.equal(survey(), base);
    assert.equal(images.files('second', 'a'), '.\n./edited\n./here\n./here/x\n./redone\n./same\n');
    assert.equal(images.attributes('second'), '');
    const inode = (name) => fs.statSync(images.path(name, 'bin/busybox')).ino;
    assert.equal(inode('second'), inode('busybox'));

    const box = await server.sandbox({ image: 'second' });
    assert.equal(
      await box.sh('cat /a/edited; echo $A$B; stat -c "%u %g %a" /a/same /a/edited'),
      'one\n12\n12\n12 34 710\n0 0 644',
    );

    const listed = (await images.list()).find((image) => image.name === 'second');
    assert.match(listed.build, /^second-\d{8}T\d{6}Z-[0-9a-f]{8}$/);
    assert.equal(listed.base, images.buildOf('first'));
    assert.ok(Date.now() - Date.parse(listed.createdAt) < 60000 && listed.size > 1e6);
    assert.match((await images.ok('list')).stdout, /^second +[\d.]+ MiB +second-\S+ +first-/m);
  });

  it("gives the script secrets and the proxy's settings, and keeps no trace of either", async () => {
    const { stdout } = await images.ok(
      'build traceless - --base busybox --secret token=token',
      'echo $(cat /run/secrets/token) $https_proxy $(head -n 1 $SSL_CERT_FILE) >/dev/stderr',
    );
    assert.match(stdout, new RegExp(`^${secret} http://127.0.0.1:\\d+ -+BEGIN CERT`));
    const everything = (name) => images.files(name) + onHost('cat etc/*', images.path(name));
    assert.equal(everything('traceless'), everything('busybox'));

    await images.refuses(
      'build leaky - --base busybox --secret token=token',
      'echo "password $(cat /run/secrets/token) ." >/root/.netrc',
      /\/root\/.netrc holds the secret "token"/,
    );
  });

  it('confines the script', async () => {
    const { stdout } = await images.ok(
      'build confined - --base busybox',
      `awk '{ print $2, $3 }' /proc/self/uid_map
      echo "[$HOST_SECRET]" $$
      for attempt in 'ls ${images.home}' 'cat /proc/1/environ' 'mknod /n c 1 3' 'unshare -U true' \\
          'mount -t tmpfs none /tmp' 'chmod 666 /dev/null' 'touch /dev/egress/ca.pem'; do
        if $attempt >/dev/null 2>&1; then echo "could $attempt"; fi
      done`,
    );
    // Rootless, it has the user's own ids, but for the gap that the services take.
    const ids = rootlessUid ? '0 1\n1 65519\n65528 8' : '\\d{10} 65536';
    assert.match(stdout, new RegExp(`^${ids}\n\\[\\] 2\nBuilt`));
  });

  it('holds the script to its limits, and names the one that it reached', async () => {
    const build = 'build limited - --base busybox';
    const hoard = 'dd if=/dev/zero bs=1M count=24';
    const beyond = [
      ['--memory 64m', 'dd if=/dev/zero of=/dev/null bs=200M count=1', /--memory is 64 MiB/],
      ['--pids 16', 'for n in $(seq 32); do sleep 600 & done', /--pids is 16/],
      ['--disk 16m', `${hoard} of=/big`, /more than 16 MiB; --disk/],
      ['--disk 16m', `exec 3>/big; rm /big; ${hoard} >&3; sleep 600`, /more than 16 MiB/],
      ['--disk-reserve 1000t', 'true', /less free space or inodes than the reserve/],
    ];
    for (const [limit, script, message] of beyond)
      await images.refuses(`${build} ${limit}`, script, message);
  });

  it('says why a build fails, and keeps the old image', async () => {
    const build = 'build busybox - --base busybox';
    await images.refuses(build, 'false\ntouch /x', /exited with status 1/);
    await images.refuses(build, '#!/bin/bash\ntrue', /"#!\/bin\/bash" in the base/);
    await images.refuses(build, Buffer.from('\ufefftrue', 'utf16le'), /UTF-16/);
    await images.refuses(`${build} --secret a=none`, 'true', /--secret a: cannot read/);
    await images.refuses(`${build} --tag a`, 'true', /--tag does not go with/);
    await images.refuses(`${build} --allow http://a`, 'true', /--allow: .* is not a host/);
    await images.refuses(build, 'true', /the proxy in \$https_proxy/, {
      https_proxy: 'socks5://a',
    });
    await images.refuses('build x - --base none', 'true', /no image named "none"/);
  });

  it('streams output, and after a kill leaves no process and is cleaned up', async () => {
    const builds = images.builds();
    const child = images.start(
      'build killed - --base busybox',
      `echo begun; sleep 600.${process.pid}`,
    );
    const isRunning = () =>
      onHost(`grep -als '600[.]${process.pid}' /proc/[0-9]*/cmdline; true`) !== '';
    assert.equal(String(await once(child.stdout, 'data')), 'begun\n');

    await images.ok('prune');
    assert.equal(images.builds().length, builds.length + 1);
    await until(isRunning);
    const groups = () => onHost(`find /sys/fs/cgroup -name hutch-build-${child.pid}; true`);
    assert.notEqual(groups(), '');
    child.kill('SIGKILL');
    await once(child, 'close');
    await until(() => !isRunning());
    await images.ok('prune');
    assert.deepEqual(images.builds(), builds);

    await until(async () => (await images.ok('build next - --base busybox', ':')) && !groups(), 60);
  });
});
