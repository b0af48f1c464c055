// Rendering needs Helm, but no server.
import { describe, test } from 'vitest';
import { planOffline } from '../../src/activities/plan-offline.js';
import { read } from '../helpers/files.js';

const GROUP = 'landscaper.gardener.cloud';
const object = (kind, fields) => ({ apiVersion: `${GROUP}/v1alpha1`, kind, ...fields });
const stream = (...objects) => objects.map((each) => JSON.stringify(each)).join('\n');
const executions = (template) => [{ name: 'e', type: 'GoTemplate', template }];
const inline = (blueprint) => ({ filesystem: { 'blueprint.yaml': JSON.stringify(object('Blueprint', blueprint)) } });
const data = (name, fields = {}) => ({ name, type: 'data', schema: {}, ...fields });

/** A template of one ConfigMap. Its `data` starts on line 8. */
const configMap = (text, config = '') => `deployItems:
- name: a
  type: ${GROUP}/kubernetes-manifest
  target: { import: cluster }
  config:
    manifests:
    - manifest: { apiVersion: v1, kind: ConfigMap, metadata: { name: a }, data: {
        ${text} } }
    ${config}`;

const COMPONENTS = {
  components: [
    {
      name: 'root',
      version: '1.0.0',
      componentReferences: [{ name: 'lib', componentName: 'lib', version: '2.0.0' }],
      resources: [
        { name: 'blueprint', input: { type: 'dir', path: 'bp' } },
        { name: 'image', access: { imageReference: 'registry.test:5000/app:1.2' } },
      ],
    },
    { name: 'lib', version: '2.0.0', resources: [{ name: 'notes', input: { type: 'file', path: 'notes.txt' } }] },
  ],
};

/** Reads an Installation whose blueprint, in a component, has this template. */
function render(template, { blueprint = {}, spec = {}, beside = [], files = {}, parameters = {} } = {}) {
  const own = { componentDescriptor: { ref: { componentName: 'root', version: '1.0.0' } }, ...spec };
  const installation = object('Installation', {
    metadata: { name: 'root' },
    spec: { blueprint: { ref: { resourceName: 'blueprint' } }, ...own },
  });
  const deployExecutions = [{ name: 'e', type: 'GoTemplate', file: '/deploy.yaml' }];
  return read(
    {
      'in.json': stream(installation, ...beside),
      'components.yaml': COMPONENTS,
      'notes.txt': 'hello',
      'bp/blueprint.yaml': object('Blueprint', { deployExecutions, ...blueprint }),
      'bp/deploy.yaml': template,
      ...files,
    },
    { paths: ['in.json', 'components.yaml'], parameters },
  );
}

const itemsOf = ({ problems, installation }) => installation?.items[0].installation?.items ?? problems;
const dataOf = (result) => itemsOf(result)[0]?.kubernetes?.objects[0].data ?? refusalsOf(result);
const refusalsOf = ({ problems, installation, folder }) =>
  installation
    ? [...JSON.stringify(installation).matchAll(/"unsupported":("(?:\\.|[^"])*")/g)].map(([, text]) =>
        JSON.parse(text).replaceAll(`${folder}/`, ''),
      )
    : problems;

describe.concurrent('a template', () => {
  test("has Sprig's functions and Landscaper's", async ({ expect }) => {
    const template = configMap(`repo: "{{ ociRefRepo (getResource .cd "name" "image").access.imageReference }}",
        tag: "{{ index ("a/b:1.10" | parseOCIRef) 1 }}", lib: {{ (getComponent .cd "name" "lib").component.version }},
        notes: {{ getResourceContent "cd://componentReferences/lib/resources/notes" | upper }},
        second: {{ index (readFile "list.yaml" | toString | fromYaml) 1 }},{{/* lookup }} */}}
        included: {{- " " -}} {{ include "part.tpl" (dict "n" 2) | quote }}, count: "{{ len .components.components }}"`);
    const files = { 'bp/list.yaml': '[a, b]', 'bp/part.tpl': '{{ repeat .n "include }}" }}' };
    expect(dataOf(await render(template, { files }))).toEqual({
      repo: 'registry.test:5000/app',
      tag: '1.10',
      lib: '2.0.0',
      notes: 'HELLO',
      second: 'b',
      included: 'include }}include }}',
      count: '2',
    });
  });

  test.for([
    ['{{- range until 3 }}\n# a\n{{- end }}\nk: {{ .imports.typo }}', /^bp\/deploy.yaml:4: .* a value that is missing/],
    ['\nk: {{ .imports.a.b }}', /^bp\/deploy.yaml:2: the template fails: at <.imports.a.b>: nil pointer/],
    ['\n\n{{ nonsense }}', /^bp\/deploy.yaml:3: the template fails: function "nonsense" not defined$/],
    ['\n', /^bp\/deploy.yaml:1: the template is empty/],
    ['\n{{ fail "no way" }}', /^bp\/deploy.yaml:2: the template fails: no way$/],
    ['\n{{ getResource .cd "name" "x" }}', /^bp\/deploy.yaml:2: .*"root:1.0.0" has no resource with name x/],
    ['\n{{ readFile "../notes.txt" }}', /^bp\/deploy.yaml:2: .*cannot read bp\/notes.txt/],
    ['{{ "a: 1\\nb: 2" }}\nc: [\n  d: : e', /^bp\/deploy.yaml:3: /],
    ['{{ "deployitem" }}: []', /^bp\/deploy.yaml:1: expected .* "deployItems"/],
    ['\n{{ env "HOME" }}', /bp\/deploy.yaml:2: the template function env is not supported/],
    ['{{ lookup "v1" "Secret" "" "" }}', /function lookup is not supported: a template cannot read the cluster/],
    ['{{ getServiceAccountKubeconfig "a" }}', /getServiceAccountKubeconfig is not supported: it creates credentials/],
    ['deployItems: []\nstate: {{ randAlpha 8 }}', /bp\/deploy.yaml:2 keeps state between runs/],
  ])('%j is refused', async ([template, refusal], { expect }) => {
    expect(refusalsOf(await render(template))).toEqual([expect.stringMatching(refusal)]);
  });

  test('that is inline has the lines of the outer file', async ({ expect }) => {
    const text = `kind: Installation\nmetadata: { name: a }\nspec:\n  blueprint:\n    inline:\n      filesystem:
        blueprint.yaml: |
          deployExecutions:
            - type: GoTemplate
              template: |
                deployItems:
                  - name: {{ .imports.name }}`;
    expect((await read({ 'a.yaml': text })).problems).toEqual([expect.stringMatching(/^a.yaml:12: /)]);
  });
});

describe.concurrent('imports', () => {
  const printed = configMap('all: {{ toJson .imports | quote }}');
  const importsOf = async (options) => {
    const found = dataOf(await render(printed, options));
    return found.all ? JSON.parse(found.all) : found;
  };

  test('come from objects, mappings, defaults, import executions and parameters', async ({ expect }) => {
    const names = ['object', 'secret', 'settings', 'mapped'];
    const optional = { required: false, imports: [data('nested')] };
    const imports = [
      ...names.map((name) => data(name)),
      data('default', { required: false, default: { value: 3 } }),
      data('absent', optional),
      data('version', { schema: { $ref: 'local://Version' } }),
    ];
    const importExecutions = executions('bindings: { next: {{ add .imports.default 1 }} }');
    const given = [
      { name: 'object', dataRef: 'o' },
      { name: 'secret', secretRef: { name: 's', key: 'k' } },
      { name: 'settings', configMapRef: { name: 'c' } },
    ];
    const found = await importsOf({
      blueprint: { imports, importExecutions, localTypes: { Version: { type: 'string' } } },
      spec: { imports: { data: given }, importDataMappings: { mapped: ['(( object.host ))', 'x'] } },
      beside: [
        object('DataObject', { metadata: { name: 'o' }, data: { host: 'h', port: 1 } }),
        { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, data: { k: btoa('@secret') } },
        { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'c' }, data: { size: '2' } },
      ],
      parameters: { 'imports.object.port': '2', 'imports.version': '1.10' },
    });
    expect(found).toEqual({
      object: { host: 'h', port: 2 },
      secret: '@secret',
      settings: { size: 2 },
      mapped: ['h', 'x'],
      default: 3,
      next: 4,
      version: '1.10',
    });
  });

  const blueprint = { imports: [data('size', { schema: { type: 'integer', minimum: 1 } })] };
  test.for([
    [{}, /"size" has no value: bp\/blueprint.yaml:\d+ requires it; .*--set imports.size=VALUE/],
    [{ parameters: { 'imports.size': '0' } }, /^bp\/blueprint.yaml:\d+: .*does not fit its schema: it must be >= 1$/],
    [{ parameters: { 'imports.size': '1', 'imports.sise': '1' } }, /unknown import "sise"; did you mean "size"/],
    [{ spec: { imports: { data: [{ name: 'size', dataRef: 'x' }] } } }, /in.json:1 names the DataObject "x"/],
    [{ spec: { importDataMappings: { size: '(( 1 + 1 ))' } } }, /in.json:1 has a Spiff expression/],
    [{ spec: { componentDescriptor: { ref: { componentName: 'root', version: '9' } } } }, /has version 1.0.0 of it/],
  ])('%j is refused', async ([options, refusal], { expect }) => {
    expect(await importsOf({ blueprint, ...options })).toEqual([expect.stringMatching(refusal)]);
  });

  test('cannot differ between reading and the run', async ({ expect }) => {
    const { installation } = await render(printed, { blueprint, parameters: { 'imports.size': '1' } });
    const problemsWith = async (size) =>
      (await planOffline({ name: 'root', items: [] }, installation, { set: { 'imports.size': size } })).problems;
    expect(await problemsWith('1')).toEqual([]);
    expect(await problemsWith('2')).toMatchObject([{ message: expect.stringMatching(/read with other values/) }]);
  });
});

describe.concurrent('an export', () => {
  const LIVE =
    'exports: { exports: [{ key: k, jsonPath: .data.k, fromResource: { apiVersion: v1, kind: Secret, name: s } }] }';
  const passing = (exported, used) => {
    const exporter = {
      name: 'exporter',
      blueprint: inline({
        deployExecutions: executions(configMap('', LIVE)),
        exportExecutions: executions(`exports: { out: ${exported} }`),
      }),
      exports: { data: [{ name: 'out', dataRef: 'shared' }] },
    };
    const importer = {
      name: 'importer',
      blueprint: inline({ imports: [data('in')], deployExecutions: executions(configMap(used)) }),
      imports: { data: [{ name: 'in', dataRef: 'shared' }] },
    };
    return render('deployItems: []', { blueprint: { subinstallations: [importer, exporter] } });
  };

  test('that follows from imports is computed when reading', async ({ expect }) => {
    const [importer, exporter] = itemsOf(await passing('{{ upper "a" }}', 'k: {{ .imports.in | repeat 2 }}'));
    expect(importer).toMatchObject({ dependsOn: ['exporter'] });
    expect(importer.installation.items[0].kubernetes.objects[0].data).toEqual({ k: 'AA' });
    expect(exporter.installation.items.map(({ name }) => name)).toEqual(['a']);
  });

  test('from a live object becomes an export of Coppice', async ({ expect }) => {
    const used = 'a: {{ .imports.in }}, b: "x${{ .imports.in }}", c: {{ b64enc .imports.in | quote }}';
    const [importer, exporter] = itemsOf(await passing('{{ .deployitems.a.k | b64dec }}', used));
    expect(importer.installation.items[0]).toMatchObject({
      imports: ['k', 'k-2'],
      kubernetes: { objects: [{ data: { a: '${{ imports.k }}', b: 'x$$${{ imports.k }}', c: '${{ imports.k-2 }}' } }] },
    });
    expect(exporter.installation.items[1].landscaper.read.map(({ steps }) => steps)).toEqual([
      ['b64dec'],
      ['b64dec', 'b64enc', 'string'],
    ]);
  });

  test.for([
    ['{{ if .imports.in }}on{{ else }}off{{ end }}', 1],
    ['{{ .imports.in | default "none" }}', 1],
    ['{{ .imports.in | b64enc | quote }}', 0],
    ['{{ toYaml .imports.in }}', 0],
  ])('from a live object in %s has %i checks that it is not empty', async ([expression, count], { expect }) => {
    const [, exporter] = itemsOf(await passing('{{ .deployitems.a.k }}', `k: ${expression}`));
    expect(exporter.installation.items[1].landscaper.read.filter(({ nonEmpty }) => nonEmpty)).toHaveLength(count);
  });

  test.for(['sha256sum .imports.in', 'int .imports.in', 'replace "." "-" .imports.in', 'eq .imports.in "on"'])(
    'from a live object cannot be used in %s',
    async (expression, { expect }) => {
      const refusals = refusalsOf(await passing('{{ .deployitems.a.k }}', `k: "{{ ${expression} }}"`));
      expect(refusals).toEqual([expect.stringMatching(/computes with a value from a live object/)]);
    },
  );
});

describe.concurrent('targets', () => {
  const kubeconfig = (server) => JSON.stringify({ clusters: [{ name: 'c', cluster: { server } }] });
  const target = (name, server) =>
    object('Target', {
      metadata: { name },
      spec: { type: `${GROUP}/kubernetes-cluster`, config: { kubeconfig: kubeconfig(server) } },
    });
  const template = configMap('').replace('import: cluster', 'import: clusters, key: {{ "eu" }}');
  const withTargets = (beside, parameters = {}) =>
    render(template, {
      blueprint: { imports: [{ name: 'clusters', type: 'targetMap' }] },
      spec: { imports: { targets: [{ name: 'clusters', targetMap: { eu: 'one', us: 'two' } }] } },
      beside,
      parameters,
    });
  const contextOf = (result) => itemsOf(result)[0].kubernetes.context;

  test('are contexts, even where only one of several is in use', async ({ expect }) => {
    const apart = [target('one', 'https://eu.test'), target('two', 'https://us.test')];
    expect(contextOf(await withTargets(apart))).toBe('https://eu.test');
    expect(contextOf(await withTargets(apart, { 'targets.one': 'named' }))).toBe('named');
    expect(contextOf(await withTargets([], { 'targets.clusters.eu': 'named' }))).toBe('named');
    expect(refusalsOf(await withTargets([]))).toEqual([expect.stringMatching(/--set targets.one=CONTEXT/)]);
  });

  test("give way to a deploy item's own kubeconfig", async ({ expect }) => {
    const result = await render(configMap('', `kubeconfig: ${btoa(kubeconfig('https://other.test'))}`));
    expect(contextOf(result)).toBe('https://other.test');
  });
});
