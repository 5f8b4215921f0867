// A result is {measure, unit, ours, peer, theirs, atMost or atLeast}, where `ours` and `theirs` are
// samples. Without a peer, the target is for the figure itself.
import { median, percentile } from '../support/figures.js';

const show = (number) => Number(number.toPrecision(3)).toLocaleString('en');
const ratio = ({ ours, theirs }) => median(ours) / (theirs ? median(theirs) : 1);

export const isMissed = (result) => ratio(result) > result.atMost || ratio(result) < result.atLeast;

function figure(samples, unit) {
  const tail = unit === 'ms' ? ` (${show(percentile(samples, 99))})` : '';
  return `${show(median(samples))}${tail} ${unit}`;
}

function target(result) {
  const { atMost, atLeast } = result;
  const bound = atLeast ? `≥ ${atLeast}` : atMost === undefined ? '' : `≤ ${atMost}`;
  return isMissed(result) ? `${bound}, missed` : bound;
}

export const TABLE_HEAD = `
| Median (99th percentile) | Hutch | Peer | | Ratio | Target |
|${' --- |'.repeat(6)}`;

export function tableRow(result) {
  const { measure, unit, ours, peer, theirs } = result;
  const compared = peer ? [peer, figure(theirs, unit), ratio(result).toFixed(2)] : ['', '', ''];
  return `| ${[measure, figure(ours, unit), ...compared, target(result)].join(' | ')} |`;
}

// Bars on one scale for each measure, with a tick where the target lies.
export function chart(results) {
  const [left, span, line] = [190, 430, 19];
  const shapes = [];
  let y = 0;
  const text = (x, words, more = '') =>
    shapes.push(`<text x="${x}" y="${y}" ${more}>${words.replaceAll('`', '')}</text>`);

  for (const measure of new Set(results.map((result) => result.measure))) {
    const rows = results.filter((result) => result.measure === measure);
    const [{ unit, ours, theirs, atMost, atLeast }] = rows;
    const bars = [['Hutch', ours], ...rows.map((row) => [row.peer, row.theirs])];
    const goal = median(theirs) * (atMost ?? atLeast);
    const scale = span / Math.max(goal, ...bars.map(([, samples]) => median(samples)));

    y += line + 10;
    text(12, `${measure}, ${unit} (${atLeast ? 'more' : 'less'} is better)`, 'font-weight="bold"');
    const tick = `<path d="M${Math.round(left + goal * scale)} ${y + 5}v${line}" stroke="#000"/>`;
    for (const [name, samples] of bars) {
      y += line;
      const width = Math.round(median(samples) * scale);
      const fill = name === 'Hutch' ? '#d9730d' : '#b8bec6';
      text(left - 8, name, 'text-anchor="end"');
      shapes.push(`<rect x="${left}" y="${y - 12}" width="${width}" height="15" fill="${fill}"/>`);
      text(left + span + 70, show(median(samples)), 'text-anchor="end"');
    }
    shapes.push(tick);
  }

  y += line + 10;
  text(12, "Medians. The black tick is Hutch's target.", 'fill="#555"');
  const size = `width="${left + span + 82}" height="${y + 14}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13">
<rect ${size} fill="#fff"/>
${shapes.join('\n')}
</svg>
`;
}
