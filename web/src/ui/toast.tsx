import { CircleAlert, CircleCheck, X } from 'lucide-preact';
import { sentence } from '../lib/format';
import { Store, useStore } from '../lib/store';

interface Toast {
  text: string;
  failed?: boolean;
  action?: { label: string; run: () => unknown };
}

const MOST_SHOWN = 3;
const toasts = new Store<Toast[]>([]);

const dismiss = (gone: Toast): void => toasts.set(toasts.value.filter((each) => each !== gone));

function show(added: Toast): void {
  const others = toasts.value.filter(({ text }) => text !== added.text);
  toasts.set([...others, added].slice(-MOST_SHOWN));
  setTimeout(() => dismiss(added), added.failed || added.action ? 12_000 : 4000);
}

export const toast = (text: string, action?: Toast['action']): void => show({ text, action });

export const reportFailure = (error: Error): void =>
  show({ text: sentence(error.message), failed: true });

export async function attempt(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    reportFailure(error as Error);
  }
}

function ToastView({ shown }: { shown: Toast }) {
  const { text, failed, action } = shown;

  function act(): void {
    dismiss(shown);
    if (action) void attempt(action.run);
  }

  return (
    <div class="toast" role={failed ? 'alert' : undefined}>
      {failed ? <CircleAlert class="tone-bad" /> : <CircleCheck class="tone-good" />}
      <p>{text}</p>
      {action && (
        <button class="button small" onClick={act}>
          {action.label}
        </button>
      )}
      <button
        class="button quiet small icon-only"
        aria-label="Dismiss"
        onClick={() => dismiss(shown)}
      >
        <X />
      </button>
    </div>
  );
}

export function Toasts() {
  return (
    <div class="toasts" aria-live="polite">
      {useStore(toasts).map((shown) => (
        <ToastView key={shown.text} shown={shown} />
      ))}
    </div>
  );
}
