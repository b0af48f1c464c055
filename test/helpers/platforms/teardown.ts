// Installs a generated platform, tears it down, and judges the outcome by the cluster alone.
import { setTimeout as sleep } from 'node:timers/promises';
import { bundleOf, chartText } from '../helm.js';
import { startControllers } from './controllers.js';
import { generatePlatform, idOf, reallyNeeded } from './generate.js';

const withoutGroups = (text) => text.replace(/(Store|Login)\.\w+\.test/g, '$1');

const itemOf = ({ objects, isRelease }, index, namespace) =>
  isRelease
    ? {
        name: `part-${index}`,
        helm: { chart: 'any', chartFiles: bundleOf(chartText()), namespace, values: { objects } },
      }
    : { name: `part-${index}`, kubernetes: { objects } };

async function install(cluster, coppice, { name, ops, apps, parts, operators }, installationOf) {
  for (const { namespace } of [ops, apps]) await cluster.apply(namespace);
  // A CRD comes before all else, whoever has it.
  const crds = operators.flatMap(({ crd }) => crd || []);
  const definer = parts.find(({ objects }) => objects.some((object) => crds.includes(object)));
  const put = async (installation, only) => {
    const report = await coppice.apply(installationOf(installation, only), { noWait: true });
    if (report.state !== 'succeeded') throw new Error(`${name} was not installed: ${JSON.stringify(report)}`);
  };
  async function putHome(home, only) {
    const own = parts.filter((part) => part.home === home && only(part));
    if (home !== 'foreign') return own.length > 0 && put(home, only);
    for (const object of own.flatMap(({ objects }) => objects)) await cluster.apply(object);
  }
  if (definer) await putHome(definer.home, (part) => part === definer);
  for (const { spec } of crds) await cluster.awaitAnswer(`/apis/${spec.group}/v1/stores`);
  for (const home of ['foreign', 'other', 'ours']) await putHome(home, () => true);
  for (const { deployment, isBroken } of operators) {
    const { name: app, namespace } = deployment.metadata;
    while (!isBroken && !(await cluster.get(deployment)).status.readyReplicas) {
      const pods = `/api/v1/namespaces/${namespace}/pods`;
      const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
      for (const pod of (await cluster.request('GET', `${pods}?labelSelector=app%3D${app}`)).body.items)
        await cluster.setStatus({ apiVersion: 'v1', kind: 'Pod', ...pod }, status);
      await sleep(100);
    }
  }
}

/** Returns the `faults`, and the holds and warnings with those among them that were `needless`. */
export async function tearDown(cluster, coppice, seed) {
  const platform = generatePlatform(seed);
  const { name, ops, parts, resources, isDestroy } = platform;
  const installationOf = (home, only) => ({
    name: `${name}-${home}`,
    items: parts.flatMap((part, index) =>
      part.home === home && only(part) ? itemOf(part, index, ops.namespace.metadata.name) : [],
    ),
  });
  const result = { faults: [], raised: 0, needless: [], verdict: 'nothing to do' };
  if (!parts.some(({ dropped }) => dropped)) return result;
  await install(cluster, coppice, platform, installationOf);
  const controllers = await startControllers(cluster, platform);
  try {
    const rest = installationOf('ours', ({ dropped }) => !dropped);
    const options = { noWait: true, allowMassDeletion: true, attempts: 1 };
    const plan = await (isDestroy ? coppice.client.planDestroy(rest.name, options) : coppice.plan(rest, options));
    const patient = { ...options, timeout: plan.outlook.verdict === 'sticks' ? '5s' : '60s' };
    const run = await (isDestroy ? coppice.client.destroy(rest.name, patient) : coppice.start(rest, patient));
    const report = await run.wait();
    const isStuck = report.state === 'stuck';
    const fault = (text) => result.faults.push(`${name}: ${text}`);
    result.verdict = `${plan.outlook.verdict}, ${report.state}`;

    if (!['stuck', 'succeeded', 'incomplete'].includes(report.state)) fault(`${report.state}: ${report.reason}`);
    if (isStuck && plan.outlook.verdict === 'finishes') fault(`it stuck unannounced: ${JSON.stringify(report.stuck)}`);
    const announced = JSON.stringify(plan.losesData);
    for (const resource of resources) {
      const { operator, object, children } = resource;
      const live = await cluster.get(object);
      const isStranded = live && (live.metadata.deletionTimestamp || !(await controllers.couldFinalize(resource)));
      if (isStranded && !operator.isBroken) fault(`the finalizer of ${idOf(object)} is stranded`);
      for (const each of [object, ...children]) {
        const exists = await cluster.exists(each);
        if (exists && !live && !isStuck) fault(`${idOf(each)} has outlived its owner`);
        if (!exists && each.kind === 'PersistentVolumeClaim' && !announced.includes(idOf(each)))
          fault(`${idOf(each)} was lost unannounced`);
      }
    }
    for (const { operator, webhook } of controllers.webhooks) {
      const [exists, isServed] = await Promise.all([webhook, operator.deployment].map(cluster.exists));
      if (exists !== isServed && !isStuck) fault(`${idOf(webhook)} ${exists ? 'is left dead' : 'was deleted'}`);
    }

    const needed = reallyNeeded(platform);
    for (const object of parts.flatMap(({ objects }) => objects)) {
      if (needed.has(idOf(object)) && !(await cluster.exists(object))) fault(`${idOf(object)} was still needed`);
    }
    const isNeeded = (item) =>
      [...needed].some((id) => withoutGroups(item).endsWith(id)) ||
      // A release is held as a whole.
      parts.some(
        ({ objects, isRelease }, index) =>
          isRelease && item.split('/')[0] === `part-${index}` && objects.some((each) => needed.has(idOf(each))),
      );
    const holds = new Map([...plan.held, ...report.held].map((each) => [each.item, each]));
    const needless = [
      ...[...holds.values()].filter(({ item }) => !isNeeded(item)),
      ...(isStuck ? [] : plan.outlook.risks),
    ];
    result.raised = holds.size + plan.outlook.risks.length;
    result.needless = needless.map(({ item, reason }) => `${name}: ${item}: ${reason}`);
    if (isStuck) await run.cancel();
    return result;
  } finally {
    await controllers.stop();
  }
}
