import type { KubeObject, Target } from '../../../kube/index.js';

export const HOOKS_TYPE = 'kubernetes-hooks';

/** When a set runs: before an item's objects are applied, in one of their sync waves, after them, or around removal. */
export type Moment = 'pre-apply' | 'sync' | 'post-apply' | 'pre-delete' | 'post-delete';

export const isDeleteMoment = (moment: Moment): moment is 'pre-delete' | 'post-delete' => moment.endsWith('-delete');

/** The hooks of one item that run at one moment. In the graph and the inventory they are one thing. */
export type HookSetSpec = Target & {
  moment: Moment;
  /** Their namespaces are resolved. */
  hooks: KubeObject[];
  /** The item's objects existed before these hooks did, so its first run with hooks is an upgrade and not an install. */
  existed: boolean;
  /** For apply hooks: changes whenever the item does, which makes them run again. */
  trigger?: string[];

  /** For delete hooks: they are skipped if `any` or `all` of these objects stay, as when the item was only renamed. */
  skipIfStaying?: { which: 'any' | 'all'; keys: string[] };
};
