import { type InputObject, objectName } from '../../../kube/index.js';
import type { Problem } from '../../../model/core/index.js';

const MUTATION = 'config.kubernetes.io/apply-time-mutation';

/** cli-utils copies a value into such an object as it applies it. Without that, a placeholder would take the value's place. */
export const mutationProblems = (objects: InputObject[]): Problem[] =>
  objects
    .filter(({ object }) => object.metadata.annotations?.[MUTATION] !== undefined)
    .map(({ ref, item, at }) => ({
      message: `${objectName(ref, item)}: Coppice copies no value for ${MUTATION}; use an export and an import in its place`,
      at: at && [at],
    }));
