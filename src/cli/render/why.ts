import type { WhyView } from '../../model/run/index.js';
import { explained } from './lists.js';
import { type Line, paragraphs, section } from './text.js';

export function renderWhy(thing: string, { needs, neededBy, takes }: WhyView): Line[] {
  const part = (heading: string, list: WhyView['needs']): Line[] =>
    section(heading, list.length > 0 ? explained(list, list.length) : ['nothing']);
  return paragraphs(
    part(`${thing} needs`, needs),
    part('It is needed by', neededBy),
    part('Its deletion takes along', takes),
  );
}
