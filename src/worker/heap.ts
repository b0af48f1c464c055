import { setFlagsFromString } from 'node:v8';

/**
 * Keeps V8 from letting the heap grow to four times its live size after a large plan. It affects the whole process. Call
 * it after the worker is created, because a changed flag makes Node.js compile its own modules again.
 */
export const collectGarbageSooner = (): void => setFlagsFromString('--heap-growing-percent=30');

export const collectGarbageAsUsual = (): void => setFlagsFromString('--heap-growing-percent=0');
