import { setMaxListeners } from 'node:events';
import { connectTo, type Target } from '../../../kube/index.js';
import type { Claim } from '../../../model/input/index.js';
import type { CompositeStep } from '../../contract/index.js';
import { checkHelmDriver } from '../program/run.js';
import {
  type Grouping,
  notOwnedBy,
  type ReleaseHandle,
  type ReleaseRef,
  type ReleaseSpec,
  releaseName,
} from '../schema.js';
import { amend, isOwnAttempt, type Revision, readContent, type Site } from './history.js';

/** A release, with what its installation has recorded of it. */
export interface RecordedRelease extends Site {
  spec: Site['spec'] & Grouping;
  installation: string;
  handle: ReleaseHandle;
  covers: string[];
  /** The keys of objects that the release only uses, and must leave in place. */
  notOwn: Set<string>;
  /** Returns the claims of all other things on these keys. */
  claims(keys: string[]): Promise<Claim[]>;
}

/** One call of a step, with what it has found out so far. */
export interface Work extends RecordedRelease {
  spec: ReleaseSpec;
  step: CompositeStep<ReleaseSpec>;
}

export async function reach<Spec extends Target & ReleaseRef>(spec: Spec, signal?: AbortSignal): Promise<Site<Spec>> {
  checkHelmDriver();
  // Each request for one of the release's objects listens to the signal.
  if (signal) setMaxListeners(0, signal);
  return { spec, signal, connection: await connectTo(spec, signal) };
}

export async function beginWork(step: CompositeStep<ReleaseSpec>): Promise<Work> {
  const { installation, covers, claims } = step;
  const handle = { ...(step.handle as ReleaseHandle | undefined) };
  const notOwn = notOwnedBy(handle, step.undoing);
  return { ...(await reach(step.spec, step.signal)), step, installation, handle, covers, notOwn, claims };
}

export const save = ({ step, handle, covers }: Work): Promise<void> => step.save({ handle: { ...handle }, covers });

/** Throws if someone else's `helm` command is working on the release, or has died in the middle of it. */
export function refuseIfBusy({ spec }: Site, latest: Revision | undefined): void {
  if (!latest?.status.startsWith('pending') || isOwnAttempt(latest)) return;
  throw new Error(
    `revision ${latest.number} of ${releaseName(spec)} is ${latest.status}, and Coppice did not start it. ` +
      'Wait for that helm command or, if it has died, run helm rollback',
  );
}

/** Helm upgrades no release whose last revision is pending or half uninstalled, but it does upgrade a failed one. */
export async function markFailed(site: Site, revision: Revision): Promise<void> {
  const content = await readContent(site, revision);
  const info = { ...content.info, status: 'failed', description: `Interrupted while ${revision.status}` };
  await amend(site, revision, { content: { ...content, info } });
}
