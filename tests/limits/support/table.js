// The table of docs/limits.md, from which the tests take their figures.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { it } from 'node:test';

export const readSource = (path) =>
  fs.readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');

// To bytes, seconds and fractions.
const units = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, hour: 3600, day: 86400, '%': 0.01 };

const figuresIn = (cell) =>
  [...cell.matchAll(/(\d+(?:,\d{3})*) ?(KiB|MiB|GiB|hour|day|%)?/g)].map(
    ([, digits, unit]) => digits.replaceAll(',', '') * (units[unit] ?? 1),
  );

// The figures of each row, by "area: limit".
export const rows = new Map();
let area;
for (const line of readSource('docs/limits.md').match(/^\|.*/gm).slice(2)) {
  const [, first, name, value] = line.split('|').map((cell) => cell.trim());
  area = first || area;
  assert.ok(!rows.has(`${area}: ${name}`), `${name} is listed twice`);
  rows.set(`${area}: ${name}`, figuresIn(value));
}

export const figuresOf = (row) => rows.get(row) ?? assert.fail(`docs/limits.md has no "${row}"`);

// The test of one row, which gets that row's figures and then the test's context.
export const limit = (row, test) => it(row, { timeout: 300e3 }, (t) => test(figuresOf(row), t));
