import { randomInt } from 'node:crypto';
import getPort from 'get-port';

// The range is below the system's ephemeral ports, which an outgoing connection could take before the server binds.
const [LOWEST, ABOVE_HIGHEST] = [12_000, 32_000];
const CANDIDATES = 50;

/** A free port on loopback for a server that is about to start: the first of the preferred ones that is free, if any. */
export function freePort(...preferred: number[]): Promise<number> {
  const others = Array.from({ length: CANDIDATES }, () => randomInt(LOWEST, ABOVE_HIGHEST));
  return getPort({ host: '127.0.0.1', port: [...preferred, ...others] });
}
