export { attachToStack } from './attach.js';
export { runStack } from './foreground.js';
export type { Use } from './socket.js';
export { keyOfStackAt } from './stack-key.js';
