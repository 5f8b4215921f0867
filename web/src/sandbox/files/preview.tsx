import { Binary, Download, File } from 'lucide-preact';
import { post } from '../../api/client';
import { bytes } from '../../lib/format';
import { shortPath } from '../../lib/paths';
import { useResource } from '../../lib/resource';
import { Button } from '../../ui/button';
import { Dialog, showDialog } from '../../ui/dialog';
import { Empty, Loaded } from '../../ui/states';
import { download } from './transfer';

interface Contents {
  content: string;
  encoding: 'utf-8' | 'base64';
  mimeType?: string;
  size: number;
  truncated?: boolean;
}

// SVG is not among them: it is a document, and is shown as its source.
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const MOST_LINES = 5000;

function Source({ contents: { content, truncated } }: { contents: Contents }) {
  const lines = content.replace(/\n$/, '').split('\n');
  const shown = lines.slice(0, MOST_LINES);
  return (
    <>
      <div class="source" tabIndex={0}>
        <pre aria-hidden="true">{shown.map((_, index) => index + 1).join('\n')}</pre>
        <pre>{shown.join('\n')}</pre>
      </div>
      {(truncated || lines.length > MOST_LINES) && (
        <p class="statusbar muted">This is only the beginning. Download it to see all.</p>
      )}
    </>
  );
}

function Body({ path, contents }: { path: string; contents: Contents }) {
  const { content, encoding, mimeType = '', size, truncated } = contents;
  if (size === 0) return <Empty icon={File} title="This file is empty" />;
  if (encoding === 'utf-8') return <Source contents={contents} />;
  if (PICTURE.test(mimeType) && !truncated)
    return <img class="picture" src={`data:${mimeType};base64,${content}`} alt={path} />;
  return (
    <Empty
      icon={Binary}
      title="There is no preview"
      text={`It holds ${bytes(size)} of binary data.`}
    />
  );
}

function Preview({ sandbox, path }: { sandbox: string; path: string }) {
  const contents = useResource(() => post<Contents>('/v1/file/read', { sandbox, path }), [path]);
  const actions = (
    <Button icon={Download} onClick={() => download(sandbox, { path, isDir: false })}>
      Download
    </Button>
  );

  return (
    <Dialog title={shortPath(path)} wide actions={actions}>
      <Loaded resource={contents}>{(data) => <Body path={path} contents={data} />}</Loaded>
    </Dialog>
  );
}

export const showPreview = (sandbox: string, path: string): void =>
  showDialog(<Preview sandbox={sandbox} path={path} />);
