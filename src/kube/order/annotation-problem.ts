import type { Problem } from '../../model/core/index.js';
import type { InputObject } from '../objects/declared.js';
import { objectName } from '../objects/object.js';

/** Builds an input error about an annotation. `fault` completes the sentence, as in "is empty. Write a name". */
export const annotationProblem = ({ ref, item, at }: InputObject, annotation: string, fault: string): Problem => ({
  message: `${objectName(ref, item)}: the annotation ${annotation} ${fault}`,
  at: at && [[...at, 'metadata', 'annotations', annotation]],
});
