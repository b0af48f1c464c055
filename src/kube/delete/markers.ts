// The annotations and labels by which other tools are told not to delete or overwrite an object.
import type { Metadata } from '../objects/object.js';

/**
 * - `keep`: never deleted.
 * - `confirm`: deleted only once a person has approved.
 * - `create-only`: in a manifest, the object is never updated.
 * - `hands-off`: in a manifest or on the live object, it is neither updated nor deleted.
 * - `no-repair`: it is updated when its manifest changes, and not for drift.
 */
export type Effect = 'keep' | 'confirm' | 'create-only' | 'hands-off' | 'no-repair';

type Matches = (value: string) => boolean;

const exactly =
  (wanted: string): Matches =>
  (value) =>
    value === wanted;
const loosely =
  (wanted: string): Matches =>
  (value) =>
    value.trim().toLowerCase() === wanted;
const listing =
  (...wanted: string[]): Matches =>
  (value) =>
    value.split(',').some((entry) => wanted.includes(entry.trim()));
/** What Go reads as true. */
const isTrue: Matches = (value) => /^(1|t|T|true|True|TRUE)$/.test(value);

/** Each value is matched as its tool matches it. */
const MARKERS: [key: string, effect: Effect, matches: Matches][] = [
  ['helm.sh/resource-policy', 'keep', loosely('keep')],
  ['kapp.k14s.io/delete-strategy', 'keep', exactly('orphan')],
  ['kapp.k14s.io/update-strategy', 'create-only', exactly('skip')],
  ['argocd.argoproj.io/sync-options', 'keep', listing('Prune=false', 'Delete=false')],
  ['argocd.argoproj.io/sync-options', 'confirm', listing('Prune=confirm', 'Delete=confirm')],
  ['cli-utils.sigs.k8s.io/on-remove', 'keep', exactly('keep')],
  ['client.lifecycle.config.k8s.io/deletion', 'keep', exactly('detach')],
  ['client.lifecycle.config.k8s.io/mutation', 'create-only', exactly('ignore')],
  ['kustomize.toolkit.fluxcd.io/prune', 'keep', loosely('disabled')],
  ['kustomize.toolkit.fluxcd.io/reconcile', 'hands-off', loosely('disabled')],
  ['kustomize.toolkit.fluxcd.io/ssa', 'hands-off', loosely('ignore')],
  ['kustomize.toolkit.fluxcd.io/ssa', 'create-only', loosely('ifnotpresent')],
  ['helm.toolkit.fluxcd.io/driftDetection', 'no-repair', loosely('disabled')],
  ['fluxcd.io/ignore', 'hands-off', exactly('true')],
  ['fluxcd.io/ignore', 'keep', exactly('sync_only')],
  ['fluxcd.controlplane.io/prune', 'keep', loosely('disabled')],
  ['werf.io/resource-policy', 'keep', listing('keep', 'skip-delete')],
  ['werf.io/resource-policy', 'create-only', listing('skip-update')],
  ['werf.io/ownership', 'keep', exactly('anyone')],
  ['kluctl.io/skip-delete', 'keep', isTrue],
  ['action.timoni.sh/prune', 'keep', loosely('disabled')],
  ['action.timoni.sh/one-off', 'create-only', loosely('enabled')],
  ['resources.gardener.cloud/keep-object', 'keep', isTrue],
  ['resources.gardener.cloud/ignore', 'create-only', isTrue],
  ['resources.gardener.cloud/mode', 'hands-off', exactly('Ignore')],
  ['landscaper.gardener.cloud/delete-without-uninstall', 'keep', exactly('true')],
];

/** The tools that are built on Flux's library take their markers as labels too. */
const ALSO_A_LABEL = /fluxcd\.|timoni\./;

/** Returns a marker of the object with one of these effects, as `key: value`, or undefined if it has none. */
export function markerOf({ annotations, labels }: Metadata, ...effects: Effect[]): string | undefined {
  if (!annotations && !labels) return undefined;
  for (const [key, effect, matches] of MARKERS) {
    if (!effects.includes(effect)) continue;
    const values = [
      annotations?.[key],
      labels?.[key] !== undefined && ALSO_A_LABEL.test(key) ? labels[key] : undefined,
    ];
    const value = values.find((each) => each !== undefined && matches(String(each)));
    if (value !== undefined) return `${key}: ${value}`;
  }
  return undefined;
}
