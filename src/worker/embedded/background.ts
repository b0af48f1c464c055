// The stack that a command starts in the background. Its argument is the hash of that command's environment.
import { stateNamespace } from '../../support/index.js';
import { asStackError, dial } from '../../support/stack/index.js';
import type { LaunchMessage } from './attach.js';
import { prepareHome } from './home.js';
import { lockHome } from './lock.js';
import { serve } from './serve.js';

// Sending fails if the command has exited, which does not matter.
const tell = (message: LaunchMessage): Promise<unknown> =>
  new Promise((resolve) => process.send?.(message, resolve) ?? resolve(undefined));

async function main(): Promise<void> {
  const home = prepareHome();
  const { unlock } = await lockHome(home, () => dial(home));
  // The stack leaves the command's working folder, so that the folder can be removed or unmounted. With the store in a
  // cluster, the home may be removed too.
  process.chdir(stateNamespace() ? '/' : home);
  if (unlock) await serve(home, { environment: process.argv[2], onNotice: (notice) => tell({ notice }) });
  unlock?.();
  process.exit(0);
}

main().catch(async (error: unknown) => {
  console.error(error);
  await tell({ failure: asStackError(error).message });
  process.exit(1);
});
