import { useEffect, useRef } from 'preact/hooks';

/** Lets a long-lived listener see the newest value without being attached again. */
export function useLatest<T>(value: T): { readonly current: T } {
  const ref = useRef(value);
  ref.current = value;
  return ref;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Hutch`;
  }, [title]);
}
