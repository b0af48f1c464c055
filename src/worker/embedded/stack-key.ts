import { homeFolder, taskQueueName } from '../../support/index.js';
import { visit } from './channel.js';

/** The key of this home's running stack, where a command reaches just that stack's worker by its address. */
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
