import { type Sample, unbrokenRuns } from '../api/usage';

const WIDTH = 300;
const HEIGHT = 60;

interface ChartProps {
  samples: Sample[];
  measure: 'cpus' | 'memory' | 'pids' | 'disk';
  limit: number;
}

/** The time axis grows with the history. The other keeps some room above the peak. */
export function Chart({ samples, measure, limit }: ChartProps) {
  const first = samples[0];
  const last = samples.at(-1);
  if (!first || !last) return <svg class="chart" aria-hidden="true" />;

  const span = last.time - first.time;
  const peak = Math.max(...samples.map((sample) => sample[measure]));
  const top = Math.max(peak * 1.25, limit / 10);
  const y = (sample: Sample) => HEIGHT - 1 - (sample[measure] / top) * (HEIGHT - 2);
  const x = (sample: Sample) => (span ? ((sample.time - first.time) / span) * WIDTH : WIDTH);

  function draw(run: Sample[]) {
    const [start] = run;
    if (!start) return null;
    const left = start === first ? 0 : x(start);
    const points = run.map((sample) => `L${x(sample)},${y(sample)}`);
    const line = `M${left},${y(start)} ${points.join(' ')}`;
    return (
      <>
        <path class="chart-area" d={`${line} V${HEIGHT} H${left} Z`} />
        <path class="chart-line" d={line} />
      </>
    );
  }

  return (
    <svg
      class="chart"
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      {unbrokenRuns(samples).map(draw)}
    </svg>
  );
}
