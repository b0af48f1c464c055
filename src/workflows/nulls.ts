import { isJsonObject } from '../model/core/index.js';

/** Many languages write an unset field as null. Anything but an object is returned as it is. */
export const withoutNulls = (value: unknown): unknown =>
  isJsonObject(value) ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null)) : value;

/** Nulls further in, such as a parameter's, are values. */
export const withoutNullOptions = (input: unknown): unknown =>
  isJsonObject(input) ? withoutNulls({ ...input, options: withoutNulls(input.options) }) : input;
