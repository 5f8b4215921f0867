// The host's Chromium, showing the console of a real server.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before } from 'node:test';
import { chromium } from 'playwright-core';

const OFFLINE = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP hutch.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost',
];

export function launchChromium() {
  const candidates = process.env.PATH.split(':').map((folder) => `${folder}/chromium`);
  const executablePath = candidates.find(fs.existsSync);
  assert.ok(executablePath, 'These tests need `chromium` on the PATH.');
  return chromium.launch({ executablePath, args: OFFLINE });
}

// Collects the console's own errors. Those of the apps in its frames are theirs.
export async function watchForProblems(page) {
  const problems = [];
  await page.exposeFunction('reportProblem', (text) => problems.push(text));
  await page.addInitScript(() => {
    if (window !== top) return;
    const report = (type, describe) =>
      addEventListener(type, (event) => window.reportProblem(`${type}: ${describe(event)}`));
    report('error', (event) => event.error?.stack ?? event.message);
    report('unhandledrejection', (event) => event.reason?.stack ?? event.reason);
    report('securitypolicyviolation', (event) => `${event.violatedDirective} ${event.blockedURI}`);
  });
  return problems;
}

export async function signIn(page, key) {
  await page.getByLabel('Key or token').fill(key);
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
}

// One Chromium for a `describe`. Gives a function that opens the console in a new profile, runs
// `steps` there, and fails if the page threw or broke its CSP.
export function sharedBrowser(server) {
  let browser;
  before(async () => (browser = await launchChromium()));
  after(() => browser?.close());

  return async function inConsole({ key = server.key, url = server.url, at = '' }, steps) {
    const page = await browser.newPage({
      viewport: { width: 1440, height: 900 },
      ignoreHTTPSErrors: true,
    });
    try {
      const problems = await watchForProblems(page);
      await page.goto(`${url}/#/${at}`);
      if (key) await signIn(page, key);
      await steps(page);
      assert.deepEqual(problems, []);
    } finally {
      await page.close();
    }
  };
}
