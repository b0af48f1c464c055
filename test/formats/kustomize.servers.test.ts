import { join } from 'node:path';
import { describe, test } from 'vitest';
import { readInstallation } from '../../src/formats/read.js';
import { folderOf, read } from '../helpers/files.js';

const FILES = {
  'overlay/kustomization.yaml': { resources: ['../base'], namePrefix: 'prod-' },
  'overlay/unused.yaml': 'not: a manifest',
  'base/kustomization.yaml': { resources: ['account.yaml'] },
  'base/account.yaml': { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'app' } },
};
const BUILT = [{ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'prod-app' } }];

describe.concurrent('a kustomization', () => {
  test.for(['overlay', 'overlay/kustomization.yaml'])('is built for -f %s', async (path, { expect }) => {
    const { installation, locate } = await read(FILES, { paths: [path] });
    expect([installation.manifests, locate('manifests', 0)]).toEqual([BUILT, 'overlay/kustomization.yaml']);
  });

  test('is built for -k, which takes no plain folder', async ({ expect }) => {
    const folder = folderOf(FILES);
    const readWithK = (path) => readInstallation([], { name: 'a', kustomize: [join(folder, path)] });
    expect((await readWithK('overlay')).installation.manifests).toEqual(BUILT);
    await expect(readWithK('.')).rejects.toThrow(/has no kustomization.yaml/);
  });

  test('is built for an item, by a path with a parameter', async ({ expect }) => {
    const items = [{ name: 'app', kubernetes: { kustomize: '${{ parameters.stage }}' } }];
    const { installation } = await read({ 'a.yaml': { parameters: { stage: 'overlay' }, items }, ...FILES });
    expect(installation.items[0].kubernetes).toEqual({ objects: BUILT });
  });

  test('may inflate a Helm chart', async ({ expect }) => {
    const { installation, problems } = await read({
      'kustomization.yaml': { helmCharts: [{ name: 'c', releaseName: 'prod' }] },
      'charts/c/Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0',
      'charts/c/values.yaml': '{}',
      'charts/c/templates/a.yaml': 'apiVersion: v1\nkind: ServiceAccount\nmetadata: { name: {{ .Release.Name }}-app }',
    });
    expect([problems, installation?.manifests]).toEqual([[], BUILT]);
  });

  test.for([
    [{ resources: ['absent.yaml'] }, /^overlay\/kustomization.yaml: kustomize cannot build it: .*absent.yaml/],
    [{ resources: [], namePrefix: 'a' }, /^overlay\/kustomization.yaml: .*(builds no objects|empty)/],
  ])('is refused where it is %j', async ([kustomization, problem], { expect }) => {
    const { problems } = await read({ ...FILES, 'overlay/kustomization.yaml': kustomization }, { paths: ['overlay'] });
    expect(problems[0]).toMatch(problem);
  });

  test("of Flux's is an ordinary object", async ({ expect }) => {
    const text = 'apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: a }';
    const { installation } = await read({ 'kustomization.yaml': text }, { paths: ['.'] });
    expect(installation.manifests).toMatchObject([{ kind: 'Kustomization' }]);
  });
});
