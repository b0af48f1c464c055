import { executeRun, literal } from 'coppice/workflow';

const installationOf = ({ id, displayName }, version) => ({
  name: `tenant-${id}`,
  items: [
    {
      name: 'site',
      exports: { url: 'url' },
      activity: {
        taskQueue: 'fleet',
        apply: 'deploySite',
        delete: 'removeSite',
        // A tenant has typed its display name, so that must stay text.
        params: { id, version, title: literal(displayName) },
      },
    },
  ],
});

/** Brings the tenants to a version, batch by batch. It stops after the first batch in which one has failed. */
export async function rollOut({ tenants, version, batchSize }) {
  const result = { urls: {}, failed: {}, notStarted: [] };
  const options = {
    labels: { version },
    reason: `rollout of ${version}`,
    scope: { types: ['activity'] },
    // Otherwise a stuck deletion would hold up the rollout until a person helps it.
    onFailure: 'rollback',
    outputs: true,
  };
  async function update(tenant) {
    const report = await executeRun({ installation: installationOf(tenant, version), options });
    if (report.state === 'succeeded') result.urls[tenant.id] = report.outputs.url;
    else result.failed[tenant.id] = report.problems[0]?.message ?? report.reason;
  }
  for (let from = 0; from < tenants.length; from += batchSize) {
    const batch = tenants.slice(from, from + batchSize);
    if (Object.keys(result.failed).length > 0) result.notStarted.push(...batch.map(({ id }) => id));
    else await Promise.all(batch.map(update));
  }
  return result;
}
