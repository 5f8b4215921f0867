// What a view shows in place of its content.
import { type LucideIcon, RotateCw, TriangleAlert } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { sentence } from '../lib/format';
import type { Resource } from '../lib/resource';
import { Button } from './button';

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  text?: string;
  children?: ComponentChildren;
}

/** The server's messages put commands between backticks. */
export function Prose({ text }: { text: string }) {
  return <>{text.split('`').map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

export function Empty({ icon: Icon, title, text, children }: EmptyProps) {
  return (
    <div class="placeholder">
      <span class="placeholder-icon">
        <Icon />
      </span>
      <h3>{title}</h3>
      {text && (
        <p>
          <Prose text={text} />
        </p>
      )}
      {children && <div class="row">{children}</div>}
    </div>
  );
}

export function Loading({ text = 'Loading…' }: { text?: string }) {
  return (
    <div class="placeholder loading" role="status">
      <span class="spinner" />
      <p>{text}</p>
    </div>
  );
}

interface FailureProps {
  title?: string;
  error: Error;
  retry: () => unknown;
}

export function Failure({ title = 'This could not be loaded', error, retry }: FailureProps) {
  return (
    <Empty icon={TriangleAlert} title={title} text={sentence(error.message)}>
      <Button icon={RotateCw} onClick={retry}>
        Try again
      </Button>
    </Empty>
  );
}

interface LoadedProps<T> {
  resource: Resource<T>;
  children: (data: T) => ComponentChildren;
}

export function Loaded<T>({ resource: { data, error, reload }, children }: LoadedProps<T>) {
  if (data !== undefined) return <>{children(data)}</>;
  return error ? <Failure error={error} retry={reload} /> : <Loading />;
}
