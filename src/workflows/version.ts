import { patched } from '@temporalio/workflow';

/**
 * Whether Coppice 0.2 or later writes this part of the history. A part that Coppice 0.1 wrote has more activities and
 * ignores what they report of waits, and must replay so. The first call that returns true adds a marker to the history.
 */
export const isPast01 = (): boolean => patched('past-0.1');
