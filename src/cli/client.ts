// A file of its own, so that the client can be loaded lazily without the rest of its index.
import { connect } from '../client/index.js';

export { connect };
