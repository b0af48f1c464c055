import { resolve } from 'node:path';
import type { Json, JsonObject } from '../../model/core/index.js';
import { escapePlaceholders, quote } from '../../model/input/index.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';
import { inlineHelm } from '../helm-chart.js';
import { checkDocument, checkRelease } from './keys.js';
import { chartOfManifests, isManifestFolder } from './manifest-chart.js';
import { type EmbedValues, valuesOf } from './values.js';

/** One helmfile with nothing left to resolve. */
export interface Helmfile {
  documents: YamlNode[];
  /** The selected environment. Undefined for the output of `helmfile build`, which does not say which it was. */
  environment: string | undefined;
  embed: EmbedValues;
  /** helmfile applies this file after the one before it, as it does with `helmfiles` and `helmfile.d`. */
  followsPrevious?: boolean;
}

interface Release {
  node: YamlNode;
  helmfile: Helmfile;
  name: string;
  namespace: string;
  context: string;
  /** The name of its item. */
  item: string;
}

const idOf = (context: string, namespace: string, name: string): string => `${context}/${namespace}/${name}`;

/** Finds a top-level field of a helmfile. If several documents set it, the last one wins. */
const fieldOf = ({ documents }: Helmfile, ...path: string[]): YamlNode | undefined =>
  documents.findLast((document) => document.get(...path).isPresent)?.get(...path);

const settingOf = ({ node, helmfile }: Release, key: string): Json | undefined =>
  (node.get(key).isPresent ? node.get(key) : fieldOf(helmfile, 'helmDefaults', key))?.value;

/** Helm also waits where it is to roll back on a failure. */
const waits = (release: Release): boolean =>
  ['wait', 'atomic', 'rollbackOnFailure'].some((key) => settingOf(release, key) === true) ||
  ['args', 'syncArgs'].some((key) => /--(wait|atomic)(?![\w-]|=false)/.test(String(settingOf(release, key))));

/** Converts helmfiles into an installation with one `helm` item for each release. */
export async function convertReleases(helmfiles: Helmfile[], reading: Reading): Promise<JsonObject> {
  const documents = helmfiles.flatMap((helmfile) => helmfile.documents);
  for (const document of documents) checkDocument(document, reading);
  const groups = helmfiles.map((helmfile) => releasesOf(helmfile, reading));
  const releases = groups.flat();
  nameItems(releases);
  const needsOf = needsResolver(releases, reading);
  const repositoriesOf = (some: YamlNode[]): YamlNode[] =>
    some.flatMap((document) => document.get('repositories').children);

  const items: Json[] = [];
  let earlier: Json[] = [];
  for (const [index, helmfile] of helmfiles.entries()) {
    // helmfile adds all repositories to Helm, so a file can use those of another. Its own win.
    const repositories = repositoriesOf([...documents, ...helmfile.documents]);
    const byAlias = new Map(repositories.map((repository) => [repository.get('name').text, repository]));
    if (!helmfile.followsPrevious) earlier = [];
    const switchedOn: Json[] = [];
    for (const release of groups[index] ?? []) {
      const { node } = release;
      const dependsOn = reading.from(node.get('needs'), [...needsOf(release), ...earlier]);
      const isOn = isSwitchedOn(release, reading);
      const fields = isOn ? await fieldsOf(release, byAlias, reading) : { when: false, helm: {} };
      items.push(reading.from(node, { name: release.item, dependsOn, ...fields }));
      if (isOn) switchedOn.push({ name: release.item, optional: true });
    }
    if (switchedOn.length > 0) earlier = switchedOn;
  }
  return documents[0] ? reading.from(documents[0], { items }) : {};
}

function releasesOf(helmfile: Helmfile, reading: Reading): Release[] {
  const { documents, environment } = helmfile;
  const contextOf = (name: string): YamlNode | undefined => fieldOf(helmfile, 'environments', name, 'kubeContext');
  if (environment === undefined) {
    const named = fieldOf(helmfile, 'environments')?.children.find(({ key }) => contextOf(key));
    if (named) reading.problem('an environment has a kubeContext; say which one was built with --environment', named);
  }
  return documents
    .flatMap((document) => reading.list(document.get('releases')))
    .map((node) => {
      const contexts = [
        fieldOf(helmfile, 'kubeContext'),
        node.get('kubeContext'),
        contextOf(environment ?? ''),
        fieldOf(helmfile, 'helmDefaults', 'kubeContext'),
      ];
      const [name = '', namespace = '', context = ''] = [
        node.get('name'),
        fieldOf(helmfile, 'namespace') ?? node.get('namespace'),
        contexts.find((field) => field?.as('text').text),
      ].map((field) => field?.as('text').text);
      return { node, helmfile, name, namespace, context, item: name };
    });
}

/** Appends `@namespace`, then `@context`, to item names that collide. This does not change a release's identity. */
function nameItems(releases: Release[]): void {
  for (const field of ['namespace', 'context'] as const) {
    const counts = new Map<string, number>();
    for (const { item } of releases) counts.set(item, (counts.get(item) ?? 0) + 1);
    for (const release of releases.filter((each) => counts.get(each.item) !== 1 && each[field])) {
      release.item += `@${release[field].replaceAll('/', '-')}`;
    }
  }
}

/** Returns a function that gives the names of the items that a release `needs`. */
function needsResolver(releases: Release[], reading: Reading): (release: Release) => string[] {
  const byId = new Map(releases.map((release) => [idOf(release.context, release.namespace, release.name), release]));
  const names = new Set(releases.map(({ name }) => name));
  return ({ node, name, namespace, context }) =>
    reading.list(node.get('needs')).flatMap((need) => {
      // Read from the right, since a context may have slashes.
      const [wanted = '', ...rest] = String(need.value).split('/').reverse();
      const inContext = rest.length > 1 ? rest.slice(1).reverse().join('/') : context;
      const found = byId.get(idOf(inContext, rest[0] ?? namespace, wanted));
      if (found || !names.has(wanted)) return found?.item ?? wanted;
      const fault = `needs ${quote(String(need.value))}, which is in another namespace or context`;
      return reading.problem(`release ${quote(name)}: ${fault}; write it as namespace/name`, need) ?? [];
    });
}

/** Evaluates `installed` and `condition`. Anything but true or false is an error, since "off" uninstalls the release. */
function isSwitchedOn({ node, helmfile, name }: Release, reading: Reading): boolean {
  const refuse = (fault: string, key: string): false =>
    reading.problem(`release ${quote(name)}: ${fault}`, node.get(key)) ?? false;
  const { installed = true, condition = 'true' } = node.map ?? {};
  if (typeof installed !== 'boolean') return refuse('installed must be true or false', 'installed');
  if (!installed || /^false$/i.test(String(condition))) return false;
  if (/^true$/i.test(String(condition))) return true;
  const path = String(condition).split('.');
  const parent = fieldOf(helmfile, 'renderedvalues', ...path.slice(0, -1))?.map;
  // As in helmfile, a map without `enabled` switches the release off.
  const enabled = path.at(-1) === 'enabled' && parent ? (parent.enabled ?? false) : undefined;
  if (typeof enabled === 'boolean') return enabled;
  return refuse(`the condition ${quote(String(condition))} is neither true nor false in this environment`, 'condition');
}

type Repositories = Map<string | undefined, YamlNode>;

async function fieldsOf(release: Release, repositories: Repositories, reading: Reading): Promise<JsonObject> {
  const { node, helmfile, name, namespace, context } = release;
  const subject = `release ${quote(name)}`;
  if (!checkRelease(node, subject, reading)) return { helm: {} };
  const convert = async (): Promise<JsonObject> => {
    const { values, setIntegers } = await valuesOf(node, () => helmfile.embed(release), reading);
    const spec: JsonObject = {
      ...chartOf(release, repositories, reading),
      release: name,
      ...(namespace && { namespace }),
      ...(context && { context }),
      createNamespace: settingOf(release, 'createNamespace') ?? true,
      ...(Object.keys(setIntegers).length > 0 && { setIntegers }),
      ...postRendererOf(release),
      ...(waits(release) && { wait: true }),
      values: escapePlaceholders(values),
    };
    const local = resolve(node.file.folder, String(spec.chart));
    if (!spec.repo && isManifestFolder(local)) spec.chartFiles = await chartOfManifests(local, values, reading);
    return inlineHelm(spec, node.file.folder, reading);
  };
  const timeout = settingOf(release, 'timeout');
  const helm = reading.from(node, (await reading.attempt(convert, { subject, node })) ?? {});
  return { ...(timeout ? { timeout: `${timeout}s` } : {}), helm };
}

/** As in helmfile, an empty setting of the release does not switch off that of `helmDefaults`. */
function postRendererOf({ node, helmfile }: Release): JsonObject {
  const places = (key: string): (YamlNode | undefined)[] => [node.get(key), fieldOf(helmfile, 'helmDefaults', key)];
  const postRenderer = places('postRenderer').find((each) => each?.text)?.text;
  const args =
    places('postRendererArgs')
      .find((each) => each?.children.length)
      ?.as('text').children ?? [];
  if (!postRenderer) return {};
  const postRendererArgs = args.flatMap(({ text }) => text ?? []);
  if (postRendererArgs.some((each) => each.includes('{{')))
    throw new Error('a template in postRendererArgs is not supported; write it out for each release');
  return { postRenderer, ...(postRendererArgs.length > 0 && { postRendererArgs }) };
}

/** The settings of a repository that stay on this machine. */
const ACCESS_SETTINGS = ['username', 'caFile', 'certFile', 'skipTLSVerify', 'registryConfig', 'managed'];

function chartOf(release: Release, repositories: Repositories, reading: Reading): JsonObject {
  const { node } = release;
  const chart = node.get('chart').text ?? node.get('directory').text ?? '';
  const version = node.get('version').as('text').text ?? (settingOf(release, 'devel') ? '>0.0.0-0' : undefined);
  const [alias, ...name] = chart.split('/');
  const repository = name.length > 0 ? repositories.get(alias) : undefined;
  const { url, oci, plainHttp } = repository?.map ?? {};
  const isPlain = plainHttp === true || settingOf(release, 'plainHttp') === true;
  const common = { ...(version && { version }), ...(isPlain && { plainHttp: true }) };
  if (!repository || typeof url !== 'string') return { chart, ...common };
  const access = ACCESS_SETTINGS.find((key) => repository.get(key).value);
  if (access) {
    reading.warn(`the repository's ${access} is not sent; the worker's Helm must be set up to reach it`, repository);
  }
  if (oci || url.startsWith('oci://'))
    return { chart: `oci://${url.replace(/^oci:\/\/|\/$/g, '')}/${name.join('/')}`, ...common };
  // The worker's Helm finds the credentials of a repository only through its alias.
  return repository.get('username').value ? { chart, ...common } : { chart: name.join('/'), repo: url, ...common };
}
