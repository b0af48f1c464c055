// Apart from connection.ts, which is loaded for every `--help`.
import { type Coppice, connect } from '../client/index.js';
import { clientOver } from '../client/internal.js';
import { stateNamespace, temporalSettings } from '../support/index.js';
import { attachToStack, type StackUse } from '../worker/embedded/index.js';
import { beforeExit, EXIT, exitWith } from './outcome.js';
import { onNotice } from './terminal.js';

const STOPPED = stateNamespace()
  ? 'The embedded stack has stopped. If a run was at work, run the command again to finish it.'
  : 'The embedded stack has stopped. A run that was at work goes on when the next command starts it again.';

export async function connectFor(use: StackUse): Promise<Coppice> {
  if (temporalSettings({}).connection.address) return connect({ onPlanDelay: onNotice });
  const { lost, detach: release, calls, ...stack } = await attachToStack(use, onNotice);
  beforeExit(release);
  void lost.then((error = STOPPED) =>
    exitWith({ json: { error, problems: [] }, lines: [`error: ${error}`], status: EXIT.failed, isError: true }),
  );
  return clientOver(calls, { ...stack, onPlanDelay: onNotice });
}
