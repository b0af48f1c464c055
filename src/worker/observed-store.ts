import type { Store } from '../activities/store/store.js';
import type { Db } from '../activities/store/tables.js';
import type { LogEvent } from '../model/events.js';

/** The same store, which tells `listener` of each event that it appends, once that is committed. */
export function observedStore(store: Store, listener: (event: LogEvent) => void): Store {
  const appended = new WeakMap<Db, LogEvent[]>();
  return {
    ...store,
    async write(work) {
      const events: LogEvent[] = [];
      const result = await store.write((tx) => {
        appended.set(tx, events);
        return work(tx);
      });
      for (const event of events) listener(event);
      return result;
    },
    append(tx, event) {
      appended.get(tx)?.push(event);
      return store.append(tx, event);
    },
  };
}
