import type { LogEvent } from '../model/run/index.js';
import type { Db, Store } from '../store/index.js';

/** Wraps a store so that `listener` is called with each appended event, after its transaction has committed. */
export function observedStore(store: Store, listener: (event: LogEvent) => void): Store {
  const appended = new WeakMap<Db, LogEvent[]>();
  async function observe<T>(write: Store['write'], work: (tx: Db) => Promise<T>): Promise<T> {
    const events: LogEvent[] = [];
    const result = await write((tx) => {
      appended.set(tx, events);
      return work(tx);
    });
    for (const event of events) listener(event);
    return result;
  }
  return {
    ...store,
    write: (work, options) => observe((observed) => store.write(observed, options), work),
    writeIn: (scope, work) => observe((observed) => store.writeIn(scope, observed), work),
    append(tx, event) {
      appended.get(tx)?.push(event);
      return store.append(tx, event);
    },
  };
}
