import { listNames } from '../../model/core/index.js';
import type { Phase } from '../../model/plan/index.js';
import { remediesFor, type Stuck } from '../../model/run/index.js';
import { commandLine, shellWord } from '../../support/index.js';
import { hanging, indent, type Line, type Style, styled } from './text.js';

/** Something that a person can do next. */
export type NextStep = [purpose: string, command: string];

export const renderNextSteps = (steps: NextStep[]): Line[] =>
  steps.flatMap(([purpose, command]) => [styled('dim', `${purpose}:`), `  ${command}`]);

export function stepsForItem(installation: string, entry: Stuck, phase?: Phase): NextStep[] {
  return remediesFor(entry, phase).map(({ purpose, signal, flags }) => [
    purpose,
    commandLine(signal, [installation, entry.item], flags.map(shellWord)),
  ]);
}

/** The safest first. Only `forget` leaves something that nobody tracks. */
export const stepsForHeld = (installation: string, item: string): NextStep[] => [
  ['To see what needs a held item, or is in it', commandLine('why', [installation, item])],
  ['To try again, once you have moved or deleted what holds it', commandLine('resume', [installation])],
  ['To stop tracking a held item, and leave it', commandLine('forget', [installation, item])],
];

/** Renders a stuck or waiting item. */
export const troubledItem = ({ item, reason, blocks }: Stuck, style: Style): Line[] => [
  ...hanging(`${item}: `, reason, style),
  ...indent(blocks.length > 0 ? [`blocks ${listNames(blocks)}`] : []),
];
