import { Camera, History, MousePointerClick } from 'lucide-preact';
import { useEffect, useState } from 'preact/hooks';
import { useSession } from '../../api/session';
import type { Sandbox } from '../../api/types';
import { Button } from '../../ui/button';
import { showDialog } from '../../ui/dialog';
import { VERTICAL, moveFocus } from '../../ui/keys';
import { Empty, Loaded } from '../../ui/states';
import { type Tab, Tabs } from '../../ui/tabs';
import { owns } from '../access';
import { TakeSnapshot } from '../actions';
import { HappeningDetail } from './detail';
import { type Filter, type Happenings, useHappenings } from './happenings';
import { HappeningSummary } from './summary';

const FILTERS: Tab<Filter>[] = [
  { id: 'all', label: 'All' },
  { id: 'calls', label: 'Calls' },
  { id: 'denials', label: 'Denials' },
  { id: 'snapshots', label: 'Snapshots' },
];

const DEPTH_STEP = 300;

export function Timeline({ sandbox, onRestored }: { sandbox: Sandbox; onRestored: () => void }) {
  const [filter, setFilter] = useState<Filter>('all');
  const [depth, setDepth] = useState(DEPTH_STEP);
  const [chosen, setChosen] = useState<string>();
  const happenings = useHappenings(sandbox.id, filter, depth);
  const isOwner = owns(useSession(), sandbox);
  const takeSnapshot = () =>
    showDialog(<TakeSnapshot sandbox={sandbox} onChange={happenings.reload} />);

  useEffect(() => void (depth > DEPTH_STEP && happenings.reload()), [depth]);

  function show({ items, more }: Happenings) {
    const selected = items.find(({ key }) => key === chosen);
    if (items.length === 0 && !more)
      return (
        <Empty
          icon={History}
          title={filter === 'all' ? 'Nothing has happened yet' : `No ${filter} yet`}
        />
      );

    return (
      <div class="split">
        <div
          class="master rows"
          aria-label="Timeline"
          role="group"
          onKeyDown={(event) => moveFocus(event, 'button', VERTICAL)}
        >
          {items.map((item) => (
            <button
              key={item.key}
              class="list-row"
              aria-current={item === selected}
              tabIndex={item === (selected ?? items[0]) ? 0 : -1}
              onClick={() => setChosen(item.key)}
            >
              <HappeningSummary happening={item} />
            </button>
          ))}
          {more && (
            <button class="list-row link" onClick={() => setDepth(depth + DEPTH_STEP)}>
              Show older
            </button>
          )}
        </div>
        {selected ? (
          <HappeningDetail
            key={selected.key}
            sandbox={sandbox}
            happening={selected}
            onRestored={onRestored}
          />
        ) : (
          <Empty
            icon={MousePointerClick}
            title="Choose a moment"
            text="A snapshot shows its diff, and can be restored. A denied host can be allowed."
          />
        )}
      </div>
    );
  }

  return (
    <div class="layer">
      <div class="toolbar">
        <Tabs label="Show" tabs={FILTERS} selected={filter} onSelect={setFilter} />
        <span class="grow" />
        {isOwner && (
          <Button icon={Camera} onClick={takeSnapshot}>
            Take a snapshot
          </Button>
        )}
      </div>
      <Loaded resource={happenings}>{show}</Loaded>
    </div>
  );
}
