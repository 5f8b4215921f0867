import { X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId, useLayoutEffect, useRef } from 'preact/hooks';
import { route } from '../lib/route';
import { Store, useStore } from '../lib/store';
import { Button } from './button';
import { FormError, type Values, useSubmit } from './form';

const current = new Store<VNode | null>(null);

/** Takes the place of any dialog that is open. */
export const showDialog = (dialog: VNode): void => current.set(dialog);

const closeDialog = (): void => current.set(null);

export function DialogHost() {
  useEffect(() => {
    const unsubscribe = route.subscribe(closeDialog);
    return () => {
      unsubscribe();
      closeDialog();
    };
  }, []);
  return useStore(current);
}

interface DialogProps {
  title: string;
  wide?: boolean;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Dialog({ title, wide, actions, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();

  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('input, select, textarea')?.focus();
    // Closing, unlike removing, gives the focus back.
    return () => dialog?.close();
  }, []);

  return (
    <dialog ref={ref} class={wide ? 'wide' : ''} aria-labelledby={titleId} onCancel={closeDialog}>
      <header>
        <h2 id={titleId} class="truncate">
          {title}
        </h2>
        {actions}
        <Button icon={X} label="Close" look="quiet" onClick={closeDialog} />
      </header>
      {children}
    </dialog>
  );
}

interface FormDialogProps {
  title: string;
  verb: string;
  danger?: boolean;
  onSubmit: (values: Values) => unknown;
  children: ComponentChildren;
}

/** Closes once `onSubmit` has succeeded, and shows its failure otherwise. */
export function FormDialog({ title, verb, danger, onSubmit, children }: FormDialogProps) {
  const { submit, busy, error } = useSubmit(async (values) => {
    const shown = current.value;
    await onSubmit(values);
    if (current.value === shown) closeDialog();
  });

  return (
    <Dialog title={title}>
      <form onSubmit={submit}>
        <div class="dialog-body stack">
          {children}
          <FormError error={error} />
        </div>
        <footer>
          <Button onClick={closeDialog}>Cancel</Button>
          <Button type="submit" look={danger ? 'danger' : 'primary'} busy={busy}>
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

interface Question {
  title: string;
  text: string;
  verb: string;
  action: () => unknown;
}

export function confirmDanger({ title, text, verb, action }: Question): void {
  showDialog(
    <FormDialog title={title} verb={verb} danger onSubmit={action}>
      <p class="muted">{text}</p>
    </FormDialog>,
  );
}
