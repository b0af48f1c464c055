import type { Json } from '../../model/core/index.js';
import type { Answer, Request, RequestKind, Requests } from '../../model/run/index.js';
import { KeyError, Keyring, packJson, toParcel } from '../../support/index.js';
import { findPieces, getPart, putPart, putPieces } from '../parcels.js';
import { PlanningError } from '../planning/expand.js';
import type { Runtime } from '../runtime.js';
import { fits, notSealed, spend, stampIn, USED } from '../seals.js';
import { cancelElsewhere, forget, importItems } from './edits.js';
import { currentRun, graph, history, list, outputs, report, revisions, status } from './looks.js';
import { Refused } from './refused.js';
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
const REPEATABLE: RequestKind[] = ['outputs', 'findPieces', 'putPieces', 'putPart'];

const READABLE_BYTES = 100_000;
const IN_CLEAR = new Keyring();

export async function answer(runtime: Runtime, request: Request): Promise<Answer> {
  if (!Object.hasOwn(HANDLERS, request?.kind)) {
    return {
      problems: [{ message: 'the workers do not know this request; upgrade them to the version of the client' }],
    };
  }
  const objection = runtime.requireSealed && (await sealObjection(runtime, request));
  if (objection) return { problems: [{ message: objection }] };
  try {
    const value = await HANDLERS[request.kind](runtime, request as never);
    // Only answers with diffs or outputs are sealed, since they show values. A client without the key can read all others.
    const hasSpecs = typeof value === 'object' && ('diffs' in value || 'outputs' in value);
    if (typeof value === 'string' || (!hasSpecs && JSON.stringify(value).length < READABLE_BYTES)) {
      return { value: value as Json };
    }
    const packed = packJson(hasSpecs ? runtime.store.blobs.keyring : IN_CLEAR, value);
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
