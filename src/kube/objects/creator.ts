// Every store writes under the same field manager, so an object whose uid was never recorded has to say which one made it.
import type { KubeObject, Metadata } from './object.js';

/**
 * Names the store that has adopted an object. It is set where the object would otherwise look as if it had always been
 * that store's or that release's.
 */
export const STORE_MARK = 'coppice.dev/adopted-by-store';

/** It is part of the request that creates a plain object, and each update repeats it. */
export const CREATOR_MARK = 'coppice.dev/created-by-store';

export const creatorOf = ({ annotations }: Metadata): string | undefined => annotations?.[CREATOR_MARK];

export const withCreator = (object: KubeObject, store: string | undefined): KubeObject =>
  store === undefined
    ? object
    : {
        ...object,
        metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, [CREATOR_MARK]: store } },
      };

/** Whether the object says that a store other than this one has adopted it, or else made it. */
export function isOfAnotherStore(live: Metadata, store: string | undefined): boolean {
  const owner = live.annotations?.[STORE_MARK] ?? creatorOf(live);
  return store !== undefined && owner !== undefined && owner !== store;
}

export function withoutCreator(object: KubeObject): KubeObject {
  const { annotations: { [CREATOR_MARK]: mark, ...annotations } = {}, ...metadata } = object.metadata;
  if (mark === undefined) return object;
  return { ...object, metadata: { ...metadata, ...(Object.keys(annotations).length > 0 && { annotations }) } };
}
