export { reconcile } from './reconcile.js';
export { coppiceRequest } from './request.js';
