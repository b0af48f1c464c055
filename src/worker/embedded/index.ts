export type { StackUse } from '../../support/stack/index.js';
export { attachToStack } from './attach.js';
export { runStack } from './foreground.js';
