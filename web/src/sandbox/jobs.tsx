import { ListChecks, Play, Square } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { get, post, remove } from '../api/client';
import { useEvents } from '../api/events';
import { useRefresh } from '../api/refresh';
import type { Job } from '../api/types';
import { useResource } from '../lib/resource';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { useSubmit } from '../ui/form';
import { VERTICAL, moveFocus } from '../ui/keys';
import { Time } from '../ui/layout';
import { Empty, Loaded } from '../ui/states';
import { reportFailure } from '../ui/toast';
import { JobOutput } from './job-output';

function JobBadge({ job: { status, exitCode } }: { job: Job }) {
  if (status === 'running') return <Badge tone="accent">running</Badge>;
  if (status !== 'exited') return <Badge>{status}</Badge>;
  return <Badge tone={exitCode === 0 ? 'good' : 'bad'}>exit {exitCode}</Badge>;
}

function StartJob({ sandbox, onStarted }: { sandbox: string; onStarted: (job: Job) => void }) {
  const { submit, busy } = useSubmit(({ command }, form) =>
    post<Job>('/v1/jobs', { sandbox, command }).then((job) => {
      form.reset();
      onStarted(job);
    }, reportFailure),
  );

  return (
    <form class="toolbar" onSubmit={submit}>
      <input
        class="grow mono"
        name="command"
        aria-label="Command"
        placeholder="A command to run in the background"
        autocomplete="off"
        spellcheck={false}
        required
      />
      <Button type="submit" icon={Play} busy={busy}>
        Start a job
      </Button>
    </form>
  );
}

function JobDetail({ sandbox, job }: { sandbox: string; job: Job }) {
  return (
    <section class="detail">
      <header class="toolbar">
        <h2 class="mono grow truncate">{job.command ?? job.id}</h2>
        {job.status === 'running' && (
          <Button icon={Square} small onClick={() => remove(`/v1/jobs/${job.id}`, { sandbox })}>
            End the job
          </Button>
        )}
      </header>
      <JobOutput key={job.id + job.startedAt} sandbox={sandbox} job={job.id} />
    </section>
  );
}

export function JobsView({ sandbox }: { sandbox: string }) {
  const jobs = useResource(() => get<{ jobs: Job[] }>('/v1/jobs', { sandbox }), []);
  const [chosen, setChosen] = useState<string>();
  const refresh = useRefresh(sandbox, jobs.reload);
  useEvents(sandbox, ({ type }) => (type === 'job' || type === 'overflow') && refresh());

  function started({ id }: Job): void {
    setChosen(id);
    refresh();
  }

  function show(newestFirst: Job[]) {
    const selected = newestFirst.find(({ id }) => id === chosen) ?? newestFirst[0];
    if (!selected) {
      const text =
        'Servers and long builds that an agent starts with `shell_background` appear here.';
      return <Empty icon={ListChecks} title="No jobs" text={text} />;
    }

    return (
      <div class="split">
        <div class="master rows" onKeyDown={(event) => moveFocus(event, 'button', VERTICAL)}>
          {newestFirst.map((job) => (
            <button
              key={job.id}
              class="list-row"
              aria-current={job === selected}
              onClick={() => setChosen(job.id)}
            >
              <span class="grow">
                <span class="mono truncate">{job.command ?? job.id}</span>
                <small class="truncate">
                  {job.id} · <Time time={job.startedAt} />
                </small>
              </span>
              <JobBadge job={job} />
            </button>
          ))}
        </div>
        <JobDetail sandbox={sandbox} job={selected} />
      </div>
    );
  }

  return (
    <div class="layer">
      <StartJob sandbox={sandbox} onStarted={started} />
      <Loaded resource={jobs}>{(data) => show(data.jobs.toReversed())}</Loaded>
    </div>
  );
}
