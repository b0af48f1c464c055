export {
  type Applied,
  type Deleted,
  defineProvider,
  type Observation,
  type Provider,
  type Providers,
  type Step,
  type Subject,
  type Use,
} from './provider.js';
