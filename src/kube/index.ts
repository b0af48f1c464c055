export { closeConnections, confirmCluster, connect, connectTo } from './api/connect.js';
export { Connection, type DeleteOptions } from './api/connection.js';
export type { Resource } from './api/discovery.js';
export {
  ApiError,
  asPermanentIfInvalid,
  briefMessage,
  hasCode,
  ignoring,
  isAbsence,
  isNamespaceTerminating,
} from './api/errors.js';
export { KubeconfigError } from './api/kubeconfig.js';
export { abortable } from './api/shared-call.js';
export { type Change, type Watch, watchObjects } from './api/watch.js';
export { checkCascade, isContainer } from './cascade.js';
export { clustersOf, type ItemTarget, targetFor } from './clusters.js';
export { lossOf } from './data-loss.js';
export { type Declared, thingOf } from './declared.js';
export { definedBy } from './definition.js';
export { DEPENDS_ON, parseDependency } from './depends-on.js';
export { diffObjects } from './diff.js';
export { isAutoscaled } from './fields/autoscalers.js';
export {
  autoscaledKeys,
  controlledFields,
  type IgnoreFields,
  ignoredFields,
  ignoreFieldsSchema,
  REPLICAS,
} from './fields/controlled.js';
export { leftoverFields } from './fields/leftovers.js';
export { withoutDuplicates, withoutNulls } from './fields/lenient.js';
export { changeOwners, hasFormerTool, type OwnerChanges } from './fields/owners.js';
export { withLiveFields, withoutFields } from './fields/pointers.js';
export { currentVersion, follow, type Seen, startFollowing, stillTerminating, wakeOnChange } from './follow.js';
export { annotationWarnings } from './foreign-annotations.js';
export { untilGone } from './gone.js';
export { type Hook, type HookPhase, hookOf, hooksFor } from './hooks/annotations.js';
export { chooseName, deleteHook } from './hooks/objects.js';
export { HookError, type HookProgress, type HookRun, runHooks } from './hooks/run.js';
export { immutableFields, immutableRefusal, mayReplace } from './immutable.js';
export { describeFailure, logTail } from './jobs/log.js';
export { checkJob, JOBS, type JobOutcome, type JobState, outcomeOf, runsToCompletion } from './jobs/outcome.js';
export { hasTtl, isSuspended, UNKNOWN_OUTCOME, workOf } from './jobs/spec.js';
export { type JobWatcher, watchJobs } from './jobs/watcher.js';
export { hasKeepPolicy, isRecreated, whyKept, whyUndeletable } from './keep.js';
export { type KindInfo, kindKey, learnKinds } from './kinds.js';
export { mayBeInUse, type UserSearch, whyInUse } from './live-users.js';
export { findKind, type Located, locate } from './locate.js';
export {
  apiVersionOf,
  CRD,
  type GroupKind,
  GUEST_MANAGER,
  HOOK_MANAGER,
  isKind,
  type KubeObject,
  kindName,
  type LiveObject,
  type ManagedFields,
  type Metadata,
  NAMESPACE,
  type ObjectFacts,
  type ObjectRef,
  type ObjectSpec,
  type OwnerReference,
  objectKey,
  objectName,
  ownFields,
  parseApiVersion,
  parseObjectKey,
  refOf,
  releaseKey,
  type Target,
} from './object.js';
export { annotationProblem } from './order/annotation-problem.js';
export { explicitReferencesOf } from './order/annotation-references.js';
export { annotationsOf, labelsOf, objectsAt, textAt } from './order/fields.js';
export { orderObjects } from './order/index.js';
export { inferOrder } from './order/infer.js';
export { isApiService, isCustomResource, isWebhookConfiguration, podTemplateOf } from './order/kinds.js';
export { parseAs } from './order/parse-as.js';
export { lastDeclared, recordedObjects } from './order/recorded.js';
export { referencesOf } from './order/references.js';
export { PODS } from './pods.js';
export { isWorkload, propagationFor } from './propagation.js';
export { whyNotReady } from './readiness.js';
export { causeOfRefusal, whyNotServed } from './refusals.js';
export { checkReplacementCascade, deleteReplaced, validateReplacement } from './replace.js';
export { entriesOf, isSecret, SECRETS, secretsOf, withoutStringData } from './secrets.js';
export { RESOURCE_POLICY, SHIELD_MANAGER, withoutShield } from './shield.js';
export { STATE_LABEL, STATE_NAME } from './state.js';
export { removeFinalizer, whyNamespaceCloses, whyStillThere } from './terminating.js';
export { whyPodIsNotReady } from './unready-pod.js';
export { dryRun, hasPlaceholders } from './write/dry-run.js';
export { type ObjectApply, type ObjectPreflight, preflightObjects } from './write/preflight.js';
export { asSent, type Endpoint, isBare, ONLY_IF_ABSENT, send } from './write/send.js';
export { type Intent, updateObject } from './write/update.js';
