/** The store cannot be used as asked. Nothing in it has changed. */
export class StoreError extends Error {
  override name = 'StoreError';
}
