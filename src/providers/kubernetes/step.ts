import type { ObjectSpec } from '../../kube/index.js';
import type { Applied, CompositeStep, Observation, Subject } from '../contract/index.js';

export type ObjectStep = CompositeStep<ObjectSpec>;

// Jobs and policies are wrappers around these two functions. index.ts puts them together.
export type Apply = (step: ObjectStep) => Promise<Applied>;
export type Observe = (subjects: Subject<ObjectSpec>[]) => Promise<Observation[]>;
