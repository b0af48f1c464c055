/** A `Map`, a `WeakMap` or an LRU cache. */
interface Cache<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: NoInfer<Value>): unknown;
  delete(key: Key): unknown;
}

/** The cache's value for the key, which is made first if there is none. */
export function cached<Key, Value>(cache: Cache<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  const known = cache.get(key);
  if (known !== undefined) return known;
  const made = make();
  cache.set(key, made);
  return made;
}

/** Like `cached`, for a read. One that fails is forgotten, so that the next caller tries again. */
export function cachedRead<Key, Value>(
  cache: Cache<Key, Promise<Value>>,
  key: Key,
  read: () => Promise<NoInfer<Value>>,
): Promise<Value> {
  return cached(cache, key, () => {
    const reading = read();
    reading.catch(() => cache.delete(key));
    return reading;
  });
}
