// Generates schema/ from the zod schemas in dist/. Run it after a build, whenever one of those changes.
import { mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { requestSchemas } from '../dist/activities/requests/schemas.js';
import {
  includedFileSchema,
  installationSchema,
  itemFieldsSchema,
  subInstallationSchema,
} from '../dist/model/input/installation.js';
import { optionsSchema } from '../dist/model/input/options.js';
import { builtInProviders } from '../dist/providers/built-in.js';

const DRAFT = 'http://json-schema.org/draft-07/schema#';
const ref = (name) => ({ $ref: `#/definitions/${name}` });
const ITEMS = { type: 'array', items: ref('item') };

/** Without `$schema`, and with zod's own definition of any JSON value left open, so that it can be nested. */
function convert(schema) {
  const { $schema, definitions, ...json } = z.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
  });
  return JSON.parse(JSON.stringify(json), (key, value) => (key === '$ref' ? undefined : value));
}

/** Adds or replaces properties. One that is undefined is removed. */
const withProperties = (json, properties) => ({ ...json, properties: { ...json.properties, ...properties } });

/** Wherever the schema takes a value, a placeholder will do too. */
function allowPlaceholders(json) {
  const { description, ...rest } = json;
  if (rest.items) rest.items = allowPlaceholders(rest.items);
  const takesAnyText = Object.keys(rest).length === 0 || (rest.type === 'string' && !rest.pattern && !rest.enum);
  return takesAnyText ? json : { description, anyOf: [rest, ref('placeholder')] };
}

const templated = (json) =>
  withProperties(
    json,
    Object.fromEntries(Object.entries(json.properties ?? {}).map(([key, value]) => [key, allowPlaceholders(value)])),
  );

const paths = (description) => ({ description, type: ['array', 'string'], items: { type: 'string' } });
const context = { description: 'The kubeconfig context.', type: 'string' };

/** What `flatten` takes out of a spec before its provider sees it. */
const LIFTED = { kubernetes: { context }, helm: { context } };

/** The fields of a file that the client replaces with what they name. */
const LOCAL_FILES = {
  command: { files: paths('Stored with the item, and run from a copy.'), contents: undefined },
  kubernetes: {
    files: paths('Files and folders of manifests.'),
    kustomize: { description: 'A kustomization to build: a folder or a git URL.', type: 'string' },
  },
  helm: {
    valuesFiles: paths('Merged in order, under values.'),
    version: { type: ['string', 'number'] },
    chartFiles: undefined,
    siblingCharts: undefined,
  },
};

function definitions(isFile) {
  const specs = {};
  for (const { type, schema } of builtInProviders({ allowCommands: true }).filter(({ internal }) => !internal)) {
    specs[type] = withProperties(templated(convert(schema)), { ...LIFTED[type], ...(isFile && LOCAL_FILES[type]) });
  }
  if (isFile) specs.kubernetes.required = undefined;
  const content = isFile ? undefined : withProperties(convert(includedFileSchema), { items: ITEMS });
  specs.installation = withProperties(templated(convert(subInstallationSchema)), { items: ITEMS, content });
  const types = Object.fromEntries(Object.keys(specs).map((type) => [type, ref(type)]));
  return {
    item: {
      ...withProperties(templated(convert(itemFieldsSchema)), types),
      minProperties: 2,
      additionalProperties: { description: "A type of the worker's own.", type: 'object' },
    },
    ...specs,
    placeholder: { type: 'string', pattern: '\\$\\{\\{' },
  };
}

const installation = withProperties(convert(installationSchema), { items: ITEMS });
const oneList = [{ required: ['items'] }, { required: ['manifests'] }];

const generated = {
  'installation.json': {
    $schema: DRAFT,
    title: 'Coppice installation file',
    ...withProperties(installation, { readWith: undefined }),
    // `--name` can supply the name, and a sub-installation's file needs none.
    required: undefined,
    oneOf: oneList,
    definitions: definitions(true),
  },
  'workflow-input.json': {
    $schema: DRAFT,
    title: "Input of Coppice's reconcile workflow",
    type: 'object',
    // A destroy needs only the name, so neither list is required.
    properties: { installation, options: convert(optionsSchema) },
    required: ['installation'],
    additionalProperties: false,
    definitions: definitions(false),
  },
  'request.json': {
    $schema: DRAFT,
    title: "Input of Coppice's coppiceRequest workflow",
    // The other kinds carry parcels, which only Coppice's client makes.
    oneOf: [...requestSchemas]
      .filter(([kind]) => !/^import$|Pieces$|Part$/.test(kind))
      .map(([, schema]) => withProperties(convert(schema), { seal: undefined })),
  },
};

// JSON drops what is undefined above.
export const schemas = JSON.parse(JSON.stringify(generated));

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const folder = new URL('../schema/', import.meta.url);
  mkdirSync(folder, { recursive: true });
  for (const [name, schema] of Object.entries(schemas)) {
    writeFileSync(new URL(name, folder), `${JSON.stringify(schema, null, 2)}\n`);
  }
}
