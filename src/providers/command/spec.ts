import { isAbsolute } from 'node:path';
import * as z from 'zod';
import { asText, type Json } from '../../model/core/index.js';
import { fileBundleSchema } from '../../model/input/index.js';

const text = z.string().refine((value) => !value.includes('\0'), 'it cannot contain a NUL character');

const word = z.union(
  [text, z.number(), z.boolean()],
  'expected text, a number or a boolean; put it in quotes, or check its parameter',
);

const variableName = z.string().regex(/^[A-Za-z_]\w*$/, 'expected the name of a variable, such as DB_PASSWORD');

const argumentList = z
  .array(
    word,
    'expected a list of the program and its arguments, such as [./db.sh, create]; for a shell, use [sh, -c, "..."]',
  )
  .refine(([program]) => program !== undefined && program !== '', 'expected the program to run as the first entry');

export const commandSchema = z.strictObject({
  apply: argumentList,
  delete: argumentList,
  env: z
    .record(variableName, word)
    .optional()
    .describe('Variables for both programs, and the way to give them a secret.'),
  cwd: text.refine(isAbsolute, 'expected an absolute folder on the worker').optional(),
  contents: fileBundleSchema.optional(),
  files: z
    .never('a worker cannot read the files of a client; send them in "contents", as { "<path>": { "base64": "..." } }')
    .optional(),
});

export type CommandItem = z.infer<typeof commandSchema>;

/** Turns arguments into text. A number, a boolean or an imported list or map is passed as JSON. */
export const asArguments = (list: Json[]): string[] => list.map(asText);

export const asVariables = (env: Record<string, Json> = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(env).map(([name, value]) => [name, asText(value)]));
