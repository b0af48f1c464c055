export { attachToStack } from './attach.js';
export type { Use } from './channel.js';
export { runStack } from './stack.js';
export { keyOfStackAt } from './stack-key.js';
