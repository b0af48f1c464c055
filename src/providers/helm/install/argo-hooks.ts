// Helm takes an object with only Argo CD's hook annotation for an ordinary one, and would run a clean-up Job at install.
import { hookOf, type KubeObject } from '../../../kube/index.js';
import type { RecordedHook } from '../release/history.js';
import type { Member } from '../release/manifest.js';

/** Whether the object is a hook of Argo CD that must not be created by an install or upgrade. */
export function isDeferredHook(object: KubeObject): boolean {
  const phases = hookOf(object)?.phases ?? [];
  return phases.length > 0 && phases.every((phase) => phase.endsWith('-delete') || phase === 'sync-fail');
}

export const withoutDeferredHooks = (members: Map<string, Member>): Map<string, Member> =>
  new Map([...members].filter(([, { object }]) => !isDeferredHook(object)));

const POLICY_NAMES = { 'before-creation': 'before-hook-creation', succeeded: 'hook-succeeded', failed: 'hook-failed' };

/** Converts Argo CD's delete hooks to entries of Helm's record, from which an uninstall runs them. */
export function asHelmHooks(objects: KubeObject[]): RecordedHook[] {
  return objects.flatMap((object) => {
    const { phases = [], weight = 0, policies = [] } = hookOf(object) ?? {};
    const events = phases.filter((phase) => phase.endsWith('-delete'));
    const delete_policies = policies.map((policy) => POLICY_NAMES[policy]);
    const annotations = {
      ...object.metadata.annotations,
      'helm.sh/hook': events.join(),
      'helm.sh/hook-weight': String(weight),
      'helm.sh/hook-delete-policy': delete_policies.join(),
    };
    const manifest = JSON.stringify({ ...object, metadata: { ...object.metadata, annotations } });
    const { kind, metadata } = object;
    return events.length > 0 ? [{ name: metadata.name, kind, manifest, events, weight, delete_policies }] : [];
  });
}
