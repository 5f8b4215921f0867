import { CircleAlert } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import { sentence } from '../lib/format';

/** A form's fields by name, without those left empty. */
export type Values = Record<string, string | undefined>;

export function valuesOf(form: HTMLFormElement): Values {
  const entries = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

export function useSubmit(action: (values: Values, form: HTMLFormElement) => Promise<unknown>) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();

  function submit(event: Event): void {
    event.preventDefault();
    if (busy) return;
    const form = event.currentTarget as HTMLFormElement;
    setBusy(true);
    setError(undefined);
    action(valuesOf(form), form)
      .catch(setError)
      .finally(() => setBusy(false));
  }

  return { submit, busy, error };
}

export function FormError({ error }: { error?: Error }) {
  if (!error) return null;
  return (
    <p class="notice bad" role="alert">
      <CircleAlert />
      {sentence(error.message)}
    </p>
  );
}

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  initial?: string;
  placeholder?: string;
  required?: boolean;
  type?: 'text' | 'password' | 'email' | 'date' | 'number' | 'lines';
}

export function Field({ label, hint, initial, type = 'text', ...rest }: FieldProps) {
  const id = useId();
  const shared = {
    ...rest,
    id,
    defaultValue: initial,
    spellcheck: false,
    autocomplete: 'off',
    'aria-describedby': hint && `${id}-hint`,
  };

  return (
    <div class="field">
      <label for={id}>{label}</label>
      {type === 'lines' ? (
        <textarea rows={3} {...shared} />
      ) : (
        <input {...shared} type={type as 'text'} {...(type === 'number' && ANY_AMOUNT)} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

const ANY_AMOUNT = { min: 0, step: 'any' };

interface ChoiceProps {
  label: string;
  name: string;
  children: ComponentChildren;
}

export function Choice({ label, name, children }: ChoiceProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} name={name}>
        {children}
      </select>
    </div>
  );
}

export function Checkbox({ label, name, hint }: { label: string; name: string; hint: string }) {
  return (
    <label class="option">
      <input type="checkbox" name={name} />
      <span>
        {label}
        <small>{hint}</small>
      </span>
    </label>
  );
}

interface PickerProps {
  label: string;
  value: string;
  options: string[];
  onChange: (value: string) => void;
}

/** A choice that acts at once, outside any form. */
export function Picker({ label, value, options, onChange }: PickerProps) {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {options.map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}
