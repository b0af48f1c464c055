import { poll } from '../../support/index.js';

const PATIENCE_MS = 5000;

/**
 * Waits for Temporal's UI, which shows errors for the server's first second. It gives up in silence, since runs do not
 * need the UI.
 */
export async function untilUiAnswers(uiUrl: string): Promise<void> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const ask = (): Promise<Response> => fetch(`${uiUrl}/api/v1/namespaces/default`, { signal });
  await poll(async () => (await ask().catch(() => undefined))?.ok, { everyMs: 50, patienceMs: PATIENCE_MS });
}
