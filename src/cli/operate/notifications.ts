import { counted } from '../../model/core/index.js';
import { failedDeliveries, settleFailed } from '../../store/index.js';
import { type CommandResult, UsageError } from '../outcome.js';
import { table } from '../render/text.js';
import { withStore } from './store.js';

export async function listFailed(): Promise<CommandResult> {
  const failed = await withStore(({ db }) => failedDeliveries(db), { looks: true });
  if (failed.length === 0) return { json: { failed }, lines: ['No delivery has failed.'] };
  const rows = failed.map(({ id, target, type, installation, failedAt, reason, resending }) => {
    return [id, target, type, installation, failedAt, resending ? `${reason}; to be sent again` : reason];
  });
  return { json: { failed }, lines: table([['ID', 'TARGET', 'TYPE', 'INSTALLATION', 'FAILED', 'REASON'], ...rows]) };
}

export async function settle(
  action: 'resend' | 'discard',
  given: string[],
  { all }: { all?: boolean },
): Promise<CommandResult> {
  if (Boolean(all) === given.length > 0) throw new UsageError('Give either the ids of failed deliveries, or --all.');
  const ids = await withStore((store) => settleFailed(store, action, all ? 'all' : given));
  const what = counted(ids.length, 'notification');
  const said = action === 'resend' ? `A running worker will send ${what} again.` : `Discarded ${what}.`;
  return { json: { ids }, lines: [said] };
}
