import { useEffect, useRef, useState } from 'preact/hooks';
import type RFB from '@novnc/novnc';
import { post, socketUrl } from '../../api/client';
import { useResource } from '../../lib/resource';
import { Failure, Loading } from '../../ui/states';

const DESKTOP_PORT = 61084;

interface DesktopProps {
  sandbox: string;
  controlled: boolean;
  /** Called when the keyboard asks for the way out. */
  onLeave: () => void;
}

/** A WebSocket that is refused does not say why, but the route that opens the same desktop does. */
async function whyLost(sandbox: string): Promise<Error> {
  return post('/v1/apps/vnc/open', { sandbox }).then(
    () => new Error('The connection could not be made.'),
    (error: Error) => error,
  );
}

export function Desktop({ sandbox, controlled, onLeave }: DesktopProps) {
  const ref = useRef<HTMLDivElement>(null);
  const library = useResource(() => import('@novnc/novnc'), []);
  const [viewer, setViewer] = useState<RFB>();
  const [error, setError] = useState<Error>();

  useEffect(() => {
    if (!library.data || !ref.current || error) return;
    const address = socketUrl(`/v1/ports/${DESKTOP_PORT}/forward`, { sandbox });
    const rfb = new library.data.default(ref.current, address);
    Object.assign(rfb, { scaleViewport: true, viewOnly: true, background: 'transparent' });
    let phase: 'connecting' | 'connected' | 'over' = 'connecting';

    rfb.addEventListener('connect', () => {
      phase = 'connected';
      setViewer(rfb);
    });
    rfb.addEventListener('disconnect', () => {
      if (phase === 'connecting') void whyLost(sandbox).then(setError);
      if (phase === 'connected') setError(new Error('The connection ended.'));
      phase = 'over';
      setViewer(undefined);
    });

    return () => {
      const open = phase !== 'over';
      phase = 'over';
      if (open) rfb.disconnect();
    };
  }, [library.data, error]);

  useEffect(() => {
    if (!viewer) return;
    viewer.viewOnly = !controlled;
    if (controlled) viewer.focus();
  }, [viewer, controlled]);

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== 'Escape' || !event.shiftKey) return;
    event.stopPropagation();
    onLeave();
  }

  if (library.error) return <Failure error={library.error} retry={() => location.reload()} />;
  if (error)
    return (
      <Failure
        title="The desktop is not available"
        error={error}
        retry={() => setError(undefined)}
      />
    );
  return (
    <div class={`layers desktop ${controlled ? 'controlled' : ''}`}>
      <div ref={ref} class="desktop-screen" onKeyDownCapture={onKeyDown} />
      {!viewer && <Loading text="Starting the desktop…" />}
    </div>
  );
}
