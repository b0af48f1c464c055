import type { ObjectSpec } from '../../kube/index.js';
import type { Applied, Observation, Step, Subject } from '../contract/index.js';

export type ObjectStep = Step<ObjectSpec>;

// Jobs and policies are wrappers around these two functions. index.ts puts them together.
export type Apply = (step: ObjectStep) => Promise<Applied>;
export type Observe = (subjects: Subject<ObjectSpec>[]) => Promise<Observation[]>;
