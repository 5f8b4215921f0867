export const percentile = (samples, percent) =>
  samples.toSorted((a, b) => a - b)[Math.floor((samples.length * percent) / 100)];
export const median = (samples) => percentile(samples, 50);

// Milliseconds for each of `count` runs, one after another.
export async function time(count, action) {
  const samples = [];
  while (samples.length < count) {
    const began = performance.now();
    await action(samples.length);
    samples.push(performance.now() - began);
  }
  return samples;
}

// Prints a Markdown table. Each row is [measure, ours, peer, the highest ratio that is wanted].
export function report(columns, rows) {
  const show = (number) => (Number.isInteger(number) ? number : number.toFixed(1));
  console.log(`\n| ${columns.join(' | ')} | Ratio | Target |\n|${' --- |'.repeat(5)}`);
  for (const [measure, ours, peer, target] of rows) {
    const missed = ours / peer > target;
    const verdict = target ? `${target.toFixed(1)}${missed ? ', missed' : ''}` : '';
    const cells = [measure, show(ours), show(peer), (ours / peer).toFixed(2), verdict];
    console.log(`| ${cells.join(' | ')} |`);
    if (missed) process.exitCode = 1;
  }
}
