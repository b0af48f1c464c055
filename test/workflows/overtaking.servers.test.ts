import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { createInterlude } from '../helpers/interlude.js';
import { startPostgres } from '../helpers/postgres.js';
import { createWorld } from '../helpers/world.js';

const world = createWorld();
const { duringPlanning, observing } = createInterlude();
const providers = world.providers.map((provider) => ({
  ...provider,
  observe: observing('unknown'),
}));

let postgres;
const runners = [];
beforeAll(async () => {
  postgres = await startPostgres();
  const worker = { providers, databaseUrl: await postgres.newDatabase() };
  while (runners.length < 2) runners.push(await startCoppice({ worker }));
});
afterAll(async () => {
  for (const runner of runners) await runner.stop();
  await postgres?.stop();
});

it.for([
  ['the same Temporal', 0, 1000],
  ['a Temporal of its own', 1, 3000],
])('a run that plans slowly does not undo a later one on %s', async ([, runner, marginMs]) => {
  const w = world.of(uniqueName());
  await runners[0].apply(w.graph('a'));
  let later;
  duringPlanning(async () => {
    await sleep(marginMs + 100);
    later = await runners[runner].apply(w.graph('a new'));
  });
  const earlier = await runners[0].apply(w.graph('a old'));
  expect([earlier.state, later.state, w.present()]).toEqual(['superseded', 'succeeded', ['a', 'new']]);
  expect((await runners[0].apply(w.graph('a'))).deleted).toEqual(['new']);
});
