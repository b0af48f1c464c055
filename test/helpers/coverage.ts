import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The bundles' modules that were evaluated by the processes that had this folder as their NODE_V8_COVERAGE. */
export const modulesRun = (folder) =>
  readdirSync(folder)
    .flatMap((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')).result)
    .filter(({ url }) => /(programs|libraries)\.cjs$/.test(url))
    .flatMap(({ functions }) => functions)
    // esbuild wraps each module in a function that is named after its file.
    .filter(({ functionName, ranges }) => functionName.includes('/') && ranges[0].count > 0)
    .map(({ functionName }) => functionName);
