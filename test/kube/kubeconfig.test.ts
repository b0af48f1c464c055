import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { closeConnections, connectKube } from '../../src/kube/api/connect.js';

const folder = mkdtempSync(join(tmpdir(), 'coppice-kubeconfig-'));
const read = (name, encoding = 'utf8') => readFileSync(join(folder, name), encoding);

function issue(name, issuer?, ...more) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', `${name}.key`];
  const signer = issuer ? ['-CA', `${issuer}.pem`, '-CAkey', `${issuer}.key`] : [];
  const args = ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...signer, ...more];
  execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
}

const ANSWERS = {
  '/apis': { groups: [{ versions: [{ groupVersion: 'subresources.kubevirt.io/v1' }] }] },
  '/apis/subresources.kubevirt.io/v1': { resources: [{ name: 'guestfs', kind: '', namespaced: true, verbs: null }] },
};

let server;
beforeAll(async () => {
  issue('root');
  issue('intermediate', 'root');
  issue('server', 'intermediate', '-addext', 'subjectAltName=IP:127.0.0.1');
  server = createServer({ cert: read('server.pem'), key: read('server.key') }, (request, response) =>
    response.end(JSON.stringify(ANSWERS[request.url] ?? request.headersDistinct)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterEach(() => {
  closeConnections();
  vi.unstubAllEnvs();
});
afterAll(() => {
  server.close();
  rmSync(folder, { recursive: true });
});

const address = () => `https://127.0.0.1:${server.address().port}`;

function connectWith({ user = { token: 't' }, cluster = {} } = {}) {
  const config = {
    'current-context': 'test',
    clusters: [
      { name: 'unfinished', cluster: {} },
      { name: 'test', cluster: { server: address(), 'certificate-authority': 'intermediate.pem', ...cluster } },
    ],
    users: [{ name: 'test', user }],
    contexts: [
      { name: 'unrelated', context: { cluster: '', user: '', namespace: 'shop' } },
      { name: 'test', context: { cluster: 'test', user: 'test' } },
    ],
  };
  writeFileSync(join(folder, 'config'), JSON.stringify(config));
  vi.stubEnv('KUBECONFIG', join(folder, 'config'));
  return connectKube();
}

const headersWith = async (entries?) => (await connectWith(entries)).transport.request({ path: '/headers' });

test('an intermediate authority is trusted, and incomplete entries of other contexts do no harm', async () => {
  expect((await headersWith()).authorization).toEqual(['Bearer t']);
});

test('an authority that did not sign the certificate is still refused', async () => {
  issue('stranger', 'root');
  await expect(headersWith({ cluster: { 'certificate-authority': 'stranger.pem' } })).rejects.toThrow(/certificate/);
});

test('impersonation has its groups, uid and extras', async () => {
  const user = { as: 'dev', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'x.io/scope': ['read'] } };
  expect(await headersWith({ user })).toMatchObject({
    'impersonate-user': ['dev'],
    'impersonate-uid': ['7'],
    'impersonate-group': ['a', 'b'],
    'impersonate-extra-x.io%2fscope': ['read'],
  });
});

test('provideClusterInfo gives a credential plugin the cluster and its extension', async () => {
  const script = `echo "$KUBERNETES_EXEC_INFO" > '${folder}/info'; echo '{"status":{"token":"p"}}'`;
  const exec = { command: 'sh', args: ['-c', script], provideClusterInfo: true };
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { shootRef: { name: 'shop' } } }];
  expect((await headersWith({ user: { exec }, cluster: { extensions } })).authorization).toEqual(['Bearer p']);
  expect(JSON.parse(read('info')).spec.cluster).toEqual({
    server: address(),
    'certificate-authority-data': read('intermediate.pem', 'base64'),
    config: { shootRef: { name: 'shop' } },
  });
});

test('a kind whose verbs are null has none', async () => {
  const { resources } = await (await connectWith()).discovery.catalogue();
  expect(resources).toMatchObject([{ plural: 'guestfs', verbs: [] }]);
});
