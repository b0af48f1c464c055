import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

/**
 * The SDK decodes a signal before any handler sees it, and a decoding error fails the workflow task on every retry.
 * This converter hands such a payload on as a string, which the handlers drop like any other wrong shape.
 */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return 'not JSON' as T;
    }
  },
};
