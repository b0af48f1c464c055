import { AsyncLocalStorage } from 'node:async_hooks';
import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.js';
import { packageFile } from '../../src/support/index.js';
import { startCoppice } from '../helpers/coppice.js';
import { createWorld } from '../helpers/world.js';

const flipped = (bytes) => Uint8Array.from(bytes, (byte) => byte ^ 0xff);
const codec = {
  encode: async (payloads) =>
    payloads.map(({ metadata, data }) => ({
      metadata: { encoding: Buffer.from('flipped'), was: metadata.encoding },
      data: flipped(data ?? []),
    })),
  decode: async (payloads) =>
    payloads.map((each) =>
      each.metadata.was ? { metadata: { encoding: each.metadata.was }, data: flipped(each.data) } : each,
    ),
};

test('a payload codec covers a whole run, and interceptors lead from the caller to each step', {
  timeout: 120_000,
}, async (context) => {
  const world = createWorld();
  const dataConverter = { payloadCodecs: [codec] };
  const trace = new AsyncLocalStorage();
  const execute = (input, next) => trace.run(input.headers.trace, () => next(input));
  const interceptors = {
    activity: [() => ({ inbound: { execute } })],
    workflowModules: [packageFile('test/fixtures/passing-headers.js')],
  };
  const coppice = await startCoppice({ worker: { providers: world.providers, dataConverter, interceptors } });
  context.onTestFinished(() => coppice.stop());
  const headers = { trace: defaultPayloadConverter.toPayload('trace-1') };
  const workflow = [{ startWithDetails: (input, next) => next({ ...input, headers }) }];
  const client = await connect({ address: coppice.address, dataConverter, interceptors: { workflow } });
  context.onTestFinished(() => client.close());

  const w = world.of('coded');
  const seen = [];
  w.on('apply', 'a', () => void seen.push(defaultPayloadConverter.fromPayload(trace.getStore())));
  const start = (graph, options) => client.start({ installation: w.graph(graph) }, options);
  const { workflowId, state } = await (await start('a', { requestId: '1' })).wait();
  expect([state, seen]).toEqual(['succeeded', ['trace-1']]);
  expect((await client.run(workflowId)).installation).toBe('coded');
  await expect(start('a b', { requestId: '1' })).rejects.toMatchObject({ problems: [{ code: 'request-conflict' }] });

  w.refuse('delete', 'a');
  const run = await start('');
  expect(await run.wait()).toMatchObject({ state: 'stuck' });
  await run.signal('skip', { items: ['a'] });
  expect(await run.wait()).toMatchObject({ state: 'succeeded' });
  const { events } = await coppice.temporal.workflow.getHandle(workflowId).fetchHistory();
  const [result] = events.at(-1).workflowExecutionCompletedEventAttributes.result.payloads;
  expect(String(result.metadata.encoding)).toBe('flipped');
});
