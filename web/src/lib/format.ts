const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
const SPANS: [Intl.RelativeTimeFormatUnit, number][] = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
];

const decimal = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
// Making a format takes far longer than using one.
const clockFormat = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const dayFormat = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium' });
const relative = new Intl.RelativeTimeFormat('en');

export const GIB = 1024 ** 3;

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), SIZE_UNITS.length - 1);
  return `${decimal.format(size / 1024 ** power)} ${SIZE_UNITS[power]}`;
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60_000) return `${decimal.format(ms / 1000)} s`;
  if (ms < 3_600_000) return `${decimal.format(ms / 60_000)} min`;
  return `${decimal.format(ms / 3_600_000)} h`;
}

export function fromNow(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const span = SPANS.find(([, length]) => Math.abs(seconds) >= length);
  if (span) return relative.format(Math.round(seconds / span[1]), span[0]);
  return seconds > 5 ? 'within a minute' : 'just now';
}

export const clock = (time: string): string => clockFormat.format(new Date(time));

export const day = (time: string): string => dayFormat.format(new Date(time));

export const moment = (time: string): string => `${day(time)}, ${clock(time)}`;

export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** The server's messages are clauses. One that begins with a name keeps its case. */
export function sentence(message: string): string {
  const text = /^[a-z]+ /.test(message) ? capitalize(message) : message;
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
