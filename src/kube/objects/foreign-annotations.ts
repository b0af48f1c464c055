// What Coppice does with the annotations of kapp, Flux, Argo CD and Helm. docs/other-tools.md has the same table.
import { listNames, MultiMap } from '../../model/core/index.js';
import type { KubeObject } from './object.js';
import { annotationsOf, labelsOf } from './paths.js';

export interface AnnotationRule {
  /** A key that ends in `*` stands for all keys that start with the rest. */
  key: string;
  /** The rule is only for these values, in any case. In a comma-separated list, each entry is looked up by itself. */
  values?: string[];
  /** What Coppice does instead of following the annotation. Undefined if it is followed, or would change nothing. */
  warning?: string;
  /** The rule is only for the objects of a Helm release. */
  inRelease?: true;
}

const KAPP = 'kapp.k14s.io/';
const FLUX = 'kustomize.toolkit.fluxcd.io/';
const ARGO = 'argocd.argoproj.io/';
const HELM = 'helm.sh/';

const under = (prefix: string, names: string): AnnotationRule[] =>
  names.split(' ').map((name) => ({ key: prefix + name }));

const inRelease = (warning: string, ...rules: AnnotationRule[]): AnnotationRule[] =>
  rules.map((rule) => ({ ...rule, warning, inRelease: true }));

const ORDINARY = 'In a release, it is applied as an ordinary object';
const SYNC_OPTIONS = `${ARGO}sync-options`;

/** The first rule that matches an annotation decides. */
export const ANNOTATION_RULES: AnnotationRule[] = [
  ...inRelease(ORDINARY, ...under(KAPP, 'versioned* exists noop nonce')),
  ...inRelease(ORDINARY, { key: `${ARGO}hook`, values: ['PreSync', 'Sync', 'PostSync', 'Skip'] }),
  ...inRelease('In a release it is not created', { key: `${ARGO}hook`, values: ['SyncFail'] }),
  ...inRelease('In a release it orders only deletions', { key: `${ARGO}sync-wave` }, { key: `${KAPP}change-rule*` }),

  ...under(KAPP, 'change-group* change-rule* disable-default-change-group-and-rules versioned* num-versions'),
  ...under(KAPP, 'exists noop nonce disable-wait identity original* disable-original'),
  { key: `${KAPP}delete-strategy`, values: ['', 'orphan'] },
  { key: `${KAPP}update-strategy`, values: ['', 'fallback-on-replace'] },
  { key: `${KAPP}update-strategy`, values: ['always-replace'], warning: 'It is replaced only for an immutable change' },
  { key: `${KAPP}update-strategy`, values: ['skip'] },
  { key: `${KAPP}create-strategy`, warning: 'An object that exists already is updated only with --adopt' },
  { key: `${KAPP}renew-duration`, warning: 'The object is applied again only when it changes' },
  { key: `${KAPP}owned-for-deletion`, warning: 'Coppice deletes only what it has applied' },
  { key: `${KAPP}deploy-logs*`, warning: 'A log is shown only when a Job fails' },
  { key: `${KAPP}*`, warning: 'It has no effect' },

  ...under(FLUX, 'prune force checksum name namespace'),
  { key: `${FLUX}reconcile`, values: ['enabled'] },
  { key: `${FLUX}reconcile`, values: ['disabled'] },
  { key: `${FLUX}ssa`, values: ['Override', 'Merge'] },
  { key: `${FLUX}ssa`, values: ['Ignore'] },
  { key: `${FLUX}ssa`, values: ['IfNotPresent'] },
  { key: `${FLUX}substitute`, values: ['disabled'] },
  { key: `${FLUX}*`, warning: 'It has no effect' },
  { key: 'helm.toolkit.fluxcd.io/driftDetection', values: ['disabled'] },
  { key: 'fluxcd.io/ignore' },

  ...under(ARGO, 'hook sync-wave tracking-id installation-id ignore-resource-updates ignore-default-links'),
  // These are for the Argo CD that runs in the cluster, which still reads them.
  ...under(ARGO, 'refresh application-set-refresh hydrate manifest-generate-paths managed-by* skip-reconcile'),
  { key: `${ARGO}hook-delete-policy`, values: ['BeforeHookCreation', 'HookSucceeded', 'HookFailed'] },
  { key: SYNC_OPTIONS, values: ['Prune=false', 'Delete=false', 'Force=true', 'Force=false', 'Replace=false'] },
  { key: SYNC_OPTIONS, values: ['ServerSideApply=true', 'PruneLast=true', 'SkipDryRunOnMissingResource=true'] },
  { key: SYNC_OPTIONS, values: ['Prune=confirm', 'Delete=confirm'] },
  {
    key: SYNC_OPTIONS,
    values: ['Replace=true'],
    warning: 'The object is applied on the server side. With Force=true, it is replaced for an immutable change',
  },
  { key: SYNC_OPTIONS, values: ['CreateNamespace=true'], warning: 'Use createNamespace or --create-namespace' },
  { key: `${ARGO}compare-options`, warning: 'The object is compared and pruned like any other' },
  { key: `${ARGO}ignore-healthcheck`, warning: 'The run waits until the object is ready' },
  { key: `${ARGO}*`, warning: 'It has no effect' },

  ...under(HELM, 'hook hook-weight resource-policy chart'),
  { key: `${HELM}hook-delete-policy`, values: ['before-hook-creation', 'hook-succeeded', 'hook-failed'] },
  { key: `${HELM}hook-output-log-policy`, values: ['hook-failed'] },
  { key: `${HELM}hook-output-log-policy`, warning: 'A log is shown only when a hook fails' },
  { key: `${HELM}*`, warning: 'It has no effect' },
];

const TOOLS = /^(kapp\.k14s\.io|((kustomize|helm)\.toolkit\.)?fluxcd\.io|argocd\.argoproj\.io|helm\.sh)\//;
const LISTS = /\/(sync-options|compare-options|hook|hook-[a-z-]*policy)$/;
const MOST_NAMED = 3;
const LONGEST_VALUE = 60;

function ruleFor(key: string, value: string, isInRelease: boolean): AnnotationRule | undefined {
  return ANNOTATION_RULES.find(
    (rule) =>
      (isInRelease || !rule.inRelease) &&
      (rule.key.endsWith('*') ? key.startsWith(rule.key.slice(0, -1)) : key === rule.key) &&
      (rule.values?.some((each) => each.toLowerCase() === value.toLowerCase()) ?? true),
  );
}

/** Returns one warning for each annotation and value that is not followed, with the first objects that have it. */
export function annotationWarnings<T extends { object: KubeObject }>(
  objects: T[],
  nameOf: (each: T) => string,
  isInRelease = false,
): string[] {
  const carriers = new MultiMap<string>();
  for (const each of objects) {
    const { object } = each;
    // Flux also takes its markers as labels.
    const labels = Object.entries(labelsOf(object)).filter(([key]) => key.includes('toolkit.fluxcd.io/'));
    for (const [key, text] of [...Object.entries(annotationsOf(object)), ...labels]) {
      if (!TOOLS.test(key)) continue;
      const entries = LISTS.test(key)
        ? String(text ?? '')
            .split(',')
            .filter(Boolean)
        : [String(text ?? '')];
      for (const value of entries.map((entry) => entry.trim())) {
        const warning = ruleFor(key, value, isInRelease)?.warning;
        if (warning) carriers.add(`${key}: ${JSON.stringify(value.slice(0, LONGEST_VALUE))}. ${warning}`, nameOf(each));
      }
    }
  }
  return [...carriers].map(([text, names]) => `${listNames(names, MOST_NAMED)}: Coppice does not follow ${text}.`);
}
