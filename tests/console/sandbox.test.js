// The terminal, files, jobs, ports and timeline of one sandbox.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { text } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { makeFolder, removeFolder, sharedServer } from '../support/server.js';
import { until } from '../support/wait.js';
import {
  button,
  choose,
  dialog,
  drop,
  file,
  fileAction,
  openTab,
  sees,
  submit,
  terminal,
  type,
} from './support/actions.js';
import { sharedBrowser } from './support/browser.js';

const MARKUP = '<img src=x onerror=document.title=`run`>';

describe('a sandbox in the console', () => {
  const server = sharedServer();
  const inConsole = sharedBrowser(server);

  async function inSandbox(view, steps, settings) {
    const box = await server.sandbox(settings);
    await inConsole({ at: `sandboxes/${box.id}/${view}` }, (page) => steps(page, box));
  }

  it('gives each terminal its own environment, and finds them again after a reload', () =>
    inSandbox('terminal', async (page) => {
      await type(page, String.raw`printf '\e[38;2;1;2;3m%s\e[0m\n' "first-$STAGE."`);
      const coloured = terminal(page).getByText('first-.', { exact: true });
      assert.equal(await coloured.evaluate((span) => getComputedStyle(span).color), 'rgb(1, 2, 3)');

      await button(page, 'New terminal with its own environment').click();
      await submit(page, 'Open', { Name: 'staging', Folder: '/tmp', Environment: 'STAGE=a b+c' });
      await sees(terminal(page), ':/tmp#');
      await type(page, 'echo "second-$STAGE."');
      await sees(terminal(page), 'second-a b+c.');

      await page.keyboard.press('Shift+Escape');
      assert.equal(await page.locator(':focus').textContent(), 'staging');
      await page.reload();
      await openTab(page, 'staging');
      await sees(terminal(page), 'second-a b+c.');

      await type(page, 'exit');
      await page.getByRole('tab', { name: 'staging' }).waitFor({ state: 'detached' });
    }));

  it('uploads a dropped folder, follows changes, and downloads', (test) =>
    inSandbox('terminal', async (page, box) => {
      const local = makeFolder();
      test.after(() => removeFolder(local));
      fs.mkdirSync(`${local}/data/deep`, { recursive: true });
      fs.writeFileSync(`${local}/data/deep/50% #1?.txt`, 'dropped');

      await sees(page, 'Empty');
      await box.sh('mkdir inbox');
      await drop(page, file(page, 'inbox'), [`${local}/data`]);
      await sees(page, 'Uploaded 1 file to /workspace/inbox');
      assert.equal(await box.sh('cat inbox/data/deep/*'), 'dropped');

      await file(page, 'inbox').focus();
      for (const name of ['data', 'deep', '50% #1?.txt']) {
        await page.keyboard.press('ArrowRight');
        await file(page, name).waitFor();
        await page.keyboard.press('ArrowDown');
      }
      const download = page.waitForEvent('download');
      await fileAction(page, '50% #1?.txt', 'Download');
      assert.equal(await text(await (await download).createReadStream()), 'dropped');

      await box.sh('rm -r inbox');
      await file(page, 'inbox').waitFor({ state: 'detached' });
    }));

  it('uploads a whole drop in one call, with empty folders, long names and programs', (test) =>
    inSandbox('terminal', async (page, box) => {
      const local = makeFolder();
      test.after(() => removeFolder(local));
      // These lengths take a pax record across 100 bytes.
      const names = [83, 84, 85, 86, 200].map((size) => `é${'n'.repeat(size - 2)}`);
      fs.mkdirSync(`${local}/repo/empty`, { recursive: true });
      for (const name of names) fs.writeFileSync(`${local}/repo/${name}`, 'x'.repeat(512));
      fs.writeFileSync(`${local}/run`, '#!/bin/sh\necho ran');

      const uploads = [];
      page.on('request', (request) => request.method() === 'PUT' && uploads.push(request));
      await drop(page, page.getByText('Empty', { exact: true }), [`${local}/repo`, `${local}/run`]);
      await sees(page, 'Uploaded 6 files to /workspace');
      assert.equal(uploads.length, 1);
      assert.equal(await box.sh('./run; rmdir repo/empty; cat repo/* | wc -c'), 'ran\n2560');
      assert.deepEqual((await box.sh('ls repo')).split('\n').sort(), names);

      await box.sh('chmod 700 run; echo old >secret; chmod 600 secret');
      fs.writeFileSync(`${local}/secret`, 'new');
      await drop(page, page.getByText('run', { exact: true }), [`${local}/secret`, `${local}/run`]);
      await sees(page, 'Uploaded 2 files to /workspace');
      assert.equal(await box.sh('stat -c %a run secret; cat secret'), '700\n600\nnew');
    }));

  it('keeps markup from a sandbox as text', () =>
    inSandbox('terminal', async (page, box) => {
      const svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="document.title=`run`"/>';
      await box.tool('file_write', { path: `${MARKUP}.svg`, content: svg });
      await box.tool('shell_background', { command: `echo '${MARKUP}'` });

      await fileAction(page, `${MARKUP}.svg`, 'Preview');
      await sees(dialog(page), svg);
      await page.keyboard.press('Escape');
      await openTab(page, 'Jobs');
      await sees(page.getByRole('log'), MARKUP);
      await openTab(page, 'Timeline');
      await sees(page, `${MARKUP}.svg`);

      assert.equal(await page.locator('[onerror], [onload]').count(), 0);
      assert.match(await page.title(), /Hutch$/);
    }));

  it('describes a file, and runs it in a fork that has no network and is then gone', () =>
    inSandbox('terminal', async (page, box) => {
      const content = 'echo $((6 * 7)); echo planted >left.txt; curl -s http://denied.invalid/\n';
      await box.tool('file_write', { path: "it's odd.sh", content });
      await server.ok('PATCH', '/v1/tenants/default', {
        network: { mode: 'allowlist', allow: ['denied.invalid'] },
      });

      await fileAction(page, "it's odd.sh", 'File info');
      await sees(dialog(page), (await box.sh('sha256sum *.sh')).slice(0, 64));
      await page.keyboard.press('Escape');

      await fileAction(page, "it's odd.sh", 'Run in a throwaway fork');
      await submit(page, 'Run');
      for (const shown of [/^42\s/, 'It tried to reach denied.invalid:80', /^planted$/])
        await sees(dialog(page), shown);

      assert.equal(await box.sh('ls'), "it's odd.sh");
      const { sandboxes } = await server.ok('GET', '/v1/sandboxes');
      assert.deepEqual(
        sandboxes.filter(({ name }) => name.startsWith('throwaway')),
        [],
      );
    }));

  it('lets a colleague preview a picture and rename it in a shared sandbox', async () => {
    const box = await server.sandbox();
    const { key } = await server.addUser('reviewer');
    await server.ok('PATCH', `/v1/sandboxes/${box.id}`, { sharedWith: ['reviewer'] });
    await box.sh(`python3 -c "import PIL.Image as I; I.new('RGB', (37, 20)).save('plot.png')"`);

    await inConsole({ key, at: `sandboxes/${box.id}/terminal` }, async (page) => {
      await file(page, 'plot.png').press('Space');
      await until(() =>
        dialog(page)
          .locator('img')
          .evaluate((img) => img.naturalWidth === 37),
      );
      await page.keyboard.press('Escape');
      await page.keyboard.press('Shift+F10');
      await choose(page, 'Rename');
      await submit(page, 'Rename', { Name: 'chart.png' });
      await file(page, 'chart.png').waitFor();
      assert.equal(await button(page, 'Stop').count(), 0);
    });
  });

  it("shows an owner a colleague's commands in the timeline, and the calls on the bus", async () => {
    const box = await (await server.addUser('host')).sandbox();
    const visitor = await server.addUser('visitor');
    await box.ok('PATCH', `/v1/sandboxes/${box.id}`, { sharedWith: ['visitor'] });
    await visitor.sh('mcp call file write --path left --content x', { sandbox: box.id });

    await inConsole({ key: box.key, at: `sandboxes/${box.id}/timeline` }, async (page) => {
      await sees(page, /shell_exec by visitor, with the key first/);
      await sees(page, 'mcp call file write --path left');
      await sees(page, /file_write by a program in the sandbox/);
    });
  });

  it('says how to add a missing VS Code, and previews a file instead', () =>
    inSandbox('terminal', async (page, box) => {
      await box.sh('rm "$(command -v code-server)"; echo readable >plain.txt');
      await file(page, 'plain.txt').click();
      await sees(dialog(page), 'readable');
      await page.keyboard.press('Escape');
      await sees(page, /has no code-server.*CODE_SERVER/);
    }));

  it('starts a job, offers its port, and shows the preview on another origin', () =>
    inSandbox('jobs', async (page, box) => {
      await box.sh('echo "<h1>Served</h1>" >index.html');
      await page.getByLabel('Command').fill('python3 -um http.server 8123');
      await page.keyboard.press('Enter');
      await sees(page.getByRole('log'), 'Serving HTTP');

      await button(page, 'Preview').click();
      const frame = page.getByTitle('Port 8123');
      await sees(frame.contentFrame(), 'Served');
      assert.notEqual(new URL(await frame.getAttribute('src')).origin, server.url);
      assert.doesNotMatch(await frame.getAttribute('sandbox'), /top-navigation/);

      await openTab(page, 'Jobs');
      await button(page, 'End the job').click();
      await openTab(page, 'Ports');
      await sees(page, 'Nothing is listening');
    }));

  it('shows and restores the checkpoint of one call, and allows a host from its denial', () =>
    inSandbox(
      'timeline',
      async (page, box) => {
        await box.sh(String.raw`printf -- '-- old\nkept\n' >'é b.txt'`);
        await box.tool('file_replace', { path: 'é b.txt', search: '-- old', replace: '++ new' });
        await box.exec('curl -s http://wanted.invalid/');

        await page.getByRole('button', { name: /^file_replace/ }).click();
        await page.getByRole('heading', { name: 'file_replace' }).waitFor();
        await openTab(page, 'All files');
        await sees(page.locator('.diff-line.deleted'), '-- old');
        await sees(page.locator('.diff-line.added'), '++ new');

        await button(page, 'Restore to before').click();
        await submit(page, 'Restore');
        await sees(page, 'Restored');
        assert.equal(await box.sh('head -1 *.txt'), '-- old');

        await openTab(page, 'Denials');
        await page.getByRole('button', { name: /wanted.invalid:80/ }).click();
        await button(page, 'Allow wanted.invalid').click();
        await until(async () =>
          (await server.ok('GET', '/v1/tenants/default')).network.allow?.includes('wanted.invalid'),
        );
      },
      { checkpoints: true },
    ));

  it('says that the state before the oldest checkpoint is gone, and offers no other', () =>
    inSandbox(
      'timeline',
      async (page, box) => {
        await box.tool('snapshot_create');
        for (const name of ['first', 'second', 'third']) await box.sh(`touch /opt/${name}`);

        await page.getByRole('button', { name: /touch \/opt\/second/ }).click();
        await sees(page, 'The state before this was pruned.');
        assert.equal(await button(page, 'Restore to before').count(), 0);
      },
      { checkpoints: true, maxCheckpoints: 2 },
    ));
});
