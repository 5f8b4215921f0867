import { median, percentile } from '../support/figures.js';

export const show = (number) => Number(number.toPrecision(3)).toLocaleString('en');
export const spread = (samples) => `${show(median(samples))} (${show(percentile(samples, 99))})`;

// As Markdown.
export function printTable(columns, ...rows) {
  const lines = [columns, columns.map(() => '---'), ...rows];
  console.log(`\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}
