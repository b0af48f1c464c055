// Flux keeps a release's record beside its HelmRelease, which need not be in the release's Namespace.
import { belongsTo, findPresent, ignoring, SECRETS } from '../../../kube/index.js';
import { exists, type HelmRevision, readContent, readHelmHistory } from '../record/history.js';
import { type Site, storageOf } from '../record/site.js';

/**
 * For a release that has no record where it is expected: the Namespace that has one, if its objects exist already.
 * Installing it would run its install hooks again. `keys` are those of its objects.
 */
export async function recordElsewhere(site: Site, keys: string[]): Promise<string | undefined> {
  const { spec, connection, signal } = site;
  const present = (await findPresent(connection, keys, signal, true)).filter(({ live }) =>
    belongsTo(spec, live.metadata),
  );
  if (present.length === 0) return undefined;
  const ofFlux = present.flatMap(({ live }) => live.metadata.labels?.['helm.toolkit.fluxcd.io/namespace'] ?? []);
  const labelSelector = `owner=helm,name=${spec.release}`;
  const records = await connection.list(SECRETS, { labelSelector, metadataOnly: true, signal }).catch(ignoring(403));
  for (const namespace of new Set([
    ...ofFlux,
    ...(records ?? []).flatMap(({ metadata }) => metadata.namespace ?? []),
  ])) {
    if (namespace === storageOf(spec)) continue;
    const history = await readHelmHistory({ ...site, spec: { ...spec, storageNamespace: namespace } }).catch(
      ignoring(403),
    );
    // An account that may not look there has only Flux's word.
    if (!history) return namespace;
    if (!exists(history)) continue;
    if (ofFlux.includes(namespace)) return namespace;
    if ((await readContent(site, history.at(-1) as HelmRevision)).namespace === spec.namespace) return namespace;
  }
  return undefined;
}
