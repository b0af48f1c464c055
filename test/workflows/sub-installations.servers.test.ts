import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readInstallation } from '../../src/formats/read.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { folderOf, read } from '../helpers/files.js';

let coppice;
beforeAll(async () => {
  coppice = await startCoppice();
});
afterAll(() => coppice?.stop());

/** A copy of the example, whose script writes journal.log beside itself. */
function example(files = {}) {
  const folder = folderOf(files);
  cpSync(new URL('../../examples/sub-installations', import.meta.url), folder, { recursive: true, force: false });
  const log = join(folder, 'journal.log');
  writeFileSync(log, '');
  const name = uniqueName();
  const start = async (file, set = {}) =>
    coppice.start(await readInstallation([join(folder, file)], { name, parameters: set }), { set });
  const journal = () => readFileSync(log, 'utf8').split('\n').filter(Boolean);
  /** The report, and what the run added to the journal. */
  async function apply(file, set) {
    writeFileSync(log, '');
    const report = await (await start(file, set)).wait();
    expect(report).toMatchObject({ state: 'succeeded', problems: [] });
    return { report, calls: journal() };
  }
  return { folder, name, start, journal, apply };
}

const OFF = { analytics: 'false', search: 'false' };
const IN_ORDER = ['analytics/collector', 'search/frontend', 'search/engine/index', 'search/engine/storage/volume'];

describe.concurrent('sub-installations', () => {
  test('three levels deep pass real values, and go in order through a survivor when switched off', async () => {
    const { apply, name } = example();
    expect((await apply('platform.yaml', { domain: 'x' })).calls).toEqual([
      'database start db.x',
      'search/engine/storage/volume start volume.x',
      'search/engine/index start index.x https://db.x https://volume.x',
      'search/frontend start search.x https://index.x',
      'api start api.x https://db.x https://search.x',
      'analytics/collector start collector.x https://api.x',
    ]);
    expect((await apply('platform.yaml', { domain: 'x' })).calls).toEqual([]);

    const { report, calls } = await apply('platform.yaml', { ...OFF, domain: 'y' });
    expect(report.waves).toEqual(IN_ORDER.map((item) => [item]));
    expect(report.changedParameters.toSorted()).toEqual(['analytics', 'domain', 'search']);
    expect(calls).toEqual([
      'database start db.y',
      'api start api.y https://db.y ',
      'analytics/collector stop collector.x https://api.x',
      'search/frontend stop search.x https://index.x',
      'search/engine/index stop index.x https://volume.x',
      'search/engine/storage/volume stop volume.x',
    ]);
    expect(await coppice.inventory(name)).toEqual(['api', 'database']);
  });

  test('a slow deletion keeps all that it needs', async ({ expect }) => {
    const { folder, apply, start, journal } = example();
    const slowly = `
      if [ "$1" = stop ]; then
        while [ "$COPPICE_ITEM" = search/frontend ] && [ ! -e go-on ]; do touch waiting; sleep 0.05; done
        echo "$COPPICE_ITEM gone" >> journal.log
      fi`;
    writeFileSync(join(folder, 'service.sh'), slowly, { flag: 'a' });
    await apply('platform.yaml');
    const run = await start('platform.yaml', OFF);
    await expect.poll(() => existsSync(join(folder, 'waiting'))).toBe(true);
    expect((await coppice.client.status(run.installation)).state).toBe('running');
    writeFileSync(join(folder, 'go-on'), '');
    expect((await run.wait()).state).toBe('succeeded');
    const steps = journal().map((line) => line.split(' ', 2).join(' '));
    expect(steps.filter((step) => !step.endsWith('start'))).toEqual(
      IN_ORDER.flatMap((item) => [`${item} stop`, `${item} gone`]),
    );
  });

  const service = (name, fields, ...words) => ({
    name,
    ...fields,
    command: { apply: ['./service.sh', 'start', name], delete: ['./service.sh', 'stop', name, ...words] },
  });

  test('after the import and the sub-installation are renamed, the old one goes with its recorded value', async () => {
    const version = (number) => {
      const imports = [`t${number}`];
      const items = [service(`app${number}`, { imports }, `\${{ imports.t${number} }}`)];
      const target = service(`target${number}`, { exports: { [`t${number}`]: 'url' } });
      return { items: [target, { name: `sub${number}`, imports, installation: { items } }] };
    };
    const { apply } = example({ '1.json': version(1), '2.json': version(2) });
    await apply('1.json');
    expect((await apply('2.json')).calls.slice(2)).toEqual([
      'sub1/app1 stop app1 https://target1',
      'target1 stop target1',
    ]);
  });

  test('one that is renamed with movedFrom deletes nothing', async () => {
    const installation = { items: [service('db')] };
    const { apply, name } = example({
      '1.json': { items: [{ name: 'old', installation }] },
      '2.json': { items: [{ name: 'new', movedFrom: 'old', installation }] },
    });
    await apply('1.json');
    const { report, calls } = await apply('2.json');
    expect([report.moved, calls]).toEqual([[{ item: 'new/db', from: 'old/db' }], []]);
    expect(await coppice.inventory(name)).toEqual(['new/db']);
  });

  test('one that is removed while a sibling depends on it is held', async () => {
    const app = service('app', { dependsOn: ['data'] });
    const { apply } = example({
      '1.json': { items: [app, { name: 'data', installation: { items: [service('db')] } }] },
      '2.json': { items: [app] },
    });
    await apply('1.json');
    const { report, calls } = await apply('2.json');
    expect([report.held.map(({ item }) => item), calls]).toEqual([['data/db'], []]);
  });
});

describe.concurrent('what a worker refuses', () => {
  async function refusal(files) {
    const { source, folder } = await read(files, { name: uniqueName() });
    const { message } = await coppice.plan(source).catch((error) => error);
    return message.replaceAll(`${folder}/`, '').split('\n');
  }

  test('comes back all at once, with files and lines', async () => {
    const problems = await refusal({
      'a.yaml': `items:
  - name: a
    command:
      apply: [a]
      delte: [b]
  - name: b
    installation: { file: b.yaml }
`,
      'b.yaml': 'items:\n  - name: c\n    when: serach\n    command: { apply: [c], delete: [c] }',
    });
    expect(problems.toSorted()).toEqual([
      expect.stringMatching(/^a.yaml:3: item "a": delete is missing/),
      expect.stringMatching(/^a.yaml:5: .*did you mean "delete"/),
      expect.stringMatching(/^b.yaml:3: item "b\/c": when: unknown parameter "serach"/),
    ]);
  });

  test('names each Installation whose blueprint is not in the input', async () => {
    const installation =
      'kind: Installation\nmetadata: { name: web }\nspec:\n  blueprint: { ref: { resourceName: b } }';
    expect(await refusal({ 'a.yaml': installation })).toEqual([
      expect.stringMatching(
        /^a.yaml:1: item "web": its blueprint is not in the input: .* component-constructor.yaml with -f/,
      ),
    ]);
  });
});
