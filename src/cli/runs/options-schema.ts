// A file of its own, so that the schema, and zod with it, can be loaded lazily without the rest of its index.
import { optionsSchema } from '../../model/input/index.js';

export { optionsSchema };
