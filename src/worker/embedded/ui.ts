import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 5000;

/**
 * Waits for Temporal's UI, which shows errors for the server's first second. It gives up in silence, since runs do not
 * need the UI.
 */
export async function untilUiAnswers(uiUrl: string): Promise<void> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  while (!signal.aborted) {
    const answer = await fetch(`${uiUrl}/api/v1/namespaces/default`, { signal }).catch(() => undefined);
    if (answer?.ok) return;
    await sleep(50);
  }
}
