// Calls to the server. The session's cookie goes with each of them.
import { Store } from '../lib/store';
import type { Session } from './types';

export type Query = Record<string, string | number | boolean | undefined>;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Undefined until the server has been asked, and null when signed out. */
export const session = new Store<Session | null | undefined>(undefined);

/** Whether the server has single sign-on, which its answers say. */
export const hasSignOn = new Store(false);
/** Why it refused the person who signed on. */
export const signOnRefusal = new Store<Error | undefined>(undefined);

export function url(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  // A space as %20 means the same to every parser; a plus sign does not.
  return given.length > 0 ? `${path}?${String(search).replaceAll('+', '%20')}` : path;
}

export function socketUrl(path: string, query: Query): string {
  return location.origin.replace(/^http/, 'ws') + url(path, query);
}

export function fileUrl(sandbox: string, path: string): string {
  return url(`/v1/files/${path.split('/').map(encodeURIComponent).join('/')}`, { sandbox });
}

async function checked(answer: Promise<Response>): Promise<Response> {
  const response = await answer.catch(() => {
    throw new ApiError(0, 'The server cannot be reached.');
  });
  const signOn = response.headers.get('X-Hutch-Sign-On');
  if (signOn) hasSignOn.set(true);
  if (response.ok) return response;

  if (response.status === 401) session.set(null);
  const { message }: { message?: string } = await response.json().catch(() => ({}));
  const error = new ApiError(response.status, message ?? `The server answered ${response.status}.`);
  if (response.status === 401) signOnRefusal.set(signOn === 'tried' ? error : undefined);
  throw error;
}

export const request = (path: string, init?: RequestInit) => checked(fetch(path, init));

/** Not with `fetch`, which does not tell how much has been sent. */
export function put(path: string, body: Blob, onProgress: (sent: number) => void) {
  const sending = new XMLHttpRequest();
  const answer = new Promise<Response>((resolve, reject) => {
    sending.onload = () => resolve(new Response(sending.responseText, { status: sending.status }));
    sending.onerror = reject;
  });
  sending.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
  sending.open('PUT', path);
  sending.setRequestHeader('Content-Type', 'application/octet-stream');
  sending.send(body);
  return checked(answer);
}

export async function get<T>(path: string, query?: Query): Promise<T> {
  return (await request(url(path, query))).json();
}

async function send<T>(method: string, path: string, body: object): Promise<T> {
  const headers = { 'Content-Type': 'application/json' };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}

export const post = <T>(path: string, body: object = {}) => send<T>('POST', path, body);
export const patch = <T>(path: string, body: object) => send<T>('PATCH', path, body);
export const tool = <T>(name: string, body: object) => post<T>(`/v1/tools/${name}`, body);

export async function remove(path: string, query?: Query): Promise<void> {
  await request(url(path, query), { method: 'DELETE' });
}
