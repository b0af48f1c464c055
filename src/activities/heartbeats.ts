const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 3000;
// Each heartbeat is a write to Temporal's database. A backlog makes every activity last long enough to send some, so a
// worker with many activities beats less often, or it would make the backlog worse.
const PAUSE_FOR_EACH_MS = 50;

const STALL_MS = 3000;

let beating = 0;
let tickedAt = 0;
let stalledAt = 0;

/** Whether this process has stood still for seconds since `time`. Only an activity that is beating can ask. */
export const hasStalledSince = (time: number): boolean => stalledAt >= time || Date.now() - tickedAt >= STALL_MS;

/** Calls `beat` from time to time, until the returned function is called. */
export function keepBeating(beat: () => void): () => void {
  let last = performance.now();
  if (beating++ === 0) tickedAt = Date.now();
  const timer = setInterval(() => {
    if (Date.now() - tickedAt >= STALL_MS) stalledAt = Date.now();
    tickedAt = Date.now();
    const pause = Math.min(LONGEST_PAUSE_MS, beating * PAUSE_FOR_EACH_MS);
    if (performance.now() - last < pause - SHORTEST_PAUSE_MS / 2) return;
    last = performance.now();
    beat();
  }, SHORTEST_PAUSE_MS);
  return () => {
    beating--;
    clearInterval(timer);
  };
}
