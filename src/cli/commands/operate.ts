import { type Command, Option } from 'commander';
import { examples } from '../flags.js';
import { action } from '../outcome.js';

const PLACES = ['home', 'cluster', 'postgres'];
const NEEDS_STORE = `
These commands open the store itself. Run them with the workers' COPPICE_DATABASE_URL,
COPPICE_STATE_NAMESPACE or COPPICE_HOME.`;

export function addOperateCommands(program: Command): void {
  program.commandsGroup('Operate:');
  addStoreCommands(program.command('store').description('check, prune, re-seal or move the store'));
  addNotificationCommands(program.command('notifications').description('list failed deliveries and send them again'));
}

function addStoreCommands(store: Command): void {
  const load = () => import('../operate/store.js');
  store.addHelpText('after', NEEDS_STORE).addHelpText('after', examples('store verify'));

  store
    .command('verify')
    .description('compare the inventory with what the event log gives')
    .addHelpText('after', examples('store verify'))
    .action(action(async () => (await load()).verify()));

  store
    .command('rebuild')
    .description('derive the inventory from the event log again')
    .addHelpText('after', examples('store rebuild'))
    .action(action(async () => (await load()).rebuild()));

  store
    .command('prune')
    .description('remove old events, runs and specs now')
    .option('--older-than <DURATION>', 'what counts as old; by default COPPICE_RETENTION, or 90d')
    .addHelpText('after', examples('store prune --older-than 30d'))
    .action(action(async (flags) => (await load()).pruneNow(flags)));

  store
    .command('reseal')
    .description('seal all stored specs with the first key of COPPICE_ENCRYPTION_KEY')
    .addHelpText('after', examples('store reseal'))
    .action(action(async () => (await load()).resealAll()));

  store
    .command('restored')
    .description('tell a store that it was restored from a backup, before workers use it')
    .addHelpText('after', examples('store restored'))
    .action(action(async () => (await load()).restored()));

  store
    .command('forget-key <ID>')
    .description('let workers start without a key that is lost; what it sealed stays unreadable')
    .addHelpText('after', examples('store forget-key 1a2b3c4d'))
    .action(action(async (id) => (await load()).forgetKey(id)));

  store
    .command('move')
    .description('move the store between COPPICE_HOME, COPPICE_STATE_NAMESPACE and COPPICE_DATABASE_URL')
    .addOption(new Option('--from <PLACE>', 'where the store is').choices(PLACES))
    .addOption(new Option('--to <PLACE>', 'where it goes; by default where a variable points').choices(PLACES))
    .addHelpText('after', examples('store move', 'store move --to home'))
    .action(action(async (flags) => (await load()).move(flags)));
}

function addNotificationCommands(notifications: Command): void {
  const load = () => import('../operate/notifications.js');
  notifications.addHelpText('after', NEEDS_STORE).addHelpText('after', examples('notifications list'));

  notifications
    .command('list', { isDefault: true })
    .description('list the deliveries that were given up')
    .addHelpText('after', examples('notifications list'))
    .action(action(async () => (await load()).listFailed()));

  for (const [name, description] of [
    ['resend', 'have the workers send failed deliveries again'],
    ['discard', 'drop failed deliveries'],
  ] as const) {
    notifications
      .command(`${name} [ID...]`)
      .description(description)
      .option('--all', 'all of them')
      .addHelpText('after', examples(`notifications ${name} --all`))
      .action(action(async (ids, flags) => (await load()).settle(name, ids, flags)));
  }
}
