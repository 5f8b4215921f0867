import { post } from '../api/client';
import { Store } from '../lib/store';

/** The sandbox that this page is stopping. */
export const stopping = new Store<string | undefined>(undefined);

/** An app in a frame reconnects at once, and would start the sandbox again. So it is closed first. */
export async function stopSandbox(id: string, onStopped: () => unknown): Promise<void> {
  stopping.set(id);
  try {
    await new Promise(requestAnimationFrame);
    await post(`/v1/sandboxes/${id}/stop`);
    await onStopped();
  } finally {
    stopping.set(undefined);
  }
}
