// What a live object says about the deployers that count it as theirs.
import { STORE_MARK } from './creator.js';
import type { Metadata } from './object.js';
import { releaseNamedBy } from './provenance.js';

/** The labels and annotations in which a deployer names the owner of an object. */
const MARKS: [field: 'labels' | 'annotations', key: string, owner: string][] = [
  ['annotations', STORE_MARK, 'the Coppice store'],
  ['labels', 'kustomize.toolkit.fluxcd.io/name', 'the Flux Kustomization'],
  ['labels', 'helm.toolkit.fluxcd.io/name', 'the Flux HelmRelease'],
  ['labels', 'resourceset.fluxcd.controlplane.io/name', 'the Flux ResourceSet'],
  ['annotations', 'argocd.argoproj.io/tracking-id', 'the Argo CD Application'],
  ['labels', 'kapp.k14s.io/app', 'the kapp app'],
  ['annotations', 'config.k8s.io/owning-inventory', 'the inventory'],
  ['annotations', 'kluctl.io/discriminator', 'the kluctl deployment'],
  ['labels', 'kluctl.io/discriminator', 'the kluctl deployment'],
  ['labels', 'instance.timoni.sh/name', 'the Timoni instance'],
  ['annotations', 'resources.gardener.cloud/origin', "Gardener's ManagedResource"],
  ['annotations', 'objectset.rio.cattle.io/id', 'the Fleet bundle'],
];

/** Argo CD may track by a label that charts set too, so only its field manager tells. */
const ARGO_MANAGER = /^argocd-(application-)?controller$/;

export const releaseAsDeployer = ({ namespace, release }: { namespace: string; release: string }): string =>
  `the Helm release ${namespace}/${release}`;

/** Describes each deployer that the object names, such as "the Helm release shop/db". */
export function deployersOf(metadata: Metadata): string[] {
  const found = MARKS.flatMap(([field, key, owner]) => {
    const name = metadata[field]?.[key];
    return name ? `${owner} ${String(name).split(':')[0]}` : [];
  });
  const release = releaseNamedBy('', metadata);
  if (release) found.push(releaseAsDeployer(release));
  const isArgos = metadata.managedFields?.some(
    ({ manager, subresource, fieldsV1 }) =>
      ARGO_MANAGER.test(manager) && !subresource && JSON.stringify(fieldsV1).includes('"f:app.kubernetes.io/instance"'),
  );
  if (isArgos) found.push('Argo CD');
  return found;
}
