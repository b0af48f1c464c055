import { isJsonObject, type Json, valueAt } from '../../model/core/index.js';
import { ApiError, withoutValue } from '../api/errors.js';
import { outcomeOf } from '../jobs/outcome.js';
import { isBinding } from '../objects/kinds.js';
import { type KubeObject, kindName, type ObjectRef, objectName } from '../objects/object.js';

/** How the API server and common admission webhooks say that a field cannot change. They have no code for it. */
const IMMUTABLE = new RegExp(
  [
    'immutable',
    '(may not|cannot|can not) (be )?(change|update|modif)',
    'updates to .* are forbidden',
    'can not be less than (previous|status)',
    'only dynamically provisioned pvc can be resized',
  ].join('|'),
  'i',
);

const STATEFUL_SET_MUTABLE = [
  'replicas',
  'ordinals',
  'template',
  'updateStrategy',
  'revisionHistoryLimit',
  'persistentVolumeClaimRetentionPolicy',
  'minReadySeconds',
];

/** The fields that `error`, the answer to an update, calls immutable. Returns none for any other error. */
export function immutableFields(error: unknown, object: KubeObject, live: KubeObject): string[] {
  if (!(error instanceof ApiError) || ![400, 403, 422].includes(error.code)) return [];
  const causes = error.status.details?.causes?.filter(({ field }) => field) ?? [];
  const fields = (causes.length > 0 ? causes : [{ field: 'spec', message: error.message }])
    .filter(({ field, message }) => field !== 'metadata.uid' && IMMUTABLE.test(withoutValue(message)))
    .flatMap(({ field }) => (field === 'spec' ? changedInSpec(object, live) : String(field)));
  // Manifests set the first cluster IP under this name.
  return [...new Set(fields.map((field) => field.replace('clusterIPs[0]', 'clusterIP')))];
}

/** For some kinds the server blames the whole spec. */
function changedInSpec(object: KubeObject, live: KubeObject): string[] {
  const mutable = object.kind === 'StatefulSet' ? STATEFUL_SET_MUTABLE : [];
  const changed = Object.entries(isJsonObject(object.spec) ? object.spec : {})
    .filter(([field, value]) => !mutable.includes(field) && !isSubsetOf(value, valueAt(live, ['spec', field])))
    .map(([field]) => `spec.${field}`);
  return changed.length > 0 ? changed : ['spec'];
}

function isSubsetOf(declared: Json, live: Json | undefined): boolean {
  if (typeof declared !== 'object' || declared === null) return declared === null || declared === live;
  if (Array.isArray(declared) && declared.length !== ((live as Json[] | undefined)?.length ?? 0)) return false;
  return Object.entries(declared).every(([key, value]) => isSubsetOf(value, valueAt(live, [key])));
}

/** Whether the manifest has the marker by which Flux, kapp or Argo CD is allowed to delete and re-create it. */
function hasReplaceMarker({ metadata: { annotations = {}, labels = {} } }: KubeObject): boolean {
  const flux = 'kustomize.toolkit.fluxcd.io/force';
  return (
    [annotations[flux], labels[flux]].some((value) => value?.toLowerCase() === 'enabled') ||
    /^(fallback-on|always)-replace$/.test(annotations['kapp.k14s.io/update-strategy'] ?? '') ||
    /(^|,)\s*Force=true\s*(,|$)/.test(annotations['argocd.argoproj.io/sync-options'] ?? '')
  );
}

const isFinishedJob = (ref: ObjectRef, live: KubeObject): boolean =>
  kindName(ref) === 'Job.batch' && outcomeOf(live) !== undefined;

export interface Consent {
  /** `--replace` names the object. */
  named?: boolean;
  /** Its item has `replace: true`, or a rollback is undoing an earlier replacement. */
  general?: boolean;
}

/** Whether an object may be deleted and created again to change an immutable field. */
export function mayReplace(
  ref: ObjectRef,
  object: KubeObject,
  live: KubeObject,
  consent: Consent,
  loss: string | undefined,
): boolean {
  if (consent.named) return true;
  if (loss) return false;
  return consent.general || hasReplaceMarker(object) || isBinding(ref) || isFinishedJob(ref, live);
}

/** The refusal of an immutable change, with the way out. `hasSetting` says whether its item can have `replace: true`. */
export function immutableRefusal(
  ref: ObjectRef,
  fields: string[],
  hasSetting: boolean,
  loss: string | undefined,
): string {
  const flag = `pass --replace ${objectName(ref)}`;
  const wayOut = loss
    ? `To delete it, with ${loss}, and create it again, ${flag}`
    : `To delete it and create it again, ${flag}${hasSetting ? ' or give its item replace: true' : ''}`;
  return `${fields.join(' and ')} cannot be changed in place. ${wayOut}`;
}

/** Whether an argument of `--replace` names the object: as the plan calls it, or as `Kind/[namespace/]name`. */
export function namesObject(text: string, ref: ObjectRef, planName?: string): boolean {
  const forms = [ref, { ...ref, namespace: '' }].flatMap((each) => [objectName(each), objectName(each, '', true)]);
  return text === planName || forms.some((form) => form.toLowerCase() === text.toLowerCase());
}
