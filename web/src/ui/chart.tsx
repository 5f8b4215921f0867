import { HISTORY_MS, type Sample } from '../api/usage';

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

  const span = Math.min(Math.max(last.time - first.time, 1), HISTORY_MS);
  const peak = Math.max(...samples.map((sample) => sample[measure]));
  const top = Math.max(peak * 1.25, limit / 10);
  const y = (sample: Sample) => HEIGHT - 1 - (sample[measure] / top) * (HEIGHT - 2);
  const x = (sample: Sample) => WIDTH - ((last.time - sample.time) / span) * WIDTH;
  const line = `M0,${y(first)} ${samples.map((sample) => `L${x(sample)},${y(sample)}`).join(' ')}`;

  return (
    <svg
      class="chart"
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      <path class="chart-area" d={`${line} V${HEIGHT} H0 Z`} />
      <path class="chart-line" d={line} />
    </svg>
  );
}
