/** The label of the Secrets and the Lease in which Coppice keeps its store. */
export const STATE_LABEL = 'coppice.dev/state';
