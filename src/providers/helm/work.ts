import { connectTo } from '../../kube/index.js';
import type { Claim } from '../../model/input/index.js';
import type { CompositeStep } from '../contract/index.js';
import type { Call } from './arguments.js';
import { checkHelmDriver } from './helm-program.js';
import { amend, isOwnAttempt, type Revision, readContent, type Site } from './history.js';
import { type ReleaseHandle, type ReleaseSpec, releaseName } from './schema.js';

/** One call of a step, with what it has found out so far. */
export interface Work extends Site {
  step: CompositeStep<ReleaseSpec>;
  phase: 'apply' | 'delete';
  handle: ReleaseHandle;
  covers: string[];
  /** The keys of objects that the release only uses, and must leave in place. */
  notOwn: Set<string>;
}

/** The name that the kubeconfig library gives to a Pod's own service account. No file has it. */
const IN_CLUSTER = 'inClusterContext';

export async function reach(spec: ReleaseSpec, signal?: AbortSignal): Promise<Site> {
  checkHelmDriver();
  return { spec, signal, connection: await connectTo(spec, signal) };
}

export async function beginWork(step: CompositeStep<ReleaseSpec>, phase: Work['phase']): Promise<Work> {
  const handle = { ...(step.handle as ReleaseHandle | undefined) };
  const { borrowedNamespaces = [], adopted } = handle;
  const givenBack = step.isRollback && adopted?.runId === step.runId ? adopted.keys : [];
  const notOwn = new Set([...borrowedNamespaces, ...givenBack]);
  return { ...(await reach(step.spec, step.signal)), step, phase, handle, covers: step.covers, notOwn };
}

export const save = ({ step, handle, covers }: Work): Promise<void> => step.save({ handle: { ...handle }, covers });

/** Helm gives up on a hook a little before the deadline, so that it can say which one it was. */
export function callFor({ spec, connection }: Site, deadline: number): Call {
  const context = connection.context === IN_CLUSTER ? undefined : connection.context;
  return { namespace: spec.namespace, release: spec.release, context, timeoutMs: (deadline - Date.now()) * 0.8 };
}

/** Orphans are deleted only after the applies, so to an apply no claim is due: it would wait for ever. */
export async function rivalClaims({ step, phase }: Work, keys: string[]): Promise<Claim[]> {
  const claims = await step.claims(keys);
  return phase === 'apply' ? claims.map((claim) => ({ ...claim, due: false })) : claims;
}

/**
 * Helm refuses to touch a release whose last revision is pending, and nothing expires that. No two attempts overlap,
 * so a pending revision of Coppice's own is a dead one, and marking it as failed is all that it takes to go on.
 */
export async function unlock(work: Work, latest: Revision): Promise<void> {
  if (!latest.status.startsWith('pending')) return;
  if (!isOwnAttempt(latest)) {
    throw new Error(
      `revision ${latest.number} of ${releaseName(work.spec)} is ${latest.status}, and Coppice did not start it. ` +
        'Wait for that helm command or, if it has died, run helm rollback',
    );
  }
  await markFailed(work, latest);
}

export async function markFailed(site: Site, revision: Revision): Promise<void> {
  const content = await readContent(site, revision);
  const info = { ...content.info, status: 'failed', description: `Interrupted while ${revision.status}` };
  await amend(site, revision, { content: { ...content, info } });
}
