import {
  asStackError,
  checkSettings,
  type StackAddress,
  StackError,
  type Visit,
  visit,
} from '../../support/stack/index.js';
import { prepareHome } from './home.js';
import { lockHome } from './lock.js';
import { serve } from './serve.js';

export interface StackOptions {
  /** Temporal's port. By default, the last one used or a free one. */
  port?: number;
  /** Take starts and signals that are not sealed with the stack's key. */
  allowPlain?: boolean;
  onReady(stack: StackAddress, requiresSealed: boolean): void;
  /** Is called before something that takes long, such as installing Temporal. */
  onNotice?(text: string): void;
}

/** Runs the stack of COPPICE_HOME in this process, and resolves once SIGINT or SIGTERM has stopped it. */
export async function runStack(options: StackOptions): Promise<void> {
  const home = prepareHome();
  for (;;) {
    // 'foreground' differs from the environment of every background stack, so an idle one exits and frees the lock.
    const { unlock, rival } = await lockHome(home, () =>
      visit(home, { environment: 'foreground', use: 'change' }, options.onNotice),
    );
    if (unlock) {
      return serve(home, options)
        .catch((error) => Promise.reject(asStackError(error)))
        .finally(unlock);
    }
    await keepRunning(home, rival, options).finally(rival.leave);
  }
}

/** A background stack that is at work is not disturbed. It is kept running instead, for as long as this process is. */
async function keepRunning(home: string, rival: Visit, { port, onReady }: StackOptions): Promise<void> {
  const { address, uiUrl } = rival.stack;
  if (rival.foreground || (port && !address.endsWith(`:${port}`))) {
    throw new StackError(
      `The embedded stack for ${home} is running already, at ${address} with its UI at ${uiUrl}. ` +
        'Use that one, or another COPPICE_HOME.',
    );
  }
  checkSettings(home, rival.settings);
  onReady(rival.stack, true);
  await rival.closed;
}
