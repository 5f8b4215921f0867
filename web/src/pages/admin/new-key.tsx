import { Dialog, showDialog } from '../../ui/dialog';
import { Snippet } from '../../ui/snippet';

export function showNewKey(title: string, key: string): void {
  showDialog(
    <Dialog title={title}>
      <div class="dialog-body stack">
        <p class="muted">Copy it now. Hutch cannot show it again.</p>
        <Snippet caption="Key" text={key} />
      </div>
    </Dialog>,
  );
}
