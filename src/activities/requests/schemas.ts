// What each request must look like. A request may come from any language, and a missing name must never mean "any".

import * as z from 'zod';
import { isJsonObject, type Json, type Problem } from '../../model/core/index.js';
import { labelsSchema, quote, schemaProblems } from '../../model/input/index.js';
import { type Request, type RequestKind, RUN_STATES } from '../../model/run/index.js';

const name = z.string().min(1);
const installation = name.describe("The installation's name.");
const note = { reason: z.string().optional(), sender: z.string().optional() };

export const parcelSchema = z.union([
  z.strictObject({ packed: z.base64() }),
  z.strictObject({ parts: z.array(z.string()) }),
]);

const FIELDS: Record<RequestKind, z.ZodRawShape> = {
  list: {
    labels: labelsSchema.optional(),
    state: z.enum(RUN_STATES).optional(),
    drifted: z.boolean().optional(),
    after: z.string().optional().describe('For the next page: the last name of the one before.'),
    limit: z.int().min(1).optional(),
  },
  status: { installation },
  report: { workflowId: name },
  currentRun: { installation },
  history: { installation, limit: z.int().min(1).optional().describe('How many events. The default is 200.') },
  graph: { installation },
  why: { installation, thing: name },
  revisions: { installation },
  diff: {
    installation,
    from: z.int().min(1).describe("A revision's number."),
    to: z.int().min(1).optional().describe('The default is the newest.'),
  },
  outputs: {
    installation,
    masked: z.boolean().optional().describe('Replace each secret with ***.'),
    inClear: z.boolean().optional().describe('Do not seal the answer, although the workers have a key.'),
  },
  cancelElsewhere: { installation, ...note },
  forget: { installation, items: z.array(name), ...note },
  import: {
    installation,
    type: name,
    source: parcelSchema,
    namespace: name.optional(),
    context: name.optional(),
    ...note,
  },
  findPieces: { hashes: parcelSchema },
  putPieces: { pieces: parcelSchema },
  putPart: { part: z.string() },
  getPart: { hash: name },
};

export const requestSchemas = new Map(
  Object.entries(FIELDS).map(([kind, fields]) => [
    kind,
    z.strictObject({ kind: z.literal(kind), ...fields, seal: z.string().optional() }),
  ]),
);

/** Returns the request, or its problems. A null field counts as left out. */
export function readRequest(given: unknown): Request | Problem[] {
  const fields = Object.entries(isJsonObject(given) ? given : {}).filter(([, field]) => field !== null);
  const value: Record<string, Json | undefined> = Object.fromEntries(fields);
  const schema = requestSchemas.get(value.kind as string);
  if (!schema) {
    const fault = typeof value.kind === 'string' ? `do not know the kind ${quote(value.kind)}` : 'need a "kind"';
    const advice = 'see schema/request.json, or upgrade them to the version of the client';
    return [{ message: `the request: the workers ${fault}; ${advice}` }];
  }
  const { data, error } = schema.safeParse(value);
  if (!error) return data as Request;
  return schemaProblems(error, { schema, value, at: [], subject: 'the request' }).map(({ message }) => ({ message }));
}
