import type { Coppice } from '../../client/index.js';
import { openClient } from '../connection.js';
import { type CommandResult, EXIT, textStream } from '../outcome.js';
import { print } from '../terminal.js';
import { carryOut, requireConsent } from './change.js';
import { refusedAsRun } from './input.js';

interface ExpireFlags {
  now?: boolean;
  yes?: boolean;
}

/** Without a name, one run after the other for each installation that has something due. One that fails stops no other. */
export async function expire(name: string | undefined, flags: ExpireFlags): Promise<CommandResult> {
  requireConsent(flags, false);
  const coppice = await openClient();
  if (name !== undefined) return expireOne(coppice, name, flags);
  const due = (await coppice.list()).filter(({ retired, overdue }) => (flags.now ? retired : overdue));
  const outcomes: CommandResult[] = [];
  for (const { installation } of due) {
    const outcome = await expireOne(coppice, installation, flags);
    print(outcome.isError ? process.stderr : textStream(), [...outcome.lines, '']);
    outcomes.push(outcome);
  }
  return {
    json: { runs: outcomes.map(({ json }) => json) },
    lines: due.length === 0 ? ['Nothing is due.'] : [],
    status: outcomes.find(({ status }) => status)?.status ?? EXIT.done,
  };
}

function expireOne(coppice: Coppice, name: string, flags: ExpireFlags): Promise<CommandResult> {
  const { now } = flags;
  return carryOut(flags, {
    name,
    question: `Delete this retired data of ${name}?`,
    plan: () => coppice.planExpiry(name, { now }),
    start: (extra) => coppice.expire(name, { now, ...extra }),
  }).catch(refusedAsRun(name, 'apply'));
}
