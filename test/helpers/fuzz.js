// node fuzz.js KIND SEED RUNS FOLDER: feeds seeded input to the built readers and planner, and prints a tally as JSON.
// It is a program of its own so that the test can cap its memory, and end it if it hangs.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { planOffline } from '../../dist/activities/plan-offline.js';
import { readInstallation } from '../../dist/formats/index.js';

const [kind, seed, runs, folder] = process.argv.slice(2);
const LONGEST_CPU_MS = 10_000;

const oneOf = (...values) => fc.constantFrom(...values);
const mostly = (usual, odd) => fc.oneof({ arbitrary: usual, weight: 6 }, odd);
const ODD = ['', '\0', '\ud800', '\n', '\ufeff', '__proto__', 'constructor', '/', '../', '"', "'", '\\', '-1', '1e999'];
/** Text made of these pieces, now and then with one of them repeated very often. */
const textOf = (...pieces) => {
  const piece = mostly(oneOf(...pieces), fc.oneof(oneOf(...ODD), fc.string({ unit: 'binary', maxLength: 3 })));
  const flood = fc.tuple(oneOf(...pieces), oneOf(300, 30_000)).map(([text, count]) => text.repeat(count));
  return fc.array(fc.oneof({ arbitrary: piece, weight: 30 }, flood), { maxLength: 8 }).map((parts) => parts.join(''));
};

const placeholder = (path) => `\${{ ${path} }}`;
const template = mostly(
  textOf(
    ...['parameters.a', 'parameters.big', 'parameters.list[0]', 'parameters.list', 'imports.x', 'secrets.S'].map(
      placeholder,
    ),
    'x',
    '$',
  ),
  textOf('${{', '}}', '$', ' ', 'parameters', 'imports', '.', '.a', '[', ']', '["a"]', '[0]', '| string', '{'),
);
const PARAMETERS = { a: 'text', on: true, big: 'x'.repeat(100_000), list: Array.from({ length: 20_000 }, () => ({})) };
const command = (apply) => ({ apply: ['true', apply], delete: ['true', apply] });
const exporter = { name: 'source', exports: { x: 'x' }, command: command('') };
const nested = (depth, big) => ({
  name: 'in',
  installation: {
    parameters: { big },
    items: depth > 0 ? [nested(depth - 1, big)] : [{ name: 'c', command: command(big) }],
  },
});
const placeholders = fc
  .tuple(template, mostly(fc.constant('id'), template), fc.nat(40), fc.boolean())
  .map(([text, id, depth, isNested]) => ({
    name: 'fuzz',
    parameters: PARAMETERS,
    items: isNested ? [nested(depth, text)] : [exporter, { name: 'a', id, imports: ['x'], command: command(text) }],
  }));

const words = textOf(
  'upsert ',
  'delete ',
  'after ',
  'before ',
  'upserting ',
  'deleting ',
  'g',
  'a.test/g',
  '{name}',
  '{',
  ',',
  ' ',
);
const references = textOf(
  '/namespaces/default/ConfigMap/a',
  '/ConfigMap/b',
  'apps/',
  'namespaces/',
  '/',
  ',',
  ' ',
  'a',
);
const numbers = textOf('1', '0', '-', '9999999999', '.', ' ');
const hooks = textOf(
  'pre-install',
  'post-delete',
  'PreSync',
  'Skip',
  'test',
  'hook-succeeded',
  'Prune=false',
  '=',
  ',',
  ' ',
);
const structured = textOf(
  '- ',
  'sourceRef: ',
  '{',
  '}',
  '[',
  ']',
  ':',
  '&a ',
  '*a ',
  'kind: ConfigMap',
  'name: a',
  '\n',
  '  ',
);
const ANNOTATIONS = {
  'config.kubernetes.io/depends-on': references,
  'config.kubernetes.io/apply-time-mutation': structured,
  'kapp.k14s.io/change-group': words,
  'kapp.k14s.io/change-rule': words,
  'kapp.k14s.io/change-rule.two': words,
  'kapp.k14s.io/versioned': numbers,
  'kapp.k14s.io/num-versions': numbers,
  'kapp.k14s.io/versioned-explicit-ref': structured,
  'kapp.k14s.io/update-strategy': words,
  'argocd.argoproj.io/sync-wave': numbers,
  'argocd.argoproj.io/sync-options': hooks,
  'argocd.argoproj.io/hook': hooks,
  'argocd.argoproj.io/hook-delete-policy': hooks,
  'helm.sh/hook': hooks,
  'helm.sh/hook-weight': numbers,
  'helm.sh/hook-delete-policy': hooks,
  'helm.sh/resource-policy': hooks,
  'cert-manager.io/inject-ca-from': references,
};
const annotation = oneOf(...Object.keys(ANNOTATIONS)).chain((key) =>
  fc.tuple(fc.constant(key), mostly(ANNOTATIONS[key], fc.jsonValue({ maxDepth: 1 }))),
);
const configMap = (name) =>
  fc.array(annotation, { maxLength: 3 }).map((entries) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace: 'default', annotations: Object.fromEntries(entries) },
  }));
const annotations = fc.tuple(configMap('a'), configMap('b')).map((objects) => ({
  name: 'fuzz',
  items: [{ name: 'app', kubernetes: { objects } }],
}));

const FILE = `name: fuzz
parameters: { on: true, size: 3, list: &list [a, b] }
items:
  - name: db
    id: main
    exports: { url: 'data["url"]' }
    onOrphan: protect
    timeout: 30s
    command: { apply: [./db.sh, "\${{ parameters.size }}"], delete: *list }
  - name: app
    when: on
    movedFrom: [old]
    dependsOn: [db, { name: cache, optional: true }]
    imports: [url]
    installation:
      parameters: { more: *list }
      items:
        - name: web
          kubernetes:
            objects:
              - { apiVersion: v1, kind: ConfigMap, metadata: { name: web, namespace: shop }, data: { a: b } }
              - apiVersion: apps/v1
                kind: Deployment
                metadata: { name: web, namespace: shop }
                spec: { selector: { matchLabels: { a: b } }, template: { spec: { volumes: [{ configMap: { name: web } }] } } }
`;
const TOKENS = FILE.match(/[\w./]+|[^\w./]/g);
const junk = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.stringify(value)),
  oneOf(...TOKENS),
  textOf(
    '[',
    '{a: ',
    '- ',
    '*list',
    '&x ',
    '<<: *list',
    '!!binary ',
    '? ',
    '\n---\n',
    '\t',
    '\r\n',
    '%YAML 1.1',
    '#',
    '|',
  ),
);
const WORDS = [...TOKENS.keys()].filter((index) => /\w/.test(TOKENS[index]));
const installations = fc
  .array(fc.tuple(mostly(oneOf(...WORDS), fc.nat(TOKENS.length - 1)), junk), { minLength: 1, maxLength: 3 })
  .map((edits) => edits.reduce((tokens, [index, text]) => tokens.with(index, text), TOKENS).join(''));

/** Returns `planned` or `refused`. Throws for anything else. */
async function outcomeOf(input) {
  const file = join(folder, typeof input === 'string' ? 'input.yaml' : 'input.json');
  writeFileSync(file, typeof input === 'string' ? input : JSON.stringify(input));
  try {
    const { installation } = await readInstallation([file]);
    const { problems } = await planOffline(installation, { name: 'fuzz', items: [] }, {});
    const bug = problems.find(({ message }) => /provider's \w+ failed|(Type|Range|Reference)Error/.test(message));
    if (bug) throw new Error(bug.message);
    return problems.length > 0 ? 'refused' : 'planned';
  } catch (error) {
    if (error.name === 'InvalidInputError') return 'refused';
    throw error;
  }
}

const tally = { planned: 0, refused: 0 };
for (const input of fc.sample({ placeholders, annotations, installations }[kind], {
  seed: Number(seed),
  numRuns: Number(runs),
})) {
  const before = process.cpuUsage();
  tally[await outcomeOf(input)]++;
  const spent = process.cpuUsage(before).user / 1000;
  if (spent > LONGEST_CPU_MS) throw new Error(`one input took ${Math.round(spent)} ms of CPU time`);
}
console.log(JSON.stringify(tally));
