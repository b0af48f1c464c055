import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/support/package-file.js';

const pagesIn = (folder) => readdirSync(packageFile(folder), { recursive: true }).map((name) => `${folder}/${name}`);
const pages = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...pagesIn('docs'), ...pagesIn('examples')].filter(
  (path) => path.endsWith('.md'),
);
const proseOf = (path) => readFileSync(path, 'utf8').replace(/^```.*?^```/gms, '');
const anchorsOf = (path) =>
  [...proseOf(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(pages)('each link in %s leads to a file, and to a heading if it names one', (page) => {
  const path = packageFile(page);
  const links = [...proseOf(path).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);
  const broken = links.filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? resolve(dirname(path), file) : path;
    return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});
