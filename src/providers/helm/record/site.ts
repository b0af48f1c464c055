import { type Connection, connectTo, type Target } from '../../../kube/index.js';
import { checkHelmDriver } from '../program/run.js';
import type { ReleaseRef } from '../schema.js';

/** A release, and a connection that has been checked to lead to its cluster. */
export interface Site<Spec = Target & ReleaseRef> {
  spec: Spec;
  connection: Connection;
  signal?: AbortSignal;
}

export async function siteOf<Spec extends Target & ReleaseRef>(spec: Spec, signal?: AbortSignal): Promise<Site<Spec>> {
  checkHelmDriver();
  return { spec, signal, connection: await connectTo(spec, signal) };
}

export const storageOf = (release: Omit<ReleaseRef, 'cluster'>): string =>
  release.storageNamespace ?? release.namespace;
