import { ChevronRight, Download, SearchX } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { capitalize } from '../../lib/format';
import { useResource } from '../../lib/resource';
import { Badge, type Tone } from '../../ui/badge';
import { Card, Page, Table } from '../../ui/layout';
import { Empty, Loaded, Prose } from '../../ui/states';
import { type Operation, type Property, loadOperations } from './openapi';

const METHOD_TONES: Record<string, Tone> = { GET: 'good', POST: 'accent', DELETE: 'bad' };

function Properties({ heading, properties }: { heading: string; properties: Property[] }) {
  if (properties.length === 0) return null;
  return (
    <Table columns={[heading, 'Type', 'Meaning']}>
      {properties.map(({ name, type, place, required, meaning }) => (
        <tr key={name}>
          <td>
            <span class="mono">{name}</span> {place !== 'body' && <Badge>{place}</Badge>}{' '}
            {required && heading === 'Argument' && <Badge tone="warn">required</Badge>}
          </td>
          <td class="muted wrap">{type}</td>
          <td class="wrap">
            <Prose text={meaning} />
          </td>
        </tr>
      ))}
    </Table>
  );
}

function OperationView({ operation }: { operation: Operation }) {
  const [open, setOpen] = useState(false);
  return (
    <details class="operation" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Badge tone={METHOD_TONES[operation.method] ?? 'warn'}>{operation.method}</Badge>
        <span class="mono grow truncate">{operation.path}</span>
        <span class="muted truncate">{operation.summary}</span>
        <ChevronRight class="chevron" />
      </summary>
      {open && (
        <div class="stack">
          <p>
            <Prose text={operation.description ?? ''} />
          </p>
          <Properties heading="Argument" properties={operation.inputs} />
          <Properties heading="Result" properties={operation.outputs} />
        </div>
      )}
    </details>
  );
}

function Families({ operations }: { operations: Operation[] }) {
  if (operations.length === 0) return <Empty icon={SearchX} title="No route matches" />;
  return (
    <>
      {[...new Set(operations.map(({ family }) => family))].map((family) => (
        <Card key={family} title={capitalize(family)}>
          {operations
            .filter((each) => each.family === family)
            .map((each) => (
              <OperationView key={each.method + each.path} operation={each} />
            ))}
        </Card>
      ))}
    </>
  );
}

export function ReferencePage() {
  const operations = useResource(loadOperations, []);
  const [search, setSearch] = useState('');
  const matches = ({ method, path, summary, description }: Operation) =>
    [method, path, summary, description].join(' ').toLowerCase().includes(search.toLowerCase());

  const actions = (
    <>
      <input
        type="search"
        aria-label="Search the routes"
        placeholder="Search…"
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <a class="button" href="/v1/openapi.json" download="openapi.json">
        <Download />
        OpenAPI
      </a>
    </>
  );

  return (
    <Page
      title="API reference"
      text="Every route of this server. Send your key as a Bearer token."
      actions={actions}
    >
      <Loaded resource={operations}>
        {(all) => <Families operations={all.filter(matches)} />}
      </Loaded>
    </Page>
  );
}
