import type { Json } from '../../model/core/index.js';
import { type Answer, PART_SIZE, type Request, type RequestKind, type Requests } from '../../model/run/index.js';
import { KeyError, Keyring, packJson, toParcel } from '../../support/index.js';
import { findPieces, getPart, putPart, putPieces } from '../parcels.js';
import { PlanningError } from '../planning/expand.js';
import type { Runtime } from '../runtime.js';
import { fits, notSealed, spend, stampIn, USED } from '../seals.js';
import { diff } from './diff.js';
import { cancelElsewhere, forget, importItems } from './edits.js';
import { list } from './list.js';
import { currentRun, graph, history, outputs, report, status } from './looks.js';
import { Refused } from './refused.js';
import { revisions } from './revisions.js';
import { readRequest } from './schemas.js';
import { why } from './why.js';

type Handlers = { [Kind in RequestKind]: (runtime: Runtime, request: Request<Kind>) => Promise<Requests[Kind][1]> };

const HANDLERS: Handlers = {
  list,
  status,
  report,
  currentRun,
  history,
  graph,
  why,
  revisions,
  diff,
  outputs,
  cancelElsewhere,
  forget,
  import: importItems,
  findPieces: ({ store }, { hashes }) => findPieces(store, hashes),
  putPieces: ({ store }, { pieces }) => putPieces(store, pieces),
  putPart: ({ store }, { part }) => putPart(store, part),
  getPart: ({ store }, { hash }) => getPart(store, hash),
};

/** These only read names and reasons, which Temporal's history shows anyway. Any other request may need a seal. */
const OPEN_TO_ALL: RequestKind[] = [
  'list',
  'status',
  'report',
  'currentRun',
  'history',
  'graph',
  'revisions',
  'getPart',
];

/** Sent a second time, these do no more than the first time, and their answers tell a stranger nothing. */
const REPEATABLE: RequestKind[] = ['outputs', 'diff', 'findPieces', 'putPieces', 'putPart'];

const READABLE_BYTES = 100_000;
const IN_CLEAR = new Keyring();

export async function answer(runtime: Runtime, given: Request): Promise<Answer> {
  const request = readRequest(given);
  if (Array.isArray(request)) return { problems: request };
  const objection = runtime.requireSealed && (await sealObjection(runtime, given));
  if (objection) return { problems: [{ message: objection }] };
  try {
    const value = await HANDLERS[request.kind](runtime, request as never);
    // Only answers with diffs or outputs are sealed, since they show values. A client without the key can read all others.
    const hasSpecs = typeof value === 'object' && ('diffs' in value || 'outputs' in value);
    const { keyring } = runtime.store.blobs;
    const isSealed = hasSpecs && keyring.ids.length > 0 && !('inClear' in request && request.inClear);
    // A sender without a seal may know only plain JSON, so it gets that for as long as a payload can take it.
    const most = request.seal ? READABLE_BYTES : PART_SIZE;
    if (typeof value === 'string' || (!isSealed && Buffer.byteLength(JSON.stringify(value)) < most)) {
      return { value: value as Json };
    }
    const packed = packJson(isSealed ? keyring : IN_CLEAR, value);
    return { parcel: await toParcel(packed, (part) => putPart(runtime.store, part)) };
  } catch (error) {
    if (error instanceof Refused) return error.refusal;
    if (error instanceof KeyError || error instanceof PlanningError) return { problems: [{ message: error.message }] };
    throw error;
  }
}

async function sealObjection({ store }: Runtime, { seal, ...fields }: Request): Promise<string | undefined> {
  if (OPEN_TO_ALL.includes(fields.kind)) return undefined;
  const stamp = stampIn(store, seal);
  if (!fits(stamp, fields)) return notSealed();
  return REPEATABLE.includes(fields.kind) || (await spend(store, stamp)) ? undefined : `the request: ${USED}`;
}
