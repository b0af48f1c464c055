import { isJsonObject, type Json } from '../../model/core/index.js';
import type { KubeObject } from './object.js';

/** The fields that name another object or a kind, or that the rules of kube/order read for another reason. */
const NAMING =
  /^(name|namespace|kind|apiVersion|apiGroups?|group|plural|scope|resources|verbs|operations|failurePolicy|serviceAccount|.*[a-z]Name)$/;
const LABELS = /^(labels|matchLabels)$|[sS]elector$/;
const CONTENT = /^(data|stringData|binaryData|status|schema|annotations)$/;
/** The annotations that keep an object or set its order. */
const MARKER =
  /^(helm\.sh|argocd\.argoproj\.io|kustomize\.toolkit\.fluxcd\.io|cli-utils\.sigs\.k8s\.io|config\.kubernetes\.io|client\.lifecycle\.config\.k8s\.io|landscaper\.gardener\.cloud)\/|^kapp\.k14s\.io\/(change-|delete-)|^kubernetes\.io\/service-account\.name$/;

/**
 * Returns what is stored of a member or a hook: its identity, its markers, and the names by which it refers to others.
 * The rest is left out, because a chart can put a secret value into any field.
 */
export function skeletonOf({ metadata, ...object }: KubeObject): KubeObject {
  const { name, namespace, labels } = metadata;
  const annotations = Object.fromEntries(
    Object.entries(metadata.annotations ?? {}).filter(([key]) => MARKER.test(key)),
  );
  const identity = { name, ...(namespace && { namespace }), ...(labels && { labels }), annotations };
  return { ...(namesIn(object, false) as KubeObject), metadata: identity };
}

function namesIn(value: Json, isName: boolean): Json | undefined {
  if (Array.isArray(value))
    return value.flatMap((entry) => [namesIn(entry, isName)].filter((kept) => kept !== undefined));
  if (!isJsonObject(value)) return isName || typeof value === 'boolean' ? value : undefined;
  const fields = Object.entries(value).flatMap(([field, entry]) => {
    const kept = CONTENT.test(field) ? undefined : LABELS.test(field) ? entry : namesIn(entry, NAMING.test(field));
    return kept === undefined ? [] : [[field, kept]];
  });
  return Object.fromEntries(fields);
}
