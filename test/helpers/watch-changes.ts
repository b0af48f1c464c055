import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** Resolves to a function that gives the watch events of a list's `path` since it was last called. */
export async function watchChanges(cluster, path) {
  const options = {
    ca: readFileSync(join(cluster.folder, 'apiserver.crt')),
    headers: { authorization: `Bearer ${cluster.tokens.admin}` },
  };
  let since = (await cluster.request('GET', path)).body.metadata.resourceVersion;
  return async () => {
    // The server ends this watch after a second, once it has sent all that it had.
    const address = `${cluster.server}${path}?watch=1&timeoutSeconds=1&resourceVersion=${since}`;
    const [response] = await once(get(address, options), 'response');
    const events = [];
    for await (const line of createInterface(response)) events.push(JSON.parse(line));
    since = events.at(-1)?.object.metadata.resourceVersion ?? since;
    return events;
  };
}
