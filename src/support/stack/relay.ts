// The stack makes a command's calls to Temporal, since loading Temporal's SDK would take longer than most commands do.
// This allows nothing new: whoever reaches the socket is told Temporal's address and the key.
import type { Socket } from 'node:net';
import { NoRunError, UnavailableError } from '../../model/core/index.js';
import type { TemporalCalls } from '../temporal/index.js';
import { type Messages, sendMessage } from './messages.js';

type Method = keyof TemporalCalls;
type Question = { call: number; method: Method; request: unknown } | { abort: number };
type Answer = { answer: number; value?: unknown; error?: { name: string; message: string } };

const ERRORS: Record<string, new (message: string) => Error> = { NoRunError, UnavailableError };

/** The stack's end. Calls that are under way end with the connection. */
export function answerCalls(socket: Socket, messages: Messages, calls: TemporalCalls): void {
  const underWay = new Map<number, AbortController>();
  socket.on('close', () => {
    for (const call of underWay.values()) call.abort();
  });
  messages.on<Question>(async (message) => {
    if ('abort' in message) return underWay.get(message.abort)?.abort();
    if (!('call' in message)) return;
    const { call: id, method, request } = message;
    const call = new AbortController();
    underWay.set(id, call);
    try {
      if (!Object.hasOwn(calls, method)) throw new Error(`The embedded stack has no call "${method}". Start it again.`);
      sendMessage<Answer>(socket, { answer: id, value: await calls[method](request as never, call.signal) });
    } catch (error) {
      const { name, message } = error as Error;
      sendMessage<Answer>(socket, { answer: id, error: { name, message } });
    } finally {
      underWay.delete(id);
    }
  });
}

/** The command's end. If the connection closes, calls stay unanswered: the command ends with the stack's reason. */
export function relayedCalls(socket: Socket, messages: Messages): TemporalCalls {
  const waiting = new Map<number, (answer: Answer) => void>();
  let lastId = 0;
  messages.on<Answer>((message) => waiting.get(message.answer)?.(message));

  const relayed =
    (method: Method) =>
    <Value>(request: unknown, signal?: AbortSignal): Promise<Value> =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        const id = ++lastId;
        const abort = (): void => {
          waiting.delete(id);
          sendMessage<Question>(socket, { abort: id });
          reject(signal?.reason);
        };
        signal?.addEventListener('abort', abort, { once: true });
        waiting.set(id, ({ value, error }) => {
          waiting.delete(id);
          signal?.removeEventListener('abort', abort);
          if (error) reject(new (ERRORS[error.name] ?? Error)(error.message));
          else resolve(value as Value);
        });
        sendMessage<Question>(socket, { call: id, method, request });
      });

  return {
    start: relayed('start'),
    result: relayed('result'),
    query: relayed('query'),
    signal: relayed('signal'),
    cancel: relayed('cancel'),
    terminate: relayed('terminate'),
    delete: relayed('delete'),
    describe: relayed('describe'),
    input: relayed('input'),
    runsOf: relayed('runsOf'),
  };
}
