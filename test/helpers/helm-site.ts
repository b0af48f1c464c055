import { join } from 'node:path';
import { chartText, configMap, helm, namesIn, namespace, release, writeFiles } from './helm.js';
import { mounting, objectsIn } from './kubernetes-objects.js';
import { cluster, coppice } from './servers.js';

/** An installation in a Namespace of its name, with two ConfigMaps and a Deployment that mounts the first. */
export async function site(name, { expect }) {
  await cluster.apply(namespace(name));
  const ends = async (state, run) => {
    const report = await run;
    expect(report.state, JSON.stringify(report)).toBe(state);
    return report;
  };
  const quickly = { attempts: 1, noWait: true };
  return {
    expect,
    its: objectsIn(name),
    x: configMap(name, 'x'),
    y: configMap(name, 'y'),
    user: objectsIn(name).deployment('user', mounting('x'), 0),
    chart: (objects, fields = {}) => release(name, fields.name ?? 'chart', { objects, ...fields }),
    plain: (objects, fields = {}) => ({ name: 'plain', kubernetes: { objects }, ...fields }),
    plan: (items, options = {}) => ends('succeeded', coppice.plan({ name, items }, options)),
    start: (items, options = {}) => coppice.start({ name, items }, { ...quickly, ...options }),
    apply: (items, options = {}, state = 'succeeded') =>
      ends(state, coppice.apply({ name, items }, { ...quickly, ...options })),
    destroy: (state = 'succeeded') => ends(state, coppice.destroy(name)),
    existing: (...objects) => Promise.all(objects.map(cluster.exists)),
    uidOf: async (object) => (await cluster.get(object))?.metadata.uid,
    /** The names of the objects in a release's manifest, as Helm itself reports them. */
    manifestOf: async (release) => namesIn(await helm('get', 'manifest', release, '-n', name)),
  };
}

/** Installs or upgrades the release `chart` with plain Helm. */
export function byHand(space, objects, ...flags) {
  const folder = writeFiles(join(cluster.folder, `by-hand-${space}`), chartText());
  return helm(
    'upgrade',
    '--install',
    'chart',
    folder,
    '-n',
    space,
    `--set-json=objects=${JSON.stringify(objects)}`,
    ...flags,
  );
}
