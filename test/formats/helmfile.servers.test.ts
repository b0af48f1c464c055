import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { execa } from 'execa';
import { describe, test } from 'vitest';
import { planOffline } from '../../src/activities/plan-offline.js';
import { readInstallation } from '../../src/formats/read.js';
import { findProgram } from '../../src/support/programs.js';
import { folderOf, read } from '../helpers/files.js';

const CHART = 'apiVersion: v2\nname: c\nversion: 1.0.0';

const REPOSITORY = {
  'helmfile.yaml.gotmpl': `bases: [environments.yaml]
---
helmfiles: [infra/helmfile.yaml]
templates:
  web: { namespace: web, chart: ./c }
releases:
  - name: app
    inherit: [{ template: web }]
    condition: app.enabled
    needs: [web/cache]
    values: [plain.yaml, app.yaml.gotmpl, { region: {{ .Values.region }} }]
  - { name: cache, inherit: [{ template: web }] }
`,
  'environments.yaml': `environments:
  default: { values: [{ region: eu, app: { enabled: true }, db: { enabled: true } }] }
  small: { values: [{ region: us, app: { enabled: false }, db: { enabled: false } }] }
`,
  'plain.yaml': 'tls: yes\n---\nsecond: 2',
  'app.yaml.gotmpl': 'host: {{ .Release.Name }}.{{ .Values.region }}\ndebug: no\nword: "no"',
  'c/Chart.yaml': CHART,
  'infra/helmfile.yaml':
    'bases: [../environments.yaml]\n---\nreleases: [{ name: db, chart: ./d, condition: db.enabled }]',
  'infra/d/Chart.yaml': CHART,
};

describe.concurrent('helmfile resolves', () => {
  test('templates, bases, helmfiles and values, and an environment switches releases off', async ({ expect }) => {
    const [before, after] = await Promise.all([
      read(REPOSITORY, { paths: ['.'] }),
      read(REPOSITORY, { environment: 'small' }),
    ]);
    expect([before.problems, after.problems]).toEqual([[], []]);
    const { helm } = before.installation.items.find(({ name }) => name === 'app');
    expect(helm.values).toEqual({ tls: true, second: 2, host: 'app.eu', debug: false, word: 'no', region: 'eu' });
    expect(await planOffline(before.installation, after.installation, {})).toMatchObject({
      problems: [],
      waves: [['app'], ['db']],
    });
  });

  test('nothing more in the output of its own build', async ({ expect }) => {
    const folder = folderOf(REPOSITORY);
    const helmfile = await findProgram('helmfile', { name: 'helmfile', version: '1.5.2' });
    const env = { PATH: `${process.env.PATH}:${dirname(helmfile)}` };
    const { stdout } = await execa(helmfile, ['build', '--embed-values'], { cwd: folder, env });
    const { installation } = await readInstallation(['-'], { name: 'a', stdin: Readable.from([stdout]) });
    expect(installation.items).toMatchObject([
      { name: 'db', helm: { chartFiles: { 'Chart.yaml': {} } } },
      { name: 'app', helm: { namespace: 'web', values: { host: 'app.eu' } } },
      { name: 'cache' },
    ]);
  });

  test.for([
    [{}, { environment: 'typo' }, /^helmfile.yaml.gotmpl: helmfile cannot build it: .*environment\(typo\)/],
    [{ 'app.yaml.gotmpl': '\nk: {{ .Values.absent }}' }, {}, /cannot build it: .*app.yaml.gotmpl.*:2:.*"absent"/],
    [{ 'app.yaml.gotmpl': 'a: 1\n---\nb: 2' }, {}, /^helmfile.yaml.gotmpl.*app.yaml.gotmpl has several YAML documents/],
    [
      { 'infra/helmfile.yaml': 'releases: []\nhelmDefaults:\n  reuseValues: true' },
      {},
      /^infra\/helmfile.yaml:3: helmDefaults: "reuseValues" is not supported/,
    ],
    [
      { 'infra/helmfile.yaml': `releases: [{ name: db, chart: ./d, values: [{ k: '{{ requiredEnv "K" }}' }] }]` },
      {},
      /^infra\/helmfile.yaml.*a template in values was not rendered/,
    ],
  ])('no input with %j %j', async ([files, options, problem], { expect }) => {
    expect((await read({ ...REPOSITORY, ...files }, options)).problems).toEqual([expect.stringMatching(problem)]);
  });

  test('no file with a prepare hook, and the hook does not run', async ({ expect }) => {
    const hooked = 'releases: []\nhooks:\n  - events:\n      - prepare\n    command: touch\n    args: [ran]';
    const { problems, folder } = await read({
      'helmfile.yaml': 'helmfiles: ["apps/*/helmfile.yaml"]',
      'apps/a/helmfile.yaml': hooked,
    });
    expect(problems).toEqual([expect.stringMatching(/^apps\/a\/helmfile.yaml:3: a prepare hook is not supported/)]);
    expect(existsSync(join(folder, 'apps/a/ran'))).toBe(false);
  });
});
