import { Camera, History, MousePointerClick } from 'lucide-preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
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
import { type Filter, type Happening, type Happenings, useHappenings } from './happenings';
import { HappeningSummary } from './summary';

const FILTERS: Tab<Filter>[] = [
  { id: 'all', label: 'All' },
  { id: 'changes', label: 'Changes' },
  { id: 'calls', label: 'Calls' },
  { id: 'denials', label: 'Denials' },
  { id: 'snapshots', label: 'Snapshots' },
];

const STEP = 200;
// As in sandbox.css, where the details then take the list's place.
const NARROW = matchMedia('(width < 700px)');

interface RowProps {
  item: Happening;
  current: boolean;
  focusable: boolean;
  onChoose: (item: Happening) => void;
}

/** Among thousands, only the rows that have changed are drawn again. */
function Row({ item, current, focusable, onChoose }: RowProps) {
  return useMemo(
    () => (
      <button
        class="list-row"
        aria-current={current}
        tabIndex={focusable ? 0 : -1}
        onClick={() => onChoose(item)}
      >
        <HappeningSummary happening={item} />
      </button>
    ),
    [item.entry, item.change, item.snapshot, current, focusable],
  );
}

export function Timeline({ sandbox, onRestored }: { sandbox: Sandbox; onRestored: () => void }) {
  const [filter, setFilter] = useState<Filter>('all');
  const [wanted, setWanted] = useState(STEP);
  const [chosen, setChosen] = useState<Happening>();
  const happenings = useHappenings(sandbox, filter, wanted);
  const isOwner = owns(useSession(), sandbox);
  const takeSnapshot = () =>
    showDialog(<TakeSnapshot sandbox={sandbox} onChange={happenings.reload} />);

  function changeFilter(next: Filter): void {
    setFilter(next);
    setWanted(STEP);
    setChosen(undefined);
  }

  useEffect(() => void (wanted > STEP && happenings.reload()), [wanted]);

  // The newest change opens by itself, once: that of a call, as a job's log may keep growing.
  useEffect(() => {
    const changes = happenings.data?.items.filter(({ change }) => change?.previous) ?? [];
    const newest = changes.find(({ change }) => change?.source === 'call') ?? changes[0];
    if (newest && !NARROW.matches) setChosen((old) => old ?? newest);
  }, [happenings.data]);

  function show({ items, more }: Happenings) {
    const listed = items.find(({ key }) => key === chosen?.key);
    const selected = listed ?? chosen;
    if (items.length === 0 && !more)
      return (
        <Empty
          icon={History}
          title={filter === 'all' ? 'Nothing has happened yet' : `No ${filter} yet`}
          text={
            filter === 'changes' && !sandbox.history
              ? 'History is off. The Overview can turn it on.'
              : ''
          }
        />
      );

    return (
      <div class={`split timeline ${selected ? 'opened' : ''}`}>
        <div
          class="master rows"
          aria-label="Timeline"
          role="group"
          onKeyDown={(event) => moveFocus(event, 'button', VERTICAL)}
        >
          {items.map((item) => (
            <Row
              key={item.key}
              item={item}
              current={item === listed}
              focusable={item === (listed ?? items[0])}
              onChoose={setChosen}
            />
          ))}
          {more && (
            <button
              key="older"
              class="list-row link"
              onClick={() => setWanted(Math.max(wanted, items.length) + STEP)}
            >
              Show older
            </button>
          )}
        </div>
        {selected ? (
          <HappeningDetail
            key={selected.key}
            sandbox={sandbox}
            happening={selected}
            onChanged={happenings.reload}
            onRestored={onRestored}
            onClose={() => setChosen(undefined)}
          />
        ) : (
          <Empty
            icon={MousePointerClick}
            title="Choose a moment"
            text="A change shows its diff, and can be undone. A denied host can be allowed."
          />
        )}
      </div>
    );
  }

  return (
    <div class="layer">
      <div class="toolbar">
        <Tabs label="Show" tabs={FILTERS} selected={filter} onSelect={changeFilter} />
        <span class="grow" />
        {isOwner && (
          <span class="wide-only">
            <Button icon={Camera} onClick={takeSnapshot}>
              Take a snapshot
            </Button>
          </span>
        )}
      </div>
      <Loaded resource={happenings}>{show}</Loaded>
    </div>
  );
}
