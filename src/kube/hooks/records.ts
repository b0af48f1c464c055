import { valueAt } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import { placed } from '../objects/declared.js';
import { asHookMember, hookRef, type ObjectMember } from '../objects/member.js';
import { type KubeObject, type LiveObject, type ObjectRef, objectKey, type Target } from '../objects/object.js';
import { wasHook } from './objects.js';

/** The part of a step through which hooks reach the inventory. */
export interface HookStep {
  key: string;
  installation: string;
  adoptRequested: boolean;
  claims(keys: string[]): Promise<Claim[]>;
  unit: {
    isOrdinary(key: string): Promise<boolean>;
    saveHook(hookKey: string, object: ObjectMember): Promise<void>;
    dropHook(key: string): Promise<void>;
  };
}

/** Keeps a record of each hook object for as long as that exists. */
export class HookRecords {
  constructor(
    private readonly step: HookStep,
    readonly target: Target,
    /** The path that the names of the objects begin with. */
    private readonly item: string,
  ) {}

  readonly claims = (keys: string[]): Promise<Claim[]> => this.step.claims(keys);

  /** Whether a hook may take the place of this object: it was a hook too, or is the installation's, or `--adopt` was given. */
  async mayUse(ref: Omit<ObjectRef, 'cluster'>, live: LiveObject): Promise<boolean> {
    return wasHook(live) || this.step.adoptRequested || (await this.owns(ref, live));
  }

  async owns(ref: Omit<ObjectRef, 'cluster'>, live: LiveObject): Promise<boolean> {
    const claims = await this.step.claims([this.#keyOf(ref)]);
    return claims.some(
      ({ installation, uid, handle }) =>
        installation === this.step.installation && uid === live.metadata.uid && !valueAt(handle, ['borrowed']),
    );
  }

  /** Whether the object is declared as an ordinary one too, so that no delete policy may take it. */
  isOrdinary(ref: Omit<ObjectRef, 'cluster'>): Promise<boolean> {
    return this.step.unit.isOrdinary(this.#keyOf(ref));
  }

  /** Without a uid, it records the intent to create the object. */
  save(hook: KubeObject, place: Omit<ObjectRef, 'cluster'>, uid?: string): Promise<void> {
    const { cluster, context } = this.target;
    const ref = { ...place, cluster };
    const object = placed(hook, ref.namespace);
    const member = asHookMember({ key: objectKey(ref), ref, object, context, item: this.item }, this.step.key);
    return this.step.unit.saveHook(objectKey(hookRef(ref, hook)), { ...member, uid });
  }

  drop(ref: Omit<ObjectRef, 'cluster'>): Promise<void> {
    return this.step.unit.dropHook(this.#keyOf(ref));
  }

  #keyOf(ref: Omit<ObjectRef, 'cluster'>): string {
    return objectKey({ ...ref, cluster: this.target.cluster });
  }
}
