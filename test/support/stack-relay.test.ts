import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { NoRunError } from '../../src/model/core/index.js';
import { Messages } from '../../src/support/stack/messages.js';
import { answerCalls, relayedCalls } from '../../src/support/stack/relay.js';
import { temporaryFolder } from '../helpers/processes.js';

async function relayTo(context, calls) {
  const path = join(temporaryFolder(context), 'socket');
  const server = createServer((socket) => answerCalls(socket, new Messages(socket), calls)).listen(path);
  await once(server, 'listening');
  const socket = connect(path);
  context.onTestFinished(() => {
    socket.destroy();
    server.close();
  });
  return { socket, temporal: relayedCalls(socket, new Messages(socket)) };
}

describe("a command's call through the stack", () => {
  it('gets its own answer, whole, whatever its size and characters', async (context) => {
    const { temporal } = await relayTo(context, { query: async ({ name }) => name });
    const names = ['é\u2028\n😀'.repeat(200_000), '', 'short'];
    const answers = await Promise.all(names.map((name) => temporal.query({ name })));
    expect(answers.map((answer, index) => answer === names[index])).toEqual([true, true, true]);
  });

  it("throws the client's own errors, and is refused if the stack has no such call", async (context) => {
    const { temporal } = await relayTo(context, { describe: () => Promise.reject(new NoRunError('none')) });
    await expect(temporal.describe({})).rejects.toBeInstanceOf(NoRunError);
    await expect(temporal.start({})).rejects.toThrow('has no call "start"');
  });

  it('ends in the stack when it is aborted, or the command goes', async (context) => {
    const signals = [];
    const result = (_, signal) => new Promise(() => signals.push(signal));
    const { temporal, socket } = await relayTo(context, { result });
    const first = new AbortController();
    const waiting = temporal.result({}, first.signal);
    void temporal.result({});
    first.abort(new Error('enough'));
    await expect(waiting).rejects.toThrow('enough');
    await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([true, false]);
    socket.destroy();
    await expect.poll(() => signals[1].aborted).toBe(true);
  });

  it.for(['not JSON', 'null', '{"call":'])('closes the connection on the line %s', async (line, context) => {
    const { socket } = await relayTo(context, {});
    socket.write(`${line}\n`);
    await expect.poll(() => socket.destroyed).toBe(true);
  });
});
