import { setFlagsFromString } from 'node:v8';

/**
 * For a process that is nothing but a worker. V8 would let the heap grow to four times what a large plan needed before
 * it collects again. Call it once the worker is made, since a changed flag makes Node.js compile its own modules anew.
 */
export const collectGarbageSooner = (): void => setFlagsFromString('--heap-growing-percent=80');
