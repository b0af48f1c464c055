import { isAbsolute } from 'node:path';
import * as z from 'zod';
import { asText, type Json } from '../../model/core/index.js';
import { fileBundleSchema } from '../../model/input/index.js';

const text = z.string().refine((value) => !value.includes('\0'), 'an argument cannot contain a NUL character');

const argumentList = z
  .array(
    z.union(
      [text, z.number(), z.boolean()],
      'expected text, a number or a boolean; put the argument in quotes, or check its parameter',
    ),
    'expected a list of the program and its arguments, such as [./db.sh, create]; for a shell, use [sh, -c, "..."]',
  )
  .refine(([program]) => program !== undefined && program !== '', 'expected the program to run as the first entry');

export const commandSchema = z.strictObject({
  apply: argumentList,
  delete: argumentList,
  cwd: text.refine(isAbsolute, 'expected an absolute folder on the worker').optional(),
  contents: fileBundleSchema.optional(),
  files: z
    .never('a worker cannot read the files of a client; send them in "contents", as { "<path>": { "base64": "..." } }')
    .optional(),
});

export type CommandSpec = z.infer<typeof commandSchema>;

/** Turns arguments into text. A number, a boolean or an imported list or map is passed as JSON. */
export const asArguments = (list: Json[]): string[] => list.map(asText);
