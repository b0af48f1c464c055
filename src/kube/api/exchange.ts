import type { Dispatcher } from 'undici';

export interface HttpAnswer {
  code: number;
  retryAfter?: unknown;
  text: string;
}

/**
 * Sends one request and reads the whole response. It avoids `pool.request`, whose stream for each response costs more
 * CPU than the request itself.
 */
export function exchange(
  pool: Dispatcher,
  options: Dispatcher.DispatchOptions,
  signal?: AbortSignal,
): Promise<HttpAnswer> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const answer: HttpAnswer = { code: 0, retryAfter: undefined, text: '' };
    const chunks: Buffer[] = [];
    let sending: Dispatcher.DispatchController | undefined;
    const abort = (): void => (sending ? sending.abort(signal?.reason) : reject(signal?.reason));
    signal?.addEventListener('abort', abort);
    pool.dispatch(options, {
      onRequestStart(controller) {
        sending = controller;
        if (signal?.aborted) abort();
      },
      onResponseStart(_, code, headers) {
        answer.code = code;
        answer.retryAfter = headers['retry-after'];
      },
      onResponseData: (_, chunk) => void chunks.push(chunk),
      onResponseEnd() {
        signal?.removeEventListener('abort', abort);
        answer.text = Buffer.concat(chunks).toString();
        resolve(answer);
      },
      onResponseError(_, error) {
        signal?.removeEventListener('abort', abort);
        reject(error);
      },
    });
  });
}
