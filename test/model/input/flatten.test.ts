import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../../src/model/core/limits.js';
import { flatten } from '../../../src/model/input/flatten.js';
import { secretKey, secretsUsedIn, substituteImports } from '../../../src/model/input/template.js';

const TYPES = ['command', 'kubernetes', 'helm'];
const item = (name, fields = {}) => ({ name, command: {}, ...fields });
const sub = (name, items, fields = {}) => ({ name, installation: { items }, ...fields });
const run = (items, defaults = {}, parameters = {}) =>
  flatten({ name: 'shop', parameters: defaults, items }, { parameters }, TYPES);

function byPath(...input) {
  const { items, problems } = run(...input);
  expect(problems).toEqual([]);
  return Object.fromEntries(items.map((flat) => [flat.path, flat]));
}

const needsOf = (flat) => flat.needs.map(({ path, optional }) => (optional ? `${path}?` : path));
const placed = ({ problems }) =>
  problems.map(({ message, at }) => `${at.map((p) => p.join('.')).join(' & ')}: ${message}`);

describe('input checks', () => {
  test('reports every fault at once, each at its own key', () => {
    const items = [
      item('a', { dependson: ['b'], onOrphan: 'keep' }),
      { name: 'b', comand: {} },
      item('a'),
      item('c', { helm: {}, dependsOn: [{ name: 'a', optinal: true }] }),
      item('d', { imports: ['url'], when: 'serch' }),
      item('e', { imports: ['dburl'], exports: { dbUrl: 'url' }, id: '${{ imports.dbUrl }}' }),
      item('f', { exports: { dbUrl: 'url' }, command: { apply: ['${{ parameters.zone }}', '${{ imports.dbUrl }}'] } }),
      { command: {} },
      { name: 7 },
      'g',
    ];
    const flat = flatten(
      { name: 'shop', parameters: { search: true }, items, item: [] },
      { parameters: { x: 1 } },
      TYPES,
    );
    expect(placed(flat)).toMatchInlineSnapshot(`
      [
        "item: the installation: unknown key "item"; did you mean "items"?",
        "parameters: unknown parameter "x"; give it a default under "parameters"",
        "items.0.onOrphan: item "a": onOrphan: expected one of "delete"|"confirm"|"abandon"|"protect"",
        "items.0.dependson: item "a": unknown key "dependson"; did you mean "dependsOn"?",
        "items.1.comand: item "b": unknown key "comand"; did you mean "command"?",
        "items.0 & items.2: item "a": duplicate name; rename or remove one of the two",
        "items.3.dependsOn.0.optinal: item "c": unknown key "optinal" in dependsOn[0]; did you mean "optional"?",
        "items.3.helm: item "c": has both command and helm; an item has exactly one type key",
        "items.4.when: item "d": when: unknown parameter "serch"; did you mean "search"?",
        "items.5.id: item "e": imports are invalid in id, which must be known when planning",
        "items.5.exports.dbUrl & items.6.exports.dbUrl: item "f": "dbUrl" is exported by "e" too; rename one",
        "items.7.name: item "#8": name is missing",
        "items.8.name: item "#9": name: expected string, received number; put it in quotes",
        "items.8: item "#9": has no type key; the types are command, kubernetes, helm, installation",
        "items.9: item #10: expected a map with a name and a type",
        "items.5.imports.0: item "e": imports "dburl", which no sibling exports; did you mean "dbUrl"?",
        "items.6.command.apply.0: item "f": unknown parameter "zone"; give it a default under "parameters"",
        "items.6.command.apply.1: item "f": uses the import "dbUrl"; list it under "imports"",
      ]
    `);
    expect(flat.items.map(({ path }) => path)).toEqual(['a', 'c', 'e', 'f']);
  });

  test.each([
    [null, /expected a map/],
    [{ name: 'a' }, /"items" is missing/],
    [{ name: 'a', items: null }, /items: expected array/],
    [{ items: [] }, /name is missing/],
    [{ name: 'a b', items: [] }, /name: expected letters/],
    [{ name: 'a', manifests: [] }, /no manifests/],
    [{ name: 'a', items: [], manifests: [{}] }, /both "items" and "manifests"/],
    [{ name: 'a', items: [item('x/y')] }, /without "\/"/],
    [{ name: 'a', items: [item('x', { exports: { v: 'a..b' } })] }, /expected a path/],
    [{ name: 'a', items: [item('x', { command: '${{ parameters. }}' })] }, /malformed/],
    [{ name: 'a', items: [{ name: 'x', installation: {} }] }, /either "items" or "file"/],
    [{ name: 'a', items: [{ name: 'x', installation: { file: 'x.yaml' } }] }, /send what "x.yaml" holds/],
    [{ name: 'a', items: [sub('x', [], { exports: { v: 'w' } })] }, /none of its children exports "w"/],
    [{ name: 'a', items: [item('x', { movedFrom: 'y' }), item('y')] }, /still declared/],
    [{ name: 'a', items: [item('x', { movedFrom: 'z' }), item('y', { movedFrom: 'z' })] }, /only one item can/],
    [{ name: 'a', parameters: { p: 0 }, items: [item('x', { when: 'p' })] }, /neither true nor false/],
    [{ name: 'a', parameters: { p: 1 }, readWith: { p: 2 }, items: [] }, /read with other values/],
  ])('refuses %j', (installation, message) => {
    const { problems } = flatten(installation, { parameters: {} }, TYPES);
    expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
  });

  test('takes "items: []" as asking for nothing', () => {
    expect(run([])).toEqual({ name: 'shop', parameters: {}, items: [], problems: [] });
  });

  test('refuses input past the limits', () => {
    const nest = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, []);
    const deep = (depth) => nest(depth, (items) => [sub('s', items)]);
    expect(run(deep(LIMITS.installationDepth)).problems).toEqual([]);
    expect(placed(run(deep(LIMITS.installationDepth + 1)))).toEqual([expect.stringMatching(/nested over 32 deep/)]);
    expect(placed(run([item('a', { command: nest(50_000, (list) => [list]) })]))[0]).toMatch(/nested over 200 deep/);
    expect(placed(run(Array(LIMITS.items + 1).fill(item('a'))))).toEqual([expect.stringMatching(/over 250,000 items/)]);
    const parameters = { p: '${{ parameters.p }}'.repeat(50) };
    const growing = nest(20, (items) => [{ name: 's', installation: { parameters, items } }]);
    expect(placed(run(growing, { p: 'x' }))).toEqual([expect.stringMatching(/parameters are over 4 MiB/)]);
  });
});

describe('parameters', () => {
  const defaults = { search: true, version: '1.9', replicas: 1, zones: ['a'], db: { port: 1, host: 'h' }, any: null };

  test.each([
    ['search', 'false', false],
    ['version', '1.10', '1.10'],
    ['replicas', '3', 3],
    ['replicas', 4, 4],
    ['zones', '["b"]', ['b']],
    ['any', '5', '5'],
  ])('%s=%j becomes %j', (name, given, expected) => {
    expect(run([], defaults, { [name]: given }).parameters).toEqual({ ...defaults, [name]: expected });
  });

  test('a dotted name sets one part, and leaves the defaults alone', () => {
    expect(run([], defaults, { 'db.port': '2' }).parameters.db).toEqual({ port: 2, host: 'h' });
    expect(defaults.db.port).toBe(1);
  });

  test.each([
    [{ search: 'no' }, /"search" takes true or false/],
    [{ replicas: 'hunter2' }, /^[^2]*takes a number[^2]*$/],
    [{ 'db.prot': '1' }, /unknown parameter "db.prot"; did you mean "port"/],
    [{ constructor: '1' }, /unknown parameter "constructor"/],
  ])('refuses %j', (given, message) => {
    expect(placed(run([], defaults, given))).toEqual([expect.stringMatching(message)]);
  });

  test('fill specs and fields, keeping the type of a whole-string placeholder', () => {
    const command = [
      '${{ parameters.replicas }}',
      'v${{ parameters.version }}',
      '$${{ parameters.x }}',
      '${{ env.X }}',
    ];
    const fields = { id: 'db-${{ parameters.db.host }}', attempts: '${{ parameters.replicas }}', command };
    expect(byPath([item('a', fields)], defaults).a).toMatchObject({
      id: 'db-h',
      attempts: 1,
      spec: [1, 'v1.9', '${{ parameters.x }}', '${{ env.X }}'],
    });
  });

  test("inline children see the parent's; a file sees only its own", () => {
    const items = [item('a', { command: '${{ parameters.p }}${{ parameters.q }}' })];
    const inline = { name: 'inline', installation: { parameters: { q: 'Q' }, items } };
    const file = (parameters, defaults) => ({
      name: 'file',
      installation: { parameters, content: { parameters: defaults, items } },
    });
    const flat = byPath([inline, file({ p: '${{ parameters.p }}!' }, { p: '', q: 'own' })], { p: 'P' });
    expect([flat['inline/a'].spec, flat['file/a'].spec]).toEqual(['PQ', 'P!own']);
    expect(placed(run([file({ r: 1 }, { q: '' })], { p: 'P' }))).toEqual([
      expect.stringMatching(/^items.0.installation.parameters.r: .*unknown parameter "r"/),
      expect.stringMatching(/^items.0.installation.content.items.0.command: .*unknown parameter "p"/),
    ]);
  });

  test('plain manifests are one item, and nothing in them is substituted', () => {
    const manifests = [{ data: '${{ parameters.x }} $${{ imports.y }}' }];
    const { items, problems } = flatten({ name: 'a', manifests }, { parameters: {}, context: 'prod' }, TYPES);
    expect(problems).toEqual([]);
    expect(items).toMatchObject([{ path: '', type: 'kubernetes', context: 'prod', spec: { objects: manifests } }]);
  });
});

describe('dependencies', () => {
  test('one on a switched-off item is no edge, and one on an undeclared item stays', () => {
    const optional = (name) => ({ name, optional: true });
    const dependsOn = [
      'on',
      'off',
      'group/child',
      'undeclared',
      optional('on'),
      optional('off'),
      optional('undeclared'),
    ];
    const items = [
      item('a', { dependsOn }),
      item('on', { when: 'not flag' }),
      item('off', { when: 'flag' }),
      sub('group', [item('child')], { when: '${{ parameters.flag }}' }),
    ];
    const flat = byPath(items, { flag: true }, { flag: 'false' });
    expect(Object.keys(flat)).toEqual(['a', 'on']);
    expect(needsOf(flat.a)).toEqual(['on', 'undeclared', 'on?']);
  });

  test("children name their siblings, and inherit the parent's settings", () => {
    const children = [
      item('a', { dependsOn: ['b'] }),
      { name: 'b', attempts: 1, helm: { chart: 'c', context: 'own' } },
    ];
    const fields = { id: 'shared', onOrphan: 'protect', attempts: 2, timeout: '2s' };
    const flat = byPath([{ name: 'p', ...fields, installation: { context: 'eu', items: children } }]);
    expect(flat['p/a']).toMatchObject({
      parent: 'p',
      id: 'shared/a',
      onOrphan: 'protect',
      context: 'eu',
      timeoutMs: 2000,
    });
    expect(needsOf(flat['p/a'])).toEqual(['p/b']);
    expect([flat['p/b'].spec, flat['p/b'].context, flat['p/b'].attempts]).toEqual([{ chart: 'c' }, 'own', 1]);
  });

  test('former paths follow from the parent, nearest first, and never name a declared item', () => {
    const children = [item('a'), item('b', { movedFrom: 'db' }), item('c', { movedFrom: '/top' })];
    const flat = byPath([item('db'), sub('new', children, { movedFrom: 'old' })]);
    expect(['a', 'b', 'c'].map((name) => flat[`new/${name}`].movedFrom)).toEqual([
      ['old/a'],
      ['new/db', 'old/db', 'old/b'],
      ['top', 'old/c'],
    ]);
  });
});

describe('imports', () => {
  test('are followed down to the exporting item and in to the importing one, with an edge between siblings', () => {
    const web = item('web', { exports: { service: 'Service["web.v2"].spec' } });
    const flat = byPath([
      sub('front', [sub('edge', [web], { exports: { spec: 'service' } })], { exports: { ip: 'spec.clusterIP' } }),
      sub('back', [item('api', { imports: ['ip'], command: '${{ imports.ip }}' })], { imports: ['ip'] }),
    ]);
    expect(flat['back/api'].imports).toEqual({
      ip: { item: 'front/edge/web', path: ['Service', 'web.v2', 'spec', 'clusterIP'] },
    });
    expect(flat.back.needs).toMatchObject([{ path: 'front', why: 'imports ip' }]);
    expect(flat['back/api'].needs).toEqual([]);
  });

  test('a child can import only what its parent imports', () => {
    const items = [item('db', { exports: { url: 'url' } }), sub('p', [item('a', { imports: ['url'] })])];
    expect(placed(run(items))).toEqual([expect.stringMatching(/its parent does not import/)]);
  });

  test('of two exporters that exclude each other, the one that is on counts', () => {
    const exporter = (name, when) => item(name, { when, exports: { url: 'url' } });
    const items = [exporter('own', 'local'), exporter('rented', 'not local'), item('app', { imports: ['url'] })];
    expect([true, false].map((local) => needsOf(byPath(items, { local }).app))).toEqual([['own'], ['rented']]);
  });

  const cache = item('cache', { when: 'cache', exports: { url: 'url' } });
  const command = 'at ${{ imports.url }}';

  test('an optional one holds nothing, and without an exporter gives its default', () => {
    const items = [
      cache,
      item('a', { imports: [{ name: 'url', optional: true }], command }),
      item('b', { imports: [{ name: 'url', default: 'none' }], command }),
      sub('p', [item('c', { imports: ['url'], command })], { imports: [{ name: 'url', optional: true }] }),
    ];
    expect(needsOf(byPath(items, { cache: true }).a)).toEqual(['cache?']);
    const off = byPath(items, { cache: false });
    expect([off.a.spec, off.b.spec, off['p/c'].spec]).toEqual(['at ', 'at none', 'at ']);
    expect([off.a.needs, off.a.imports]).toEqual([[], {}]);
  });

  test('a required one from a switched-off item is no edge, and a problem only where its value is used', () => {
    expect(byPath([cache, item('a', { imports: ['url'] })], { cache: false }).a.needs).toEqual([]);
    expect(placed(run([cache, item('a', { imports: ['url'], command })], { cache: false }))).toEqual([
      expect.stringMatching(/exporter is switched off/),
    ]);
  });
});

describe('secrets', () => {
  const using = (...apply) => item('a', { command: { env: { apply } } });

  test('stay placeholders until a step fills them in, and text that only looks like one stays text', () => {
    const written = ['${{ secrets.DB }}', 'x=${{ secrets["tls.key"] }}', '$${{ secrets.DB }}', '${{ parameters.p }}'];
    const { a } = byPath([using(...written)], { p: '' }, { p: '${{ secrets.ROOT }}' });
    expect([a.usesSecrets, secretsUsedIn(a.spec)]).toEqual([true, ['DB', 'tls.key']]);
    const values = {
      [secretKey('DB')]: '${{ secrets.ROOT }}!',
      [secretKey('tls.key')]: 'k',
      [secretKey('ROOT')]: 'no',
    };
    expect(substituteImports(a.spec, values).env.apply).toEqual([
      '${{ secrets.ROOT }}!',
      'x=k',
      '${{ secrets.DB }}',
      '${{ secrets.ROOT }}',
    ]);
  });

  test('pass through the parameters that a file writes, into an included file', () => {
    const content = { parameters: { a: '', b: '' }, items: [using('${{ parameters.a }}:${{ parameters.b }}')] };
    const parameters = { a: '${{ parameters.top }}', b: '${{ secrets.B }}' };
    const flat = byPath([{ name: 'db', installation: { content, parameters } }], { top: '${{ secrets.A }}' })['db/a'];
    const values = { [secretKey('A')]: 'one', [secretKey('B')]: 'two' };
    expect([flat.usesSecrets, substituteImports(flat.spec, values).env.apply]).toEqual([true, ['one:two']]);
  });

  test('are not read for a value that a caller gives a parameter', () => {
    const { a } = byPath([using('${{ parameters.p }}')], { p: '' }, { p: '${{ secrets.ROOT }}' });
    expect(a.usesSecrets).toBeUndefined();
  });

  test.each([
    ['a path as the name', [using('${{ secrets["../key"] }}')], {}, /malformed/],
    ['an id', [item('a', { id: '${{ secrets.DB }}' })], {}, /secrets are invalid in id/],
    [
      'an id, through a parameter',
      [item('a', { id: '${{ parameters.p }}' })],
      { p: '${{ secrets.DB }}' },
      /invalid in id/,
    ],
    ['an argument', [item('a', { command: { apply: ['x', '-p${{ secrets.DB }}'] } })], {}, /argument.*under "env"/],
    [
      'an argument, through a parameter',
      [item('a', { command: { delete: ['${{ parameters.p }}'] } })],
      { p: '${{ secrets.DB }}' },
      /argument.*under "env"/,
    ],
    [
      "an argument, through a Secret's import",
      [
        item('db', { exports: { login: 'Secret.login' } }),
        item('a', {
          imports: ['login'],
          command: { apply: ['${{ imports.login.metadata.name }}', '${{ imports.login.data.password }}'] },
        }),
      ],
      {},
      /a Secret's value, in an argument/,
    ],
    ['a part of a default', [], { db: { password: '${{ secrets.DB }}' } }, /default of "db" has a secret inside it/],
  ])('are refused in %s', (_, items, defaults, message) => {
    expect(run(items, defaults).problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
  });
});
