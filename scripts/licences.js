import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inProject } from './project.js';

/** The licences of the libraries that these files of a bundle belong to. */
export function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const sections = [...folders].sort().flatMap((folder) =>
    readdirSync(inProject(folder))
      .filter((name) => /^(licen[cs]e|notice)/i.test(name))
      .map((name) => `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(inProject(join(folder, name)))}`),
  );
  return sections.join(`\n${'-'.repeat(80)}\n`);
}
