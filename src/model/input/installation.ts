import * as z from 'zod';
import { parsePath } from '../core/index.js';
import { attemptsSchema, durationSchema, graceSchema } from './options.js';

/** The type key of a sub-installation. Every other type key belongs to a provider. */
export const SUB_INSTALLATION = 'installation';

const installationNameSchema = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,252}$/, 'expected letters, digits, ".", "_" and "-", starting with a letter or digit');

const itemNameSchema = z
  .string()
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it keeps out of terminals and logs
  .regex(/^[^/\u0000-\u001f\u007f-\u009f]{1,253}$/, 'expected 1 to 253 characters, without "/" or control characters');

const itemPathSchema = z.string().min(1).max(8192);

const valueNameSchema = z
  .string()
  .regex(/^[A-Za-z0-9][\w-]{0,252}$/, 'expected letters, digits, "_" and "-", starting with a letter or digit');

const outputPathSchema = z
  .string()
  .refine((text) => parsePath(text) !== undefined, 'expected a path such as url, Service.web.spec or data["tls.crt"]');

const parametersSchema = z.record(z.string(), z.unknown());

const dependencySchema = z.union(
  [z.string(), z.strictObject({ name: z.string(), optional: z.boolean().optional() })],
  'expected the name of an item, or { name, optional }',
);

const importSchema = z.union(
  [
    valueNameSchema,
    z.strictObject({ name: valueNameSchema, optional: z.boolean().optional(), default: z.unknown().optional() }),
  ],
  'expected an exported name, or { name, optional, default }',
);

/** An item without its type key, once parameters are substituted. */
export const itemFieldsSchema = z.strictObject({
  name: itemNameSchema.describe('Unique among its siblings.'),
  id: z.string().min(1).max(1024).optional().describe('Its identity. Installations that use one id share the thing.'),
  when: z
    .union([z.string(), z.boolean()], 'expected the name of a parameter')
    .optional()
    .describe('The item is declared only while this parameter is true.'),
  dependsOn: z.array(dependencySchema).optional().describe('Siblings that are applied before it and deleted after it.'),
  imports: z.array(importSchema).optional().describe('Names that a sibling exports or that the parent imports.'),
  exports: z.record(valueNameSchema, outputPathSchema).optional().describe('Exported name: path in its output.'),
  onOrphan: z
    .enum(['delete', 'confirm', 'abandon', 'protect'])
    .optional()
    .describe('What becomes of the thing when it is no longer declared.'),
  grace: graceSchema.optional().describe('How long all of it stays once it is no longer declared, such as 30d.'),
  movedFrom: z
    .union([itemPathSchema, z.array(itemPathSchema)], 'expected a former path, or a list of them')
    .optional()
    .describe('Its former path, whose record it takes over.'),
  deleteFirst: z
    .array(z.string().min(1))
    .optional()
    .describe('Orphans that have to be gone before it is applied: their paths, or their names in the plan.'),
  attempts: attemptsSchema.optional().describe('How often a step is tried.'),
  timeout: durationSchema.optional().describe('The longest that one attempt may take, such as 30s.'),
});

export type ItemFields = z.infer<typeof itemFieldsSchema>;

/** Each item is validated separately, so that one invalid item does not hide the problems of the others. */
const itemsSchema = z.array(z.unknown());

const fileFields = {
  $schema: z.string().optional(),
  parameters: parametersSchema.optional().describe('Defaults, used as ${{ parameters.name }}.'),
};

export const includedFileSchema = z.strictObject({ ...fileFields, name: z.string().optional(), items: itemsSchema });

export const subInstallationSchema = z.strictObject({
  file: z.string().min(1).optional().describe('An installation file, relative to this one.'),
  content: includedFileSchema.optional().describe('What the file holds. The client fills it in.'),
  items: itemsSchema.optional(),
  parameters: parametersSchema.optional().describe("Values for the file's parameters, or more for inline items."),
  context: z.string().min(1).optional().describe('The kubeconfig context of its children.'),
});

export const installationSchema = z.strictObject({
  ...fileFields,
  name: installationNameSchema,
  items: itemsSchema.optional(),
  manifests: z.array(z.unknown()).optional().describe('Plain Kubernetes objects, in place of items.'),
  readWith: parametersSchema.optional().describe('The parameters that chose local files. The client fills it in.'),
});
