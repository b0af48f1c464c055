import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { get } from 'node:https';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { bundleOf } from '../../src/model/input/file-bundle.js';
import { findProgram } from '../../src/support/programs.js';
import { widgetDefinition } from './kubernetes-objects.js';

export { namespace } from './kubernetes-objects.js';
export { bundleOf };

/** The variables that keep Helm, and Coppice's use of it, away from the user's own cluster, settings and caches. */
export const helmEnvironment = ({ folder, kubeconfig }) => ({
  KUBECONFIG: kubeconfig,
  KUBECACHEDIR: join(folder, 'kube-cache'),
  HELM_CACHE_HOME: join(folder, 'helm-cache'),
  HELM_CONFIG_HOME: join(folder, 'helm-config'),
  HELM_DATA_HOME: join(folder, 'helm-data'),
  DOCKER_CONFIG: join(folder, 'docker'),
});

/** The folder of the Helm with this major version. It is asked for by a name that PATH cannot have another version of. */
export async function helmFolder(major, onInstall?) {
  const version = { 3: '3.19.0', 4: '4.2.0' }[major];
  return dirname(await findProgram(`helm-${version}`, { name: 'kubernetes-helm', version }, onInstall));
}

/** Helm, as a person would run it. */
export async function helm(...args) {
  return (await execa(await findProgram('helm', { name: 'kubernetes-helm', version: '4.2.0' }), args)).stdout;
}

/** The files of a chart that installs whatever its value `objects` lists. */
export const chartText = (name = 'any', metadata = {}, more = {}) => ({
  'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0', ...metadata }),
  'templates/all.yaml': '{{- range .Values.objects }}\n---\n{{ toYaml . }}\n{{- end }}\n',
  ...more,
});

export function writeFiles(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

export const configMap = (namespace, name, metadata = {}, data = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace, name, ...metadata },
  data,
});

/** A Pod that Helm waits for until the test ends it. */
export const hookPod = (namespace, name, event) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { namespace, name, annotations: { 'helm.sh/hook': event } },
  spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] },
});

/** An item whose release has these objects, or else one ConfigMap of its own name. */
export function release(space, name, { objects = [configMap(space, name)], helm = {}, ...fields } = {}) {
  const spec = { chart: 'any', chartFiles: bundleOf(chartText()), namespace: space, createNamespace: true };
  return { name, ...fields, helm: { ...spec, values: { objects }, ...helm } };
}

export const widgetCrd = (group) => widgetDefinition(`${group}.test`);

export const widget = (group, namespace, name, metadata = {}) => ({
  apiVersion: `${group}.test/v1`,
  kind: 'Widget',
  metadata: { namespace, name, ...metadata },
});

/** The sorted names of the objects in what `helm get manifest` prints. */
export const namesIn = (manifest) => [...manifest.matchAll(/^ {2}name: "?([\w.-]+)/gm)].map(([, name]) => name).sort();

/** The status of each revision that Helm has on record, oldest first. */
export async function revisionsOf(cluster, namespace, release) {
  const path = `/api/v1/namespaces/${namespace}/secrets?labelSelector=owner%3Dhelm,name%3D${release}`;
  return (await cluster.request('GET', path)).body.items.map(({ metadata }) => metadata.labels.status);
}

/** Resolves to a function that gives the ConfigMaps whose deletion has begun since, in the API server's own order. */
export async function watchDeletions(cluster, namespace, since?) {
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const resourceVersion = since ?? (await cluster.request('GET', path)).body.metadata.resourceVersion;
  const options = {
    ca: readFileSync(join(cluster.folder, 'apiserver.crt')),
    headers: { authorization: `Bearer ${cluster.tokens.admin}` },
  };
  const [response] = await once(
    get(`${cluster.server}${path}?watch=1&resourceVersion=${resourceVersion}`, options),
    'response',
  );
  const names = new Set();
  createInterface(response)
    .on('line', (line) => {
      const { type, object } = JSON.parse(line);
      if (type === 'DELETED' || object.metadata.deletionTimestamp) names.add(object.metadata.name);
    })
    // The watch ends with the cluster.
    .on('error', () => {});
  return () => [...names];
}

/**
 * Serves packaged charts, `{ name, version, archive }`, on loopback: as a chart repository at `url`, and as an OCI
 * registry at `registry`.
 */
export async function serveCharts(charts) {
  const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
  const routes = new Map([['/v2/', { type: 'application/json', body: '{}' }]]);
  const entries = {};
  for (const { name, version, archive } of charts) {
    const file = `${name}-${version}.tgz`;
    entries[name] = [...(entries[name] ?? []), { apiVersion: 'v2', name, version, urls: [file] }];
    routes.set(`/${file}`, { type: 'application/gzip', body: archive });

    const blob = (mediaType, body) => {
      routes.set(`/v2/charts/${name}/blobs/${digestOf(body)}`, { type: 'application/octet-stream', body });
      return { mediaType, digest: digestOf(body), size: Buffer.byteLength(body) };
    };
    const type = 'application/vnd.oci.image.manifest.v1+json';
    const body = JSON.stringify({
      schemaVersion: 2,
      mediaType: type,
      config: blob('application/vnd.cncf.helm.config.v1+json', JSON.stringify({ apiVersion: 'v2', name, version })),
      layers: [blob('application/vnd.cncf.helm.chart.content.v1.tar+gzip', archive)],
    });
    for (const tag of [version, digestOf(body)]) routes.set(`/v2/charts/${name}/manifests/${tag}`, { type, body });
    const tags = entries[name].map((entry) => entry.version);
    routes.set(`/v2/charts/${name}/tags/list`, { type: 'application/json', body: JSON.stringify({ name, tags }) });
  }
  routes.set('/index.yaml', { type: 'text/yaml', body: JSON.stringify({ apiVersion: 'v1', entries }) });

  const server = createServer((request, response) => {
    const route = routes.get(request.url.split('?')[0]);
    if (!route) return response.writeHead(404).end();
    const { type, body } = route;
    const headers = {
      'content-type': type,
      'content-length': Buffer.byteLength(body),
      'docker-content-digest': digestOf(body),
    };
    response.writeHead(200, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return {
    url: `http://${host}`,
    registry: `oci://${host}/charts`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
