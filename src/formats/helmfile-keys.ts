import { didYouMean, quote } from '../model/input/index.js';
import type { Reading } from './reading.js';
import type { Part } from './yaml-file.js';

const RENDER = 'pass the output of "helmfile build --embed-values" instead';

const FOLLOWED =
  'name namespace kubeContext chart version values set setString needs installed createNamespace timeout plainHttp';
// These tune how helmfile calls Helm, or select releases. They change nothing that is installed.
const HARMLESS =
  'labels wait waitForJobs waitRetries atomic force recreatePods cleanupOnFail historyMax deleteWait deleteTimeout ' +
  'cascade skipDeps skipRefresh suppressDiff disableValidation disableValidationOnInstall disableOpenAPIValidation ' +
  'missingFileHandler description chartPath';
const KNOWN_KEYS = `${FOLLOWED} ${HARMLESS}`.split(' ');

// A `{{ }}` in values may be meant for the chart's `tpl`, so only helmfile's own functions mark a helmfile template.
const HELMFILE_TEMPLATE = /\.gotmpl"|\{\{[^{}]*(\.Environment|\.StateValues|\b(env|requiredEnv|exec|readFile) )/;

const TOP_KEYS = (
  'releases repositories helmDefaults namespace kubeContext hooks helmfiles bases environments values templates ' +
  'commonLabels helmBinary kustomizeBinary apiVersions kubeVersion missingFileHandler missingFileHandlerConfig ' +
  'lockFilePath filepath renderedvalues'
).split(' ');
// The other defaults are many, and only tune how Helm is called.
const FOLLOWED_DEFAULTS = ['kubeContext', 'timeout', 'createNamespace'];

/**
 * Refuses unknown keys. Ignoring a misspelt `releases` would uninstall them, and ignoring a context would change
 * cluster.
 */
export function checkDocument(document: Part, reading: Reading): void {
  for (const field of document.children.filter(({ key }) => !TOP_KEYS.includes(key))) {
    reading.problem(`${quote(field.key)} is not supported${didYouMean(field.key, TOP_KEYS) || '; remove it'}`, field);
  }
  for (const field of document.get('helmDefaults').children.filter(({ key }) => !FOLLOWED_DEFAULTS.includes(key))) {
    const hint = didYouMean(field.key, FOLLOWED_DEFAULTS);
    if (hint) reading.problem(`helmDefaults: ${quote(field.key)} is unknown${hint}`, field);
  }
  const releases = document.get('releases');
  if (releases.value === null)
    reading.problem('releases has no value; write "releases: []" to ask for nothing', releases);
  const renderer = document.get('helmDefaults', 'postRenderer');
  if (renderer.text) reading.problem('postRenderer is not supported; pass rendered manifests instead', renderer);
  const context = document.get('environments', 'default', 'kubeContext');
  if (context.text) reading.problem("an environment's kubeContext is not followed; move it to helmDefaults", context);
  const [hook] = reading.list(document.get('hooks'));
  if (hook) reading.problem('hooks are not run; make them command items', hook);
  for (const key of ['helmfiles', 'bases']) {
    const [included] = reading.list(document.get(key));
    if (included) reading.problem(`${key} is not supported; pass each file with -f, or ${RENDER}`, included);
  }
}

export function isSupported(release: Part, subject: string, reading: Reading): boolean {
  const before = reading.problems.length;
  if (!release.get('chart').text) reading.problem(`${subject}: chart is missing`, release);
  for (const field of release.children) {
    const { key, value } = field;
    const written = JSON.stringify(value);
    if (!KNOWN_KEYS.includes(key)) {
      const advice = didYouMean(key, KNOWN_KEYS) || '; remove it, or describe the release in an installation file';
      reading.problem(`${subject}: ${quote(key)} is not supported${advice}`, field);
    } else if ((key === 'values' ? HELMFILE_TEMPLATE : /\{\{/).test(written)) {
      reading.problem(`${subject}: ${key} needs helmfile's templating; ${RENDER}`, field);
    } else if (/"ref\+\w+:\/\//.test(written)) {
      reading.problem(`${subject}: ${key} has a ref+ secret, which only helmfile can look up; pass its value`, field);
    } else if (written.includes('{{')) {
      reading.warn(`${subject}: the {{ }} in its values reach the chart as they are`, field);
    }
  }
  return reading.problems.length === before;
}
