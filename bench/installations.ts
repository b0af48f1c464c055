import { updateMany } from '../test/helpers/many-installations.js';
import { startTopology } from '../test/helpers/topology.js';

const COUNT = 200;

/** On PostgreSQL, Redis and two workers. `updateMany` checks that no step, item or notification is lost. */
export async function installations() {
  const topology = await startTopology();
  try {
    await Promise.all([topology.startWorker(), topology.startWorker()]);
    const { updated, notified } = await updateMany(topology, COUNT);
    return [
      { work: `Update ${COUNT} installations at once`, ours: updated },
      { work: 'Until the last of their notifications has arrived', ours: notified },
    ];
  } finally {
    await topology.stop();
  }
}
