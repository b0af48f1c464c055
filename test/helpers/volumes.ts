import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { objectsIn } from './kubernetes-objects.js';

/** The controllers that bind a claim, delete a released volume's folder, and make a StatefulSet's claims. */
export const WITH_VOLUMES = [
  ...['namespace', 'garbage-collector', 'deployment', 'replicaset', 'serviceaccount', 'statefulset'],
  ...['persistentvolume-binder', 'persistentvolume-protection', 'persistentvolumeclaim-protection'],
];

const STORAGE = { accessModes: ['ReadWriteOnce'], storageClassName: '' };

export const claimSpec = { ...STORAGE, resources: { requests: { storage: '1Mi' } } };

export const claim = (namespace, name) =>
  objectsIn(namespace).object('v1', 'PersistentVolumeClaim', name, { spec: claimSpec });

/** It makes the claims `data-NAME-0` and so on. Its Pods never get ready, so it starts them all at once. */
export function statefulSet(namespace, name, persistentVolumeClaimRetentionPolicy, replicas = 1) {
  const its = objectsIn(namespace);
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claimSpec }];
  const own = {
    serviceName: name,
    podManagementPolicy: 'Parallel',
    volumeClaimTemplates,
    persistentVolumeClaimRetentionPolicy,
  };
  return its.object('apps/v1', 'StatefulSet', name, { spec: { ...its.deployment(name, {}, replicas).spec, ...own } });
}

export const mountingClaim = (claimName) => ({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });

/** A real folder, with a volume that is reserved for this claim. The controller manager deletes only folders under /tmp. */
export async function makeVolume(cluster, namespace, name, { onTestFinished }) {
  const folder = mkdtempSync('/tmp/coppice-volume-');
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: folder.slice('/tmp/'.length).toLowerCase() },
    spec: {
      ...STORAGE,
      capacity: { storage: '1Mi' },
      hostPath: { path: folder },
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { namespace, name },
    },
  });
  return {
    folder,
    exists: () => existsSync(folder),
    isBound: async () => (await cluster.get(claim(namespace, name)))?.status.phase === 'Bound',
  };
}

/** A chart's template whose password is new at each rendering. */
export const GENERATED_LOGIN = `
apiVersion: v1
kind: Secret
metadata: { name: login }
stringData: { password: {{ randAlphaNum 20 | quote }} }
`;
