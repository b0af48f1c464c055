import type { Activities, FinishRequest } from '../../model/run/index.js';
import { outputs } from '../requests/looks.js';
import { Refused } from '../requests/refused.js';
import type { Runtime } from '../runtime.js';
import { finish } from './finish.js';

// The report has to fit the same Temporal payload.
const MOST_BYTES = 500_000;

/** Like `finish`, with the installation's outputs in the result of a run that asks for them. The store's report has none. */
export async function finishWithOutputs(runtime: Runtime, request: FinishRequest): ReturnType<Activities['finish']> {
  const answer = await finish(runtime, request);
  if (answer === 'follow-up' || !request.outputs) return answer;
  const { ended } = answer;
  const found = await outputs(runtime, { kind: 'outputs', installation: ended.installation }).catch((error: Error) =>
    error instanceof Refused ? { outputs: {} } : Promise.reject(error),
  );
  if (Buffer.byteLength(JSON.stringify(found)) <= MOST_BYTES) return { ended: { ...ended, ...found } };
  const note = 'The outputs are too large for the result. Ask for them with the request "outputs".';
  return { ended: { ...ended, notes: [...ended.notes, note] } };
}
