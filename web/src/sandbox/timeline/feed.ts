// A list that the server gives in pages, newest first. A refresh asks only for what is new.

export interface Page<T> {
  items: T[];
  /** Where the older ones begin, if there are any. */
  next?: string | number;
}

/** After a longer absence than this, the feed starts again from the newest. */
const MOST_PAGES_TO_CATCH_UP = 10;

export class Feed<T extends { id: string | number }> {
  items: T[] = [];
  next?: string | number;

  constructor(private load: (cursor?: string | number) => Promise<Page<T>>) {}

  /** The newest page replaces what it overlaps, since the server may have merged entries. */
  async refresh(): Promise<void> {
    const fresh: T[] = [];
    let next: Page<T>['next'];
    for (let pages = 0; pages < MOST_PAGES_TO_CATCH_UP; pages++) {
      const page = await this.load(next);
      fresh.push(...page.items);
      next = page.next;
      if (next === undefined || this.items.length === 0) break;

      const overlap = this.items.findIndex(({ id }) => id === fresh.at(-1)?.id);
      if (overlap >= 0) {
        this.items = [...fresh, ...this.items.slice(overlap + 1)];
        return;
      }
    }
    this.items = fresh;
    this.next = next;
  }

  async extend(): Promise<void> {
    const { items, next } = await this.load(this.next);
    this.items = [...this.items, ...items];
    this.next = next;
  }
}
