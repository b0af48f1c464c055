import { cached } from '../../model/core/index.js';
import type { PlannedApply, PreflightContext } from '../../model/input/index.js';
import { isWorkload } from '../delete/propagation.js';
import { kindKey } from '../live/scopes.js';
import { definedBy } from '../objects/definition.js';
import { isCrd, isCustomResource } from '../objects/kinds.js';
import {
  type GroupKind,
  NAMESPACE,
  namespaceKey,
  type ObjectRef,
  type ObjectSpec,
  objectKey,
  parseObjectKey,
  refOf,
} from '../objects/object.js';
import { objectsAt } from '../objects/paths.js';
import type { RefusalCause } from './refusals.js';

/** Whether applying this thing can start something that creates kinds, Namespaces or rights of its own accord. */
function isActive(key: string): boolean {
  const ref = parseObjectKey(key);
  return !ref || isWorkload(ref) || isCustomResource(ref) || ref.kind === 'Pod';
}

const inGroup = (group: string) => (key: string) => parseObjectKey(key)?.group === group;

/** What the earlier steps of a run may change about the server's answer to a later one. It makes no request. */
export class EarlierSteps {
  readonly #context: PreflightContext;
  /** By `kindKey`, the versions that the CRDs of this run serve. */
  readonly #defined = new Map<string, string[]>();
  /** By `kindKey`, how many existing objects the run updates. */
  readonly #updates = new Map<string, number>();
  readonly #existing = new Set<string>();
  readonly #followers = new Map<string, ReadonlySet<string>>();
  /** Orphans are deleted before the applies. */
  deletesFirst: boolean;

  constructor(applies: PlannedApply<ObjectSpec>[], context: PreflightContext) {
    this.#context = context;
    this.deletesFirst = context.deletesFirst;
    for (const { key, spec, isNew } of applies) {
      const ref = refOf(spec);
      const kind = kindKey(ref.cluster, ref);
      if (!isNew) {
        this.#existing.add(key);
        this.#updates.set(kind, (this.#updates.get(kind) ?? 0) + 1);
      }
      if (!isCrd(ref)) continue;
      const versions = objectsAt(spec.object, 'spec.versions').flatMap(({ name, served }) => (served ? `${name}` : []));
      this.#defined.set(kindKey(ref.cluster, definedBy(spec.object)), versions);
    }
  }

  /** The versions in which a CRD of this run serves the object's kind. Returns undefined if the run applies no such CRD. */
  definedVersions(ref: ObjectRef): string[] | undefined {
    return this.#defined.get(kindKey(ref.cluster, ref));
  }

  createsNamespaceOf({ cluster, namespace }: ObjectRef): boolean {
    const key = namespaceKey(cluster, namespace);
    return this.#context.changing.has(key) && !this.#existing.has(key);
  }

  /** Whether a chart's crds/ folder has the object's kind. */
  installsKindOf(ref: ObjectRef): boolean {
    return this.#context.changing.has(kindKey(ref.cluster, ref));
  }

  registersApiOf(ref: ObjectRef & { version: string }): boolean {
    const kind: GroupKind = { group: 'apiregistration.k8s.io', kind: 'APIService' };
    const name = `${ref.version}.${ref.group}`;
    return this.#context.changing.has(objectKey({ ...kind, cluster: ref.cluster, namespace: '', name }));
  }

  /** Whether an earlier step may install the object's kind. Even a ConfigMap can make an operator do that. */
  mayGainKind(key: string): boolean {
    return this.#follows(key, 'kind', (earlier) => parseObjectKey(earlier)?.kind !== NAMESPACE.kind);
  }

  /** Whether a release, a command, a workload or a custom resource is applied before this object. */
  followsActive(key: string): boolean {
    return this.#follows(key, 'active', isActive);
  }

  /** Whether a refusal of the dry run will stand when the object's turn comes. */
  isCertain(cause: RefusalCause, { key, spec, isNew }: PlannedApply<ObjectSpec>): boolean {
    const ref = refOf(spec);
    const followsAny = (): boolean => this.#follows(key, 'any', () => true);
    // Another object of its kind may give up a port or a host name.
    const mayBeFreed = this.deletesFirst || (this.#updates.get(kindKey(ref.cluster, ref)) ?? 0) > (isNew ? 0 : 1);
    switch (cause) {
      case 'invalid':
        return !isCustomResource(ref) || !this.followsActive(key);
      case 'missing-namespace':
        return !this.followsActive(key);
      case 'rights':
        return !(
          this.followsActive(key) ||
          this.createsNamespaceOf(ref) ||
          this.#follows(key, 'rbac', inGroup('rbac.authorization.k8s.io'))
        );
      case 'address':
        return !mayBeFreed && !this.followsActive(key);
      case 'policy':
        return !followsAny() && !this.#changesAdmission();
      case 'webhook':
        return !followsAny() && !this.#changesAdmission() && !mayBeFreed;
      case 'admission':
        return !followsAny();
      default:
        return false;
    }
  }

  #admissionChanges?: boolean;

  #changesAdmission(): boolean {
    this.#admissionChanges ??= [...this.#context.changing].some(inGroup('admissionregistration.k8s.io'));
    return this.#admissionChanges;
  }

  #follows(key: string, name: string, isCause: (key: string) => boolean): boolean {
    return cached(this.#followers, name, () => this.#context.following(isCause)).has(key);
  }
}
