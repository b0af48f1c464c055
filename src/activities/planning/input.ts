import * as z from 'zod';
import type { Problem } from '../../model/core/index.js';
import { installationSchema, type Options, optionsSchema, schemaProblems } from '../../model/input/index.js';
import type { ParcelContent, ReconcileInput } from '../../model/run/index.js';
import type { Store } from '../../store/index.js';
import { KeyError } from '../../support/index.js';
import { openParcel } from '../parcels.js';

export interface Input {
  installation: ReconcileInput['installation'];
  /** `destroy` is true in mode `destroy` too. */
  options: Options;
}

const envelopeSchema = z.strictObject({
  installation: z.looseObject({ name: z.string() }),
  options: optionsSchema.prefault({}),
  parcel: z.union([z.strictObject({ packed: z.base64() }), z.strictObject({ parts: z.array(z.string()) })]).optional(),
});

export const nameProblems = (name: unknown): Problem[] => check(installationSchema.pick({ name: true }), { name });

function check(schema: z.ZodType, value: unknown): Problem[] {
  const { error } = schema.safeParse(value);
  return error ? schemaProblems(error, { schema, value, at: [], subject: 'the installation' }) : [];
}

/** The workflow's input with its parcel opened. The items are checked later, when they are flattened. */
export async function readInput(store: Store, raw: unknown): Promise<Input | Problem[]> {
  const parsed = envelopeSchema.safeParse(raw);
  if (!parsed.success) {
    const problems = schemaProblems(parsed.error, { schema: envelopeSchema, value: raw, at: [], subject: 'the input' });
    return problems.map(({ message }) => ({ message }));
  }
  const { installation, options, parcel } = parsed.data;
  const unusable = nameProblems(installation.name);
  if (unusable.length > 0) return unusable;
  if (options.destroy && options.mode === 'apply') {
    return [{ message: 'the input: "destroy" goes with the mode "plan"; to destroy, pass the mode "destroy"' }];
  }
  options.destroy ||= options.mode === 'destroy';
  if (!parcel) return { installation, options };
  try {
    const content = await openParcel<ParcelContent>(store, parcel);
    const { parameters, set } = optionsSchema.parse(content.options);
    return {
      installation: { ...content.installation, name: installation.name },
      options: { ...options, parameters, set },
    };
  } catch (error) {
    // A failure to read a part from the store is retried. A failure to decode the parcel is a problem of the input.
    if ('parts' in parcel && !(error instanceof KeyError)) throw error;
    return [{ message: error instanceof KeyError ? error.message : 'the input: its parcel is damaged; send it again' }];
  }
}
