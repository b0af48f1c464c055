import pLimit from 'p-limit';
import { connectTo, ignoring, isSecret, type ObjectSpec, refOf, SECRETS, secretsOf } from '../../../kube/index.js';
import type { Subject } from '../../contract/index.js';

const AT_ONCE = 16;

/** The values that the Secrets among these objects have in the cluster. One that the account may not read has none. */
export async function liveSecrets(subjects: Subject<ObjectSpec>[]): Promise<string[]> {
  const specs = subjects.map(({ spec }) => spec).filter(({ object }) => isSecret(object) && object.metadata.name);
  const values = await pLimit(AT_ONCE).map(specs, async (spec) => {
    const live = await (await connectTo(spec)).get(SECRETS, refOf(spec)).catch(ignoring(403));
    return live ? secretsOf(live) : [];
  });
  return values.flat();
}
