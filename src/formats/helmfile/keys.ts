import type { Json } from '../../model/core/index.js';
import { didYouMean, quote } from '../../model/input/index.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';

/** The keys of one section of a helmfile. A key that is in neither list is refused as unknown. */
interface Keys {
  /** Followed, resolved by helmfile itself, or without effect on what is installed. */
  accepted: string[];
  /** Refused unless false or empty, each with what to do instead. */
  refused: Record<string, string>;
}

const words = (text: string): string[] => text.split(' ');

const RENDER = 'render the release with "helmfile template" and pass the manifests';
const HOOKS = 'make them command items of an installation file';

/** These only tune how helmfile calls Helm, waits for it and shows differences. */
const TUNING = words(
  'waitForJobs waitRetries atomic rollbackOnFailure force forceConflicts recreatePods cleanupOnFail historyMax ' +
    'deleteWait deleteTimeout cascade skipDeps skipRefresh disableValidation disableOpenAPIValidation keyring ' +
    'suppressOutputLineRegex disableAutoDetectedKubeVersionForDiff syncReleaseLabels serverSide takeOwnership ' +
    'trackMode helmStuckGrace',
);

/** The settings that a release can have, or take from `helmDefaults`. */
const SETTINGS: Keys = {
  accepted: [
    ...words('kubeContext timeout wait createNamespace plainHttp devel postRenderer postRendererArgs'),
    ...TUNING,
  ],
  refused: {
    reuseValues: 'a release gets only the values in the file, so copy those of "helm get values" into it',
    verify: 'Coppice checks no signatures, so fetch the chart with "helm pull --verify" and name the .tgz',
    enableDNS: 'pass the addresses as values',
    skipCRDs: 'describe the release in an installation file',
    skipSchemaValidation: "make the values fit the chart's schema",
    insecureSkipTLSVerify: "make the worker trust the registry's certificate",
  },
};

const DEFAULTS: Keys = {
  accepted: [...SETTINGS.accepted, ...words('args syncArgs diffArgs templateArgs tillerless tillerNamespace')],
  refused: SETTINGS.refused,
};

const RELEASE: Keys = {
  accepted: [
    ...words('name namespace chart directory version values set setString needs installed condition'),
    ...words('inherit valuesTemplate setTemplate installedTemplate conditionTemplate waitTemplate verifyTemplate'),
    ...words('missingFileHandler missingFileHandlerConfig valuesPathPrefix labels description chartPath suppressDiff'),
    ...words('disableValidationOnInstall apiVersions kubeVersion unitTests updateStrategy kubedogQPS kubedogBurst'),
    ...words('trackTimeout trackLogs trackFailedLogs trackKinds skipKinds trackResources trackFailOnError'),
    ...SETTINGS.accepted,
  ],
  refused: {
    ...SETTINGS.refused,
    hooks: HOOKS,
    secrets: 'decrypt the files and list them under values',
    env: 'use set, with requiredEnv',
    adopt: 'pass --adopt',
    forceGoGetter: 'download the chart and name its folder',
    dependencies: RENDER,
    jsonPatches: RENDER,
    strategicMergePatches: RENDER,
    transformers: RENDER,
    forceNamespace: RENDER,
  },
};

const REPOSITORY: Keys = {
  accepted: words(
    'name url oci plainHttp username password passCredentials caFile certFile keyFile skipTLSVerify registryConfig ' +
      'managed keyring',
  ),
  refused: { verify: SETTINGS.refused.verify as string },
};

const TOP: Keys = {
  accepted: words(
    'releases repositories helmDefaults namespace kubeContext helmfiles bases environments values templates ' +
      'defaultInherit commonLabels helmBinary kustomizeBinary apiVersions kubeVersion missingFileHandler ' +
      'missingFileHandlerConfig lockFilePath filepath renderedvalues llm',
  ),
  refused: { hooks: HOOKS, chart: 'name the chart in each release' },
};

/** The flags in `args` and `syncArgs` that change nothing that is installed. Any other word is refused. */
const HARMLESS_ARGUMENT =
  /^(--(wait|wait-for-jobs|atomic|cleanup-on-fail|debug|hide-notes|install|reset-values|timeout|history-max)(=\S*)?|[\d.hms]*)$/;

/** `helmfile build` writes out many keys with these values. */
const isUnset = (value: Json | undefined): boolean =>
  !value || (typeof value === 'object' && Object.keys(value).length === 0);

function checkKeys(section: YamlNode, { accepted, refused }: Keys, prefix: string, reading: Reading): void {
  for (const field of section.children.filter(({ key }) => !accepted.includes(key))) {
    const isKnown = Object.hasOwn(refused, field.key);
    if (isKnown && isUnset(field.value)) continue;
    const advice = isKnown
      ? `; ${refused[field.key]}`
      : didYouMean(field.key, [...accepted, ...Object.keys(refused)]) || '; remove it';
    reading.problem(`${prefix}${quote(field.key)} is not supported${advice}`, field);
  }
}

/** Checks all but the releases. Ignoring a misspelt `releases` would uninstall them, so unknown keys are refused. */
export function checkDocument(document: YamlNode, reading: Reading): void {
  checkKeys(document, TOP, '', reading);
  const defaults = document.get('helmDefaults');
  checkKeys(defaults, DEFAULTS, 'helmDefaults: ', reading);
  for (const argument of ['args', 'syncArgs'].flatMap((key) => reading.list(defaults.get(key)))) {
    const other = words(String(argument.value)).find((word) => !HARMLESS_ARGUMENT.test(word));
    if (other === undefined) continue;
    const fault = `${quote(other.replace(/=.*/s, ''))} in ${argument.path.at(-2)} is not supported`;
    reading.problem(`helmDefaults: ${fault}; remove it, or use the helmfile key for it`, argument);
  }
  for (const repository of reading.list(document.get('repositories'))) {
    checkKeys(repository, REPOSITORY, `repository ${quote(repository.get('name').text ?? '')}: `, reading);
  }
  const releases = document.get('releases');
  if (releases.value === null) reading.problem('releases has no value; write "releases: []" to declare none', releases);
}

/** Whether inline values use helmfile's own functions. Any other `{{ }}` in them may be meant for the chart's `tpl`. */
export const hasHelmfileTemplate = ({ value = null }: YamlNode): boolean =>
  /\{\{[^{}]*(\.Environment|\.StateValues|\b(env|requiredEnv|exec|readFile) )/.test(JSON.stringify(value));

/** Reports what Coppice cannot follow in a release that is switched on. Returns true if there is nothing. */
export function checkRelease(release: YamlNode, subject: string, reading: Reading): boolean {
  const before = reading.problems.length;
  if (!release.get('chart').text && !release.get('directory').text) {
    reading.problem(`${subject}: chart is missing`, release);
  }
  checkKeys(release, RELEASE, `${subject}: `, reading);
  for (const field of ['values', 'set', 'setString'].map((key) => release.get(key)).filter(hasHelmfileTemplate)) {
    reading.problem(`${subject}: a template in ${field.key} was not rendered; end the file's name in .gotmpl`, field);
  }
  return reading.problems.length === before;
}
