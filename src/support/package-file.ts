import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** The path of a file of this package, the same whether the caller runs from src/, from dist/ or from a bundle. */
export const packageFile = (path: string): string =>
  join(dirname(createRequire(import.meta.url).resolve('coppice/package.json')), path);
