import { get, post } from '../api/client';
import type { Sandbox, Snapshot } from '../api/types';
import { parseEnvironment } from '../lib/environment';
import { GIB, moment } from '../lib/format';
import { useResource } from '../lib/resource';
import { navigate } from '../lib/route';
import { FormDialog } from '../ui/dialog';
import { Checkbox, Choice, Field, FormError, type Values } from '../ui/form';

type Defaults = Pick<Sandbox, 'image' | 'cpus' | 'memory' | 'disk'>;

async function loadChoices() {
  const [{ images }, { snapshots }, { sandboxDefaults }] = await Promise.all([
    get<{ images: { name: string }[] }>('/v1/images'),
    get<{ snapshots: Snapshot[] }>('/v1/snapshots'),
    get<{ sandboxDefaults: Defaults }>('/v1/system/env'),
  ]);
  return {
    defaults: sandboxDefaults,
    images: images.filter(({ name }) => name !== sandboxDefaults.image),
    snapshots: snapshots.filter(({ id, name }) => name !== id).reverse(),
  };
}

const inBytes = (gibibytes?: string) => gibibytes && Math.round(Number(gibibytes) * GIB);
const inGibibytes = (size?: number) => (size ? String(+(size / GIB).toFixed(2)) : undefined);

function settingsFrom(values: Values): object {
  const [sourceKind, source] = values.source?.split(' ') ?? [];
  return {
    name: values.name,
    ...(sourceKind && { [sourceKind]: source }),
    cpus: values.cpus,
    memory: inBytes(values.memory),
    disk: inBytes(values.disk),
    ttl: values.ttl,
    network: values.network && { mode: values.network },
    env: parseEnvironment(values.env),
    history: values.noHistory && false,
    checkpoints: values.checkpoints && true,
  };
}

export function CreateSandbox({ onCreated }: { onCreated: () => unknown }) {
  const { data, error } = useResource(loadChoices, []);

  async function create(values: Values): Promise<void> {
    const { id } = await post<Sandbox>('/v1/sandboxes', settingsFrom(values));
    onCreated();
    navigate('sandboxes', id);
  }

  return (
    <FormDialog title="New sandbox" verb="Create" onSubmit={create}>
      <div class="columns">
        <Field label="Name" name="name" placeholder="my-project" />
        <Choice label="Start from" name="source">
          <option value="">Image: {data?.defaults.image ?? 'default'}</option>
          {data?.images.map(({ name }) => (
            <option value={`image ${name}`}>Image: {name}</option>
          ))}
          {data?.snapshots.map(({ id, name, createdAt }) => (
            <option value={`snapshot ${id}`}>
              Snapshot: {name} ({moment(createdAt)})
            </option>
          ))}
        </Choice>
      </div>
      <div class="columns">
        <Field
          label="CPUs"
          name="cpus"
          type="number"
          placeholder={data?.defaults.cpus.toString()}
        />
        <Field
          label="Memory (GiB)"
          name="memory"
          type="number"
          placeholder={inGibibytes(data?.defaults.memory)}
        />
        <Field
          label="Disk (GiB)"
          name="disk"
          type="number"
          placeholder={inGibibytes(data?.defaults.disk)}
        />
      </div>
      <div class="columns">
        <Choice label="Network" name="network">
          <option value="">The tenant’s, or the snapshot’s</option>
          <option value="none">None</option>
        </Choice>
        <Choice label="Delete it after" name="ttl">
          <option value="">The tenant’s default</option>
          <option value="3600">An hour</option>
          <option value="86400">A day</option>
          <option value="604800">A week</option>
          <option value="0">Never</option>
        </Choice>
      </div>
      <Field label="Environment" name="env" type="lines" placeholder="NAME=value" />
      <Checkbox
        label="Without history"
        name="noHistory"
        hint="Changes to the workspace cannot be undone."
      />
      <Checkbox
        label="Keep checkpoints"
        name="checkpoints"
        hint="Each call that changes any file leaves a snapshot of the whole system."
      />
      <FormError error={error} />
    </FormDialog>
  );
}
