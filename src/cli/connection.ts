import type { Coppice } from '../client/index.js';
import { setting } from '../support/index.js';
import { EXIT, finish } from './outcome.js';
import { linesOf } from './render/text.js';
import { print } from './terminal.js';

const LOST = 'The embedded stack has stopped. A run that was at work goes on when the next command starts it again.';

export const onNotice = (text: string): void => print(process.stderr, linesOf(text));

/** The address in Temporal's standard variables or its profile. */
export async function configuredAddress(): Promise<string | undefined> {
  const { temporalSettings } = await import('../support/temporal-settings.js');
  return temporalSettings({}).connection.address || undefined;
}

/** A client of the configured Temporal, else of the embedded stack. Both last until the process exits. */
export async function openClient(): Promise<Coppice> {
  const configured = await configuredAddress();
  if (configured) return connectTo(configured);
  const { attachToStack } = await import('../worker/embedded/attach.js');
  // The client takes a third of a second to load, so it loads while the stack starts.
  const [stack, { connect }] = await Promise.all([attachToStack({ onNotice }), import('../client/connect.js')]);
  void stack.lost.then(() =>
    finish({ json: { error: LOST, problems: [] }, lines: [`error: ${LOST}`], status: EXIT.failed, isError: true }),
  );
  const { address, namespace, encryptionKey, uiUrl } = stack;
  return connect({ address, namespace, encryptionKey, uiUrl });
}

/** If the address is that of `coppice dev`, the client uses the encryption key that this stack generated. */
async function connectTo(address: string): Promise<Coppice> {
  const [{ connect }, { keyOfStackAt }, { temporalSettings }] = await Promise.all([
    import('../client/connect.js'),
    import('../worker/embedded/stack-key.js'),
    import('../support/temporal-settings.js'),
  ]);
  const { namespace } = temporalSettings({});
  return connect({ encryptionKey: setting('COPPICE_ENCRYPTION_KEY') ?? (await keyOfStackAt(address, namespace)) });
}

/** Connects while `prepare` reads the user's files. An error in the files is thrown without waiting for the connection. */
export async function openClientWhile<Input>(prepare: () => Promise<Input>): Promise<[Coppice, Input]> {
  const opening = openClient();
  opening.catch(() => {});
  const input = await prepare();
  return [await opening, input];
}
