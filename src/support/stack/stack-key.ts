import { homeFolder, taskQueueName } from '../index.js';
import { visit } from './socket.js';

/** Returns the encryption key of this home's running stack if `address` leads to that stack, and otherwise undefined. */
export async function keyOfStackAt(address: string, namespace: string): Promise<string | undefined> {
  const port = /^(?:localhost|127\.0\.0\.1)(:\d+)$/.exec(address)?.[1];
  if (!port) return undefined;
  const found = await visit(homeFolder(), {});
  if (!found) return undefined;
  found.leave();
  const { stack, settings } = found;
  const isIt = stack.address.endsWith(port) && stack.namespace === namespace && settings.taskQueue === taskQueueName();
  return isIt ? stack.encryptionKey : undefined;
}
