import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ANNOTATION_RULES, annotationWarnings } from '../../src/kube/objects/foreign-annotations.js';
import { packageFile } from '../../src/support/package-file.js';
import { annotated, configMap } from '../helpers/kubernetes-objects.js';

const warningsFor = (annotations, names = ['a']) =>
  annotationWarnings(
    names.map((name) => ({ name, object: annotated(configMap(name), annotations) })),
    ({ name }) => name,
  );

test.for([
  ['kapp.k14s.io/change-rule.second', 'upsert after upserting x', 0],
  ['kapp.k14s.io/update-strategy', 'skip', 0],
  ['kapp.k14s.io/delete-strategy', 'orphaned', 1],
  ['kapp.k14s.io/not-invented-yet', '', 1],
  ['kustomize.toolkit.fluxcd.io/ssa', 'ifnotpresent', 0],
  ['argocd.argoproj.io/sync-options', 'Prune=false, Validate=false,Delete=confirm,Replace=true', 2],
  ['helm.sh/hook-delete-policy', 'hook-succeeded,hook-faild', 1],
  ['meta.helm.sh/release-name', 'shop', 0],
  ['example.com/helm.sh', 'x', 0],
])('%s: %s gets %i warnings', ([key, value, count]) => {
  expect(warningsFor({ [key]: value })).toHaveLength(count);
});

test('objects with the same annotation share one warning', () => {
  expect(warningsFor({ 'kapp.k14s.io/renew-duration': '' }, [...'abcde'])).toEqual([
    expect.stringMatching(/^a, b, c and 2 more: Coppice does not follow kapp.k14s.io\/renew-duration: ""\. /),
  ]);
});

test('the manual lists exactly the rules of the table', () => {
  const rows = readFileSync(packageFile('docs/other-tools.md'), 'utf8')
    .split('## Annotations')[1]
    .split('\n')
    .filter((line) => line.startsWith('| `'))
    .map((line) => line.split('|').map((cell) => cell.trim()));
  const inCode = (cell) => [...cell.matchAll(/`([^`]+)`/g)].map(([, code]) => code.replace('""', ''));
  const listed = rows.flatMap(([, keys, values, effect]) =>
    inCode(keys).flatMap((key) =>
      (inCode(values).length > 0 ? inCode(values) : ['*']).map((value) =>
        [key, value, effect.startsWith('Warning')].join(' '),
      ),
    ),
  );
  const ruled = ANNOTATION_RULES.flatMap(({ key, values = ['*'], warning, inRelease }) =>
    values.map((value) =>
      [inRelease ? key : key.replace(/^(kapp|kustomize|argocd|helm\.sh)[^/]*\//, ''), value, Boolean(warning)].join(
        ' ',
      ),
    ),
  );
  expect(listed.sort()).toEqual(ruled.sort());
});
