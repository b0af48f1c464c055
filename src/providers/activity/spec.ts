import * as z from 'zod';
import { durationSchema } from '../../model/input/index.js';

// Temporal on PostgreSQL takes names of up to 255 bytes, and it keeps the prefix /_sys/ for its queues' partitions.
const name = z
  .string()
  .min(1)
  .refine((text) => Buffer.byteLength(text) <= 255, 'expected a name of at most 255 bytes');

const PARAMS_LIMIT_MIB = 1;

export const fitsPayload = (params: unknown): boolean =>
  Buffer.byteLength(JSON.stringify(params)) <= PARAMS_LIMIT_MIB * 2 ** 20;

export const TOO_LARGE = `its params are over ${PARAMS_LIMIT_MIB} MiB; pass a reference to what is large`;

export const activitySchema = z.strictObject({
  taskQueue: name.refine((text) => !text.startsWith('/_sys/'), 'Temporal keeps names that start with /_sys/'),
  apply: name,
  delete: name,
  params: z.json().refine(fitsPayload, TOO_LARGE),
  heartbeatTimeout: durationSchema.optional(),
});

export type CallSpec = z.infer<typeof activitySchema>;

export const appliedSchema = z.strictObject({ pending: z.string().nullish(), output: z.json().optional() }).nullish();

export const deletedSchema = z
  .union([
    z.literal('gone'),
    z.strictObject({ pending: z.string() }),
    z.strictObject({ held: z.string() }),
    z.strictObject({ abandoned: z.string() }),
  ])
  .nullish();
