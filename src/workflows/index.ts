export { coppiceActivity } from './activity-call.js';
export { reconcile } from './reconcile.js';
export { coppiceRequest } from './request.js';
