// The peer, which runs in a sandbox so that it has the same Chromium and the same limits.
import { chromium } from 'playwright-core';
import { time } from './figures.js';

const [url, calls] = [process.argv[2], Number(process.argv[3])];
let browser, page;

const first = await time(1, async () => {
  browser = await chromium.launch({ executablePath: '/usr/lib/chromium/chromium' });
  page = await browser.newPage();
  await page.goto(url);
});
const click = await time(calls, () => page.click('button'));
const evaluate = await time(calls, () => page.evaluate('document.title'));
const screenshot = await time(calls, () => page.screenshot());
await browser.close();
console.log(JSON.stringify({ first, click, evaluate, screenshot }));
