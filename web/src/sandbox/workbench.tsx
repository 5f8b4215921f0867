// The views that work inside a running sandbox. Each starts when it is first shown, and then stays.
import { useState } from 'preact/hooks';
import { ApiError, post } from '../api/client';
import { useEvents } from '../api/events';
import type { Sandbox } from '../api/types';
import { navigate } from '../lib/route';
import { Kept } from '../ui/kept';
import { toast } from '../ui/toast';
import { AppView, useApp } from './apps';
import { BrowserView } from './browser/view';
import { FilesPanel } from './files/panel';
import { showPreview } from './files/preview';
import { JobsView } from './jobs';
import { PortsView } from './ports';
import { TerminalsView } from './terminal/view';
import { type View, isInside } from './views';

interface WorkbenchProps {
  sandbox: Sandbox;
  view: View;
  showsTree: boolean;
}

/** On a slow link the first window takes longer to load than the server waits for one. */
function showInEditor(sandbox: string, path: string, line?: number): Promise<unknown> {
  const ask = () => post('/v1/vscode/open', { sandbox, path, line });
  return ask().catch((error) =>
    error instanceof ApiError && error.status === 409 ? ask() : Promise.reject(error),
  );
}

export function Workbench({ sandbox, view, showsTree }: WorkbenchProps) {
  const { id } = sandbox;
  const editor = useApp(id, 'code-server');
  const jupyter = useApp(id, 'jupyter');
  const [port, setPort] = useState<number>();

  /** Where there is no VS Code, a file is still worth a look. */
  async function openFile(path: string, line?: number): Promise<void> {
    if (editor.error) return showPreview(id, path);
    navigate('sandboxes', id, 'code');
    if (await editor.launch()) await showInEditor(id, path, line);
    else showPreview(id, path);
  }

  function previewPort(chosen: number): void {
    setPort(chosen);
    navigate('sandboxes', id, 'ports');
  }

  useEvents(id, (event) => {
    if (event.type !== 'port' || event.kind !== 'listening') return;
    toast(`Port ${event.port} is listening.`, {
      label: 'Preview',
      run: () => previewPort(event.port),
    });
  });

  return (
    <div class="layer workbench" inert={!isInside(view)}>
      <Kept shown={showsTree} class="files-panel">
        <FilesPanel sandbox={sandbox} onOpen={openFile} />
      </Kept>
      <div class="layers">
        <Kept shown={view === 'terminal'}>
          <TerminalsView sandbox={id} onOpenFile={openFile} />
        </Kept>
        <Kept shown={view === 'browser'}>
          <BrowserView sandbox={id} shown={view === 'browser'} />
        </Kept>
        <Kept shown={view === 'code'}>
          <AppView name="VS Code" app={editor} />
        </Kept>
        <Kept shown={view === 'jupyter'}>
          <AppView name="JupyterLab" app={jupyter} />
        </Kept>
        <Kept shown={view === 'ports'}>
          <PortsView sandbox={id} chosen={port} onChoose={setPort} />
        </Kept>
        {view === 'jobs' && <JobsView sandbox={id} />}
      </div>
    </div>
  );
}
