export { exportKustomizeInventory } from './kustomize/inventory.js';
export { readCorrection, readDocuments, readInstallation, readParameters, type Source } from './read.js';
