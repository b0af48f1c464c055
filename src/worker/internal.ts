// What the command line needs of this folder beyond index.ts, which is the published API.
export { keyFile, readLocalKey } from './embedded/home.js';
export { collectGarbageAsUsual, collectGarbageSooner } from './heap.js';
export { configuredPlace, openConfiguredStore, openDatabase, type StoreKind } from './open-store.js';
export { retentionMs } from './retention.js';
