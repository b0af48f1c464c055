import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { readInstallation } from '../../src/formats/index.js';
import { temporaryFolder } from '../helpers/processes.js';

test('the reader notes each empty file, in folders, kustomizations, charts and values', async (context) => {
  const folder = temporaryFolder(context);
  const object = '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}';
  const items = [
    { name: 'm', kubernetes: { files: ['m'] } },
    { name: 'k', kubernetes: { kustomize: 'overlay' } },
    { name: 'h', helm: { chart: './chart', valuesFiles: ['values.yaml'] } },
  ];
  const empty = {
    'm/nothing.yaml': '',
    'm/comments.yaml': '# made by a generator\r\n--- # first\n  \n',
    'base/nothing.yaml': '\n',
    'chart/templates/nothing.yaml': '',
    'values.yaml': '',
  };
  const filled = {
    'shop.yaml': JSON.stringify({ name: 'shop', items }),
    'm/a.yaml': `--- ${object}`,
    'overlay/kustomization.yaml': 'resources: [../base]',
    'base/kustomization.yaml': 'resources: [a.yaml, nothing.yaml]',
    'base/a.yaml': object,
    'chart/Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0',
  };
  for (const [path, text] of Object.entries({ ...empty, ...filled })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const { files } = (await readInstallation([join(folder, 'shop.yaml')])).readFrom;
  const having = (content) =>
    Object.keys(files).flatMap((path) => (files[path] === content ? relative(folder, path) : []));
  expect([having(false).sort(), having(true).sort()]).toEqual([Object.keys(empty).sort(), Object.keys(filled).sort()]);
});
