import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { url } from '../api/client';
import { bytes } from '../lib/format';
import { Failure } from '../ui/states';

const KEPT_CHARACTERS = 256 * 1024;

const ESCAPE_SEQUENCE = /\x1b\[[\d;?]*[A-Za-z]/g;

/** Drops colour codes, and of a line that was redrawn keeps the last state. */
function plain(output: string): string {
  return output
    .replace(ESCAPE_SEQUENCE, '')
    .split(/\r*\n/)
    .map((line) => line.split('\r').findLast(Boolean) ?? '')
    .join('\n');
}

export function JobOutput({ sandbox, job }: { sandbox: string; job: string }) {
  const [output, setOutput] = useState('');
  const [broken, setBroken] = useState(false);
  const ref = useRef<HTMLPreElement>(null);
  const following = useRef(true);

  useEffect(() => {
    if (broken) return;
    setOutput('');
    const source = new EventSource(
      url(`/v1/jobs/${job}/stream`, { sandbox, offset: -KEPT_CHARACTERS }),
    );
    source.addEventListener('output', ({ data }) => {
      const { output: more = '', dropped }: { output?: string; dropped?: number } =
        JSON.parse(data);
      const gap = dropped ? `\n[${bytes(dropped)} left out]\n` : '';
      setOutput((old) => (old + gap + more).slice(-KEPT_CHARACTERS));
    });
    source.addEventListener('end', () => source.close());
    // Left to reconnect by itself, it would wake a sandbox that has stopped.
    source.onerror = () => setBroken(true);
    return () => source.close();
  }, [broken]);

  useLayoutEffect(() => {
    if (following.current) ref.current?.scrollTo(0, ref.current.scrollHeight);
  }, [output]);

  function onScroll(event: Event): void {
    const { scrollTop, clientHeight, scrollHeight } = event.currentTarget as Element;
    following.current = scrollTop + clientHeight >= scrollHeight - 8;
  }

  if (broken) {
    const error = new Error('The connection ended before the job did.');
    return <Failure title="Its output was cut off" error={error} retry={() => setBroken(false)} />;
  }
  return (
    <pre ref={ref} class="log" role="log" aria-label="Output" tabIndex={0} onScroll={onScroll}>
      {plain(output) || <span class="muted">No output.</span>}
    </pre>
  );
}
