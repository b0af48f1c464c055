// The socket of the embedded stack, through which commands and programs find it.
export { Messages, sendMessage } from './messages.js';
export { answerCalls } from './relay.js';
export { checkSettings, currentSettings, environmentHash } from './settings.js';
export {
  type CommandMessage,
  dial,
  type Hello,
  listen,
  type StackAddress,
  type StackMessage,
  type StackUse,
  socketFile,
  type Visit,
  visit,
  type Welcome,
} from './socket.js';
export { asStackError, StackError } from './stack-error.js';
export { keyOfStackAt } from './stack-key.js';
