import { Code, Download, Eye, FlaskConical, Info, Pencil, Trash2 } from 'lucide-preact';
import { tool } from '../../api/client';
import type { FileEntry, FileInfo } from '../../api/types';
import { bytes, moment } from '../../lib/format';
import { parentOf, shortPath } from '../../lib/paths';
import { useResource } from '../../lib/resource';
import { Dialog, FormDialog, confirmDanger, showDialog } from '../../ui/dialog';
import { Field, type Values } from '../../ui/form';
import { Facts } from '../../ui/layout';
import type { MenuItem } from '../../ui/menu';
import { Loaded } from '../../ui/states';
import { showPreview } from './preview';
import { download } from './transfer';
import { TrialRun } from './trial';

interface EntryProps {
  sandbox: string;
  entry: FileEntry;
}

function factsOf(info: FileInfo) {
  return {
    Kind: info.type,
    'Media type': info.mimeType,
    Size: bytes(info.size),
    Mode: <span class="mono">{info.mode}</span>,
    Modified: moment(info.modTime),
    'SHA-256': info.sha256 && <span class="mono">{info.sha256}</span>,
    Strings: info.strings?.length && <pre class="output">{info.strings.join('\n')}</pre>,
  };
}

function InfoDialog({ sandbox, entry: { path } }: EntryProps) {
  const info = useResource(() => tool<FileInfo>('file_info', { sandbox, path }), [path]);
  return (
    <Dialog title={shortPath(path)} wide>
      <div class="dialog-body">
        <Loaded resource={info}>{(data) => <Facts facts={factsOf(data)} />}</Loaded>
      </div>
    </Dialog>
  );
}

function RenameDialog({ sandbox, entry }: EntryProps) {
  const rename = ({ name }: Values) =>
    tool('file_move', {
      sandbox,
      source: entry.path,
      destination: `${parentOf(entry.path)}/${name}`,
    });
  return (
    <FormDialog title={`Rename ${entry.name}`} verb="Rename" onSubmit={rename}>
      <Field label="Name" name="name" initial={entry.name} required />
    </FormDialog>
  );
}

function confirmDeletion({ sandbox, entry: { name, path, isDir } }: EntryProps): void {
  confirmDanger({
    title: `Delete ${name}?`,
    text: `${isDir ? 'All that is in it goes too. ' : ''}Only a snapshot can bring it back.`,
    verb: 'Delete',
    action: () => tool('file_delete', { sandbox, path, recursive: isDir }),
  });
}

export function fileMenu(props: EntryProps, mayFork: boolean, onOpen: () => unknown): MenuItem[] {
  const { sandbox, entry } = props;
  const viewing = [
    { label: 'Open in VS Code', icon: Code, run: onOpen },
    { label: 'Preview', icon: Eye, run: () => showPreview(sandbox, entry.path) },
  ];
  const trial = {
    label: 'Run in a throwaway fork',
    icon: FlaskConical,
    run: () => showDialog(<TrialRun sandbox={sandbox} path={entry.path} />),
  };

  return [
    ...(entry.isDir ? [] : viewing),
    { label: 'File info', icon: Info, run: () => showDialog(<InfoDialog {...props} />) },
    ...(mayFork && !entry.isDir ? [trial] : []),
    { label: 'Download', icon: Download, run: () => download(sandbox, entry) },
    { label: 'Rename', icon: Pencil, run: () => showDialog(<RenameDialog {...props} />) },
    { label: 'Delete', icon: Trash2, danger: true, run: () => confirmDeletion(props) },
  ];
}
