import { objectsIn } from './kubernetes-objects.js';

/**
 * Manifests of common kinds whose optional parts are drawn from `dice`. A draw is kept from one version to the next
 * with a probability of two thirds, so that successive versions differ as they do after an ordinary edit.
 */
export function editedManifests(dice, name) {
  const draws = new Map();
  const pick = (id, ...choices) => {
    if (!draws.has(id)) draws.set(id, dice.pick([...choices.keys()]));
    return choices[draws.get(id)];
  };
  const maybe = (id, ...choices) => pick(id, undefined, ...choices);
  const some = (id, entries) => {
    const chosen = entries.filter((_, index) => pick(`${id}/${index}`, false, true));
    return chosen.length > 0 ? chosen : undefined;
  };
  const map = (id, ...values) => {
    const keys = some(id, ['a', 'b', 'c']);
    return keys && Object.fromEntries(keys.map((key) => [key, pick(`${id}/${key}`, ...values)]));
  };

  const container = (id) => ({
    name: id.split('/').at(-1),
    image: pick(`${id}/image`, 'example.test/app:1', 'example.test/app:2'),
    args: maybe(`${id}/args`, ['--a'], ['--a', '--b']),
    env: some(`${id}/env`, [
      { name: 'MODE', value: pick(`${id}/mode`, 'test', 'live') },
      {
        name: 'HOST',
        ...pick(`${id}/host`, { value: 'h' }, { valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }),
      },
    ]),
    envFrom: some(`${id}/envFrom`, [{ configMapRef: { name: 'one' } }, { secretRef: { name: 'two' } }]),
    ports: maybe(`${id}/ports`, [{ name: 'http', containerPort: 80 }], [{ name: 'http', containerPort: 8080 }]),
    resources: maybe(`${id}/resources`, { limits: { cpu: 1 } }, { requests: { memory: '1024Mi' } }),
    securityContext: maybe(`${id}/security`, { runAsUser: 1 }, { runAsNonRoot: true }),
    livenessProbe: maybe(`${id}/probe`, { httpGet: { port: 80 } }, { tcpSocket: { port: 80 }, periodSeconds: 3 }),
  });
  const template = (id, more = {}) => ({
    metadata: { labels: { app: name, ...map(`${id}/podLabels`, '1', '2') }, annotations: map(`${id}/podNotes`, '1') },
    spec: {
      containers: [container(`${id}/main`), ...(maybe(`${id}/sidecar`, [container(`${id}/sidecar`)]) ?? [])],
      initContainers: maybe(`${id}/inits`, [{ ...container(`${id}/init`), livenessProbe: undefined }]),
      volumes: some(`${id}/volumes`, [
        { name: 'data', ...pick(`${id}/source`, {}, { emptyDir: {} }, { configMap: { name: 'one' } }) },
        { name: 'keys', secret: { secretName: 'two' } },
      ]),
      nodeSelector: map(`${id}/nodes`, 'x', 'y'),
      tolerations: some(`${id}/tolerations`, [
        { key: 'a', operator: 'Exists' },
        { key: 'b', value: '1' },
      ]),
      ...more,
    },
  });
  const selector = { matchLabels: { app: name } };
  const rolling = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 2 } };
  const RBAC = 'rbac.authorization.k8s.io';
  const backend = (service) => ({ service: { name: service, port: { number: 80 } } });

  const kinds = () => [
    [
      'apps/v1',
      'Deployment',
      {
        spec: {
          replicas: maybe('d/replicas', 0, 3),
          strategy: maybe('d/strategy', { type: 'Recreate' }, rolling),
          selector,
          template: template('d'),
        },
      },
    ],
    [
      'apps/v1',
      'StatefulSet',
      { spec: { replicas: maybe('s/replicas', 2), serviceName: name, selector, template: template('s') } },
    ],
    ['apps/v1', 'DaemonSet', { spec: { minReadySeconds: maybe('ds/ready', 5), selector, template: template('ds') } }],
    [
      'batch/v1',
      'CronJob',
      {
        spec: {
          schedule: pick('c/schedule', '@daily', '@hourly'),
          suspend: maybe('c/suspend', true),
          jobTemplate: { spec: { template: template('c', { restartPolicy: 'Never' }) } },
        },
      },
    ],
    [
      'v1',
      'Service',
      {
        spec: {
          type: maybe('v/type', 'ClusterIP', 'NodePort', 'LoadBalancer'),
          sessionAffinity: maybe('v/affinity', 'ClientIP'),
          selector: { app: name, ...map('v/selector', '1') },
          ports: [
            { name: 'http', port: pick('v/port', 80, 81), targetPort: maybe('v/target', 8080, 'http') },
            ...(some('v/more', [{ name: 'tls', port: 443 }]) ?? []),
          ],
        },
      },
    ],
    ['v1', 'ConfigMap', { data: map('m/data', 'x', 'y') }],
    ['v1', 'Secret', { data: map('t/data', 'eA==', 'eQ==') }],
    [
      'v1',
      'ServiceAccount',
      {
        imagePullSecrets: some('a/pull', [{ name: 'a' }, { name: 'b' }]),
        automountServiceAccountToken: maybe('a/mount', false),
      },
    ],
    [
      `${RBAC}/v1`,
      'Role',
      {
        rules: some(
          'r/rules',
          ['pods', 'secrets'].map((kind) => ({ apiGroups: [''], resources: [kind], verbs: ['get'] })),
        ),
      },
    ],
    [
      'networking.k8s.io/v1',
      'Ingress',
      {
        spec: {
          defaultBackend: backend(pick('i/backend', 'a', 'b')),
          tls: maybe('i/tls', [{ secretName: 'two' }]),
          rules: maybe('i/rules', [{ host: 'example.test' }]),
        },
      },
    ],
  ];

  return {
    edit() {
      for (const id of [...draws.keys()]) if (dice.chance(1 / 3)) draws.delete(id);
    },
    manifests: (namespace) =>
      kinds().map(([apiVersion, kind, content]) => {
        const object = objectsIn(namespace).object(apiVersion, kind, name, content);
        Object.assign(object.metadata, {
          labels: map(`${kind}/labels`, '1', '2'),
          annotations: map(`${kind}/notes`, '1'),
        });
        return JSON.parse(JSON.stringify(object));
      }),
  };
}
