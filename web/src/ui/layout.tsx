import { Fragment, type ComponentChildren } from 'preact';
import { fromNow, moment } from '../lib/format';
import { useTitle } from '../lib/hooks';

interface SectionProps {
  title: string;
  text?: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({ title, text, actions, children }: SectionProps) {
  useTitle(title);
  return (
    <div class="scroll">
      <div class="page">
        <header class="page-header">
          <div>
            <h1>{title}</h1>
            <p class="muted">{text}</p>
          </div>
          <div class="row">{actions}</div>
        </header>
        {children}
      </div>
    </div>
  );
}

export function Card({ title, text, actions, children }: SectionProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <div class="grow">
          <h2>{title}</h2>
          {text && <p class="muted">{text}</p>}
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}

/** A column with an empty name holds each row's buttons. */
export function Table({ columns, children }: { columns: string[]; children: ComponentChildren }) {
  return (
    <div class="table-frame">
      <table>
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name} scope="col" aria-label={name || 'Actions'}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** Leaves out the facts that have no value. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Time({ time }: { time: string }) {
  return (
    <time dateTime={time} title={moment(time)}>
      {fromNow(time)}
    </time>
  );
}
