import { isJsonObject } from '../model/core/index.js';

/** Drops an object's null fields, since many languages write an unset field as null. Returns other values unchanged. */
export const dropNulls = (value: unknown): unknown =>
  isJsonObject(value) ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null)) : value;

/** Drops null fields from the input and its `options`. Deeper nulls, such as a parameter's value, are kept. */
export const withoutNullOptions = (input: unknown): unknown =>
  isJsonObject(input) ? dropNulls({ ...input, options: dropNulls(input.options) }) : input;
