// The workers of a task queue may differ in their item types, as during a rolling update.
import { Context } from '@temporalio/activity';
import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import { GROUP } from '../model/core/index.js';
import { type Db, readRecordsOfTypes, typesOfWorkers } from '../store/index.js';
import type { Runtime } from './runtime.js';

const NEXT_WORKER_MS = 200;

export const usableTypes = ({ providers }: Runtime): string[] =>
  [...providers].flatMap(([type, { refusal }]) => (refusal ? [] : type));

async function typesOnlyOthersHave(runtime: Runtime, db: Db): Promise<string[]> {
  const own = usableTypes(runtime);
  return (await typesOfWorkers(db, Context.current().info.taskQueue)).filter((type) => !own.includes(type));
}

function leave(type: string | undefined): void {
  if (type === undefined) return;
  throw ApplicationFailure.create({
    message: `this worker lacks the item type ${type}, and leaves the run to one that has it`,
    category: ApplicationFailureCategory.BENIGN,
    nextRetryDelay: NEXT_WORKER_MS,
  });
}

/** Throws, so that Temporal offers the activity again, if another worker has one of these types and this one does not. */
export async function leaveStepsOfOthers(runtime: Runtime, db: Db, types: string[]): Promise<void> {
  const own = new Set([GROUP, ...usableTypes(runtime)]);
  if (types.every((type) => own.has(type))) return;
  leave((await typesOnlyOthersHave(runtime, db)).find((type) => types.includes(type)));
}

/** The same for a plan, which needs the types of the declaration and of the inventory. */
export async function leavePlanOfOthers(
  runtime: Runtime,
  installation: string,
  declaration: () => Promise<unknown>,
): Promise<void> {
  const { db } = runtime.store;
  const lacking = await typesOnlyOthersHave(runtime, db);
  if (lacking.length === 0) return;
  // An item names its type as a key. A key that only looks like one costs no more than the way to another worker.
  const text = JSON.stringify(await declaration());
  leave(lacking.find((type) => text.includes(`${JSON.stringify(type)}:`)));
  leave((await readRecordsOfTypes(db, installation, lacking))[0]?.type);
}
