// The history of a workspace, in the timeline and the settings.
import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { sharedServer } from '../support/server.js';
import { until } from '../support/wait.js';
import { button, dialog, openTab, sees, submit } from './support/actions.js';
import { sharedBrowser } from './support/browser.js';

const list = (page) => page.getByRole('group', { name: 'Timeline' });
const row = (page, name) => list(page).getByRole('button', { name });
const details = (page) => page.getByRole('region', { name: 'Details' });

describe('the history in the console', () => {
  const server = sharedServer();
  const inConsole = sharedBrowser(server);

  // Opens the timeline of a new sandbox, in which `commands` have run.
  async function afterCommands(commands, steps) {
    const box = await server.sandbox();
    for (const command of commands) await box.sh(command);
    const files = () => box.sh('grep -r . | sort | xargs');
    await inConsole({ at: `sandboxes/${box.id}/timeline` }, (page) => steps(page, box, files));
  }

  it('opens the last change, undoes it with one click, and takes that back', () =>
    afterCommands([`echo precious >'é "1".txt'`, 'rm *.txt'], async (page, box) => {
      await sees(page.locator('.diff-line.deleted'), 'precious');
      const download = page.waitForEvent('download');
      await page.getByRole('link', { name: 'Patch' }).click();
      assert.match(await text(await (await download).createReadStream()), /^-precious$/m);

      await button(page, 'Undo').click();
      await row(page, /^workspace_undo/).waitFor();
      assert.equal(await box.sh('cat *.txt'), 'precious');
      await button(page, 'Take that back').click();
      await sees(page, 'Put it back');
      assert.equal(await box.sh('ls'), '');
    }));

  it('shows conflicts, reverts one file, and restores to before an entry', () =>
    afterCommands(
      ['echo 1 | tee a b', 'echo 2 | tee a b', 'echo 3 | tee a c'],
      async (page, box, files) => {
        await row(page, /echo 2/).click();
        await sees(details(page), 'echo 2');
        await button(page, 'Undo').click();
        await sees(details(page).getByRole('alert'), /^a: /);
        assert.equal(await files(), 'a:3 b:2 c:3');

        await button(page, 'Revert b').click();
        await sees(page, 'Reverted b');
        assert.equal(await details(page).getByRole('alert').count(), 0);
        assert.equal(await files(), 'a:3 b:1 c:3');

        await button(page, 'Restore to before').click();
        await submit(page, 'Restore');
        await sees(page, 'Restored the workspace');
        assert.equal(await files(), 'a:1 b:1');
      },
    ));

  it('folds .git, and names what an undo could not bring back', () =>
    afterCommands(
      ['git init -q; mkdir node_modules; touch a node_modules/x', 'rm -rf .git a node_modules'],
      async (page, box) => {
        await sees(details(page).getByRole('listitem').filter({ hasText: '.git/' }), /\d+ paths/);
        await button(page, 'Undo').click();
        await sees(details(page).getByRole('alert'), /node_modules/);
        assert.equal(await box.sh('git status --short'), '?? a');
      },
    ));

  it("shows a job's changes under its name, and undoes them in a stopped sandbox", () =>
    afterCommands(['echo kept >a'], async (page, box, files) => {
      // A connection to its port lets the job go on, outside any call that could take the blame.
      const held = `python3 -c 'import socket; socket.create_server(("127.0.0.1", 8000)).accept()'`;
      await box.tool('shell_background', { command: `${held}; rm a; sleep 600`, id: 'cleaner' });
      await until(async () =>
        (await box.ok('GET', '/v1/ports')).ports.some(({ port }) => port === 8000),
      );
      await box.request('GET', '/proxy/8000/');
      await until(async () => (await box.ok('GET', '/v1/history')).entries[0].deleted);
      await box.ok('POST', `/v1/sandboxes/${box.id}/stop`);

      await openTab(page, 'Changes');
      await row(page, /^Job cleaner/).click();
      await sees(page.locator('.diff-line.deleted'), 'kept');
      assert.equal((await box.ok('GET', `/v1/sandboxes/${box.id}`)).state, 'stopped');
      await button(page, 'Undo').click();
      await sees(page, 'Undid');
      assert.equal(await files(), 'a:kept');
    }));

  it('pages through a long history, and keeps its place while entries arrive', () =>
    afterCommands([], async (page, box) => {
      const write = (name) => box.tool('file_write', { path: name, content: name });
      await page.goto('about:blank');
      for (let i = 0; i < 230; i++) await write(`n${i}.txt`);
      await page.goBack();
      await openTab(page, 'Changes');

      await row(page, /n229\.txt/).waitFor();
      assert.equal(await row(page, /n0\.txt/).count(), 0);
      await row(page, 'Show older').click();
      await row(page, /n0\.txt/).waitFor();
      const reading = row(page, /n100\.txt/);
      await reading.click();
      await sees(page.locator('.diff-line.added'), 'n100.txt');
      const { y } = await reading.boundingBox();

      const older = [];
      page.on('request', (request) => request.url().includes('before=') && older.push(request));
      for (const name of ['late1', 'late2', 'late3']) await write(name);
      await row(page, /late3/).waitFor();
      await until(async () => Math.abs((await reading.boundingBox()).y - y) < 2);
      await sees(page.locator('.diff-line.added'), 'n100.txt');
      assert.equal(await row(page, /^file_write/).count(), 233);
      assert.deepEqual(older, []);
    }));

  it('shows the list or one entry on a phone', () =>
    afterCommands(['echo 1 >a', 'echo 2 >a'], async (page, box, files) => {
      await page.setViewportSize({ width: 375, height: 700 });
      await page.reload();
      await row(page, /echo 2/).click();
      await list(page).waitFor({ state: 'hidden' });
      await button(page, 'Undo').click();
      await button(page, 'Back to the timeline').click();
      await row(page, /^workspace_undo/).waitFor();
      assert.equal(await files(), 'a:1');
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
    }));

  it('turns history off and on', () =>
    afterCommands(['touch a'], async (page, box) => {
      const setting = async () => (await box.ok('GET', `/v1/sandboxes/${box.id}`)).history;
      await openTab(page, 'Overview');
      await button(page, 'Turn off').click();
      await submit(page, 'Turn off');
      await dialog(page).waitFor({ state: 'detached' });
      assert.equal(await setting(), false);
      await button(page, 'Turn on').click();
      await button(page, 'Turn off').waitFor();
      assert.equal(await setting(), true);
    }));
});
