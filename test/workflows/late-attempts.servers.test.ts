import { Context } from '@temporalio/activity';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { z } from 'zod';
import { defineProvider } from '../../src/providers/contract/index.js';
import { startCoppice } from '../helpers/coppice.js';
import { createInterlude } from '../helpers/interlude.js';

const { duringPlanning, observing } = createInterlude();
const provider = defineProvider({
  type: 'thing',
  schema: z.object({ version: z.number() }),
  observe: observing('absent'),
  apply: async () => {},
  delete: async () => 'gone',
});

let coppice;
beforeAll(async () => {
  coppice = await startCoppice({ worker: { providers: [provider] } });
});
afterAll(() => coppice?.stop());

it('an admission that goes on after Temporal has given up on it does not revive the ended run', async () => {
  const apply = (version) => coppice.apply({ name: 'shop', items: [{ name: 'a', thing: { version } }] });
  let goOn;
  duringPlanning(async () => {
    const { client, info } = Context.current();
    const held = new Promise((resolve) => {
      goOn = resolve;
    });
    await client.activity.fail(info.taskToken, new Error('timed out'));
    await held;
  });
  expect((await apply(1)).state).toBe('succeeded');
  goOn();
  for (const version of [2, 3]) expect(await apply(version)).toMatchObject({ state: 'succeeded', revision: version });
  const events = await coppice.client.history('shop');
  expect(events.filter(({ type }) => type === 'run.started')).toHaveLength(3);
});
