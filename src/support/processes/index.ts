export { killWithThisProcess } from './guard.js';
export { hasEndedHere, lifeSign, removeLeftScratch } from './life-sign.js';
export { readProcessFile, signalGroup } from './process-tree.js';
export { type Attempt, runProgram, withErrorOutput } from './run-program.js';
export { withScratchFolder } from './scratch-folder.js';
