import { ShieldAlert } from 'lucide-preact';
import { Empty } from '../ui/states';

// All that an app needs, and not the right to navigate the console away.
const PERMISSIONS =
  'allow-scripts allow-same-origin allow-forms allow-popups allow-modals allow-downloads';

interface FrameProps {
  title: string;
  url: string;
  /** Only for Hutch's own apps, not for whatever listens on a port. */
  clipboard?: boolean;
}

/** A page that a sandbox serves. */
export function Frame({ title, url, clipboard }: FrameProps) {
  if (new URL(url, location.href).origin === location.origin)
    return (
      <Empty icon={ShieldAlert} title="This page has no origin of its own, so it is not shown" />
    );

  const allow = clipboard ? 'clipboard-read *; clipboard-write *' : undefined;
  return <iframe class="frame" title={title} src={url} sandbox={PERMISSIONS} allow={allow} />;
}
