import { listNames } from '../core/index.js';
import type { Phase } from '../plan/index.js';
import type { Stuck } from './report.js';
import type { SignalPayload } from './signals.js';

/** The reason of a step that a person has skipped. */
export const SKIPPED = 'it was skipped';

/** One thing that a person can do about an item, both as a command and as a signal. */
export interface Remedy {
  /** Such as "To try again". */
  purpose: string;
  signal: 'resume' | 'skip';
  /** The flags of the command with the signal's name. They are not quoted for a shell. */
  flags: string[];
  /** Undefined if the person has to write the payload, as with a corrected spec. */
  payload?: SignalPayload;
}

// A finalizer that is followed by an explanation in brackets is one of Kubernetes' own. Removing it would do harm.
const FOREIGN_FINALIZER = /\bfinalizer ([A-Za-z0-9][\w./-]*)(?=$|[;,)])/g;
const NOT_THE_SPEC = /finalizer|terminating|forbidden|webhook|APIService/i;

/** The remedies that fit the reason of a stuck or waiting item, the likeliest first and `skip` last. */
export function remediesFor({ item, reason, blocks, unskippable }: Stuck, phase: Phase = 'delete'): Remedy[] {
  const items = [item];
  const resume = (purpose: string): Remedy => ({ purpose, signal: 'resume', flags: [], payload: { items } });
  const skip = (purpose: string): Remedy => ({ purpose, signal: 'skip', flags: [], payload: { items } });
  if (unskippable) return [resume('If it hangs, to stop it and apply it again')];
  if (phase === 'apply') {
    const next = blocks.length > 0 ? `apply ${listNames(blocks)} and then ` : '';
    return [
      resume('To apply it again'),
      skip(`To stop waiting until it is ready, and go on to ${next}delete the run's orphans`),
    ];
  }
  const finalizers = new Set([...reason.matchAll(FOREIGN_FINALIZER)].map((match) => match[1] as string));
  const correct: Remedy = {
    purpose: 'To try again with a corrected spec',
    signal: 'resume',
    flags: ['--spec', 'FILE'],
  };
  // The hooks of plain manifests are things of their own, and `skip` gets past them.
  const isReleaseHook = /\b(pre|post)-delete hook /.test(reason) && !/(^|\/)Hooks\//.test(item);
  const withoutHooks: Remedy = {
    purpose: 'To uninstall it without its hooks',
    signal: 'resume',
    flags: ['--no-hooks'],
    payload: { items, spec: { noHooks: true } },
  };
  const next = blocks.length > 0 ? ` to delete ${listNames(blocks)}` : '';
  return [
    ...[...finalizers].map(
      (finalizer): Remedy => ({
        purpose: `To remove the finalizer ${finalizer}, if its controller is gone for good`,
        signal: 'resume',
        flags: ['--remove-finalizer', finalizer],
        payload: { items, finalizer },
      }),
    ),
    resume('To try again, once the cause is mended'),
    ...(isReleaseHook ? [withoutHooks] : []),
    ...(NOT_THE_SPEC.test(reason) || isReleaseHook ? [] : [correct]),
    skip(`To leave the item in place, untracked, and go on${next}`),
  ];
}
