import { type Cause, type Finalizer, listNames } from '../core/index.js';
import type { Phase } from '../plan/index.js';
import type { Stuck } from './report.js';
import type { SignalPayload } from './signals.js';

/** What a step that a person has skipped says of itself. */
export const SKIPPED = { reason: 'it was skipped', cause: { kind: 'skipped' } } as const;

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

/** The remedies that fit the cause of a stuck or waiting item, the safest first and `skip` last. */
export function remediesFor(
  { item, cause, blocks, unskippable }: Omit<Stuck, 'reason'>,
  phase: Phase = 'delete',
): Remedy[] {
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
  const next = blocks.length > 0 ? ` to delete ${listNames(blocks)}` : '';
  return [
    ...waysToDelete(items, cause, resume('To try again, once the cause is mended')),
    skip(`To leave the item in place, untracked, and go on${next}`),
  ];
}

function waysToDelete(items: string[], cause: Cause | undefined, retry: Remedy): Remedy[] {
  switch (cause?.kind) {
    case 'terminating':
      return [retry, ...cause.finalizers.filter(isRemovable).map(({ name }) => withoutFinalizer(items, name))];
    case 'hook-failed':
      return cause.isOptional ? [retry, withoutHooks(items)] : [retry];
    case 'refused':
      // A spec names a context, and another context may have credentials that the server accepts.
      return cause.status === UNAUTHORIZED ? [retry, CORRECT_SPEC] : [retry];
    default:
      return [retry, CORRECT_SPEC];
  }
}

const UNAUTHORIZED = 401;

// A purpose is also shown as Markdown, so it takes only a name that Kubernetes allows.
const isRemovable = ({ name, isBuiltIn }: Finalizer): boolean => !isBuiltIn && /^[A-Za-z0-9][\w./-]*$/.test(name);

const withoutFinalizer = (items: string[], finalizer: string): Remedy => ({
  purpose: `To remove the finalizer ${finalizer}, if its controller is gone for good`,
  signal: 'resume',
  flags: ['--remove-finalizer', finalizer],
  payload: { items, finalizer },
});

const withoutHooks = (items: string[]): Remedy => ({
  purpose: 'To uninstall it without its hooks',
  signal: 'resume',
  flags: ['--no-hooks'],
  payload: { items, spec: { noHooks: true } },
});

const CORRECT_SPEC: Remedy = {
  purpose: 'To try again with a corrected spec',
  signal: 'resume',
  flags: ['--spec', 'FILE'],
};
