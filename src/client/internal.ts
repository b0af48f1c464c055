// What the command line needs of this folder beyond index.ts, which is the published API.
export { clientOver } from './connect.js';
