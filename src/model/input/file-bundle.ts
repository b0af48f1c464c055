import * as z from 'zod';

const staysInside = (path: string): boolean =>
  !/[\\:\0]/.test(path) && path.split('/').every((part) => part !== '' && part !== '.' && part !== '..');

/**
 * Local files that are sent to the worker in an item's spec, by relative path. The worker writes them to a scratch
 * folder.
 */
export const fileBundleSchema = z.record(
  z.string().refine(staysInside, 'expected a relative path with forward slashes and no ".."'),
  z.strictObject({ base64: z.base64(), executable: z.boolean().optional() }),
);

export type FileBundle = z.infer<typeof fileBundleSchema>;

/** Makes a bundle of texts, by path. */
export const bundleOf = (texts: Record<string, string>): FileBundle =>
  Object.fromEntries(
    Object.entries(texts).map(([path, text]) => [path, { base64: Buffer.from(text).toString('base64') }]),
  );
