import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { readDocuments } from '../../src/formats/read.js';
import { findProgram } from '../../src/support/programs.js';
import { folderOf } from '../helpers/files.js';

const SAMPLES = fileURLToPath(new URL('../fixtures/manifests', import.meta.url));
const REAL_INPUT = fileURLToPath(new URL('../../../shared/real-input', import.meta.url));

const kubectl = await findProgram('kubectl', { name: 'kubernetes-client', version: '1.34.3' });
const home = folderOf({ kubeconfig: { apiVersion: 'v1', kind: 'Config' } });

/** An empty local patch makes kubectl print what it read, without a server. */
async function asKubectlReads(path) {
  const args = ['patch', '--local', '--type=merge', '--patch={}', '--recursive', '--filename', path, '--output=json'];
  const { stdout } = await execa(kubectl, args, { env: { KUBECONFIG: join(home, 'kubeconfig'), HOME: home } });
  return JSON.parse(`[${stdout.replaceAll('\n}\n{', '},{')}]`);
}

async function expectSameObjects(path, count) {
  const [ours, theirs] = await Promise.all([readDocuments([path]), asKubectlReads(path)]);
  expect(ours).toHaveLength(count);
  expect(ours).toEqual(theirs);
}

test.concurrent.each([
  ['as they are', (text) => text],
  ['with a byte-order mark and CRLF', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['as UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
])('the samples, saved %s, give the objects that kubectl reads', async (_, save) => {
  const files = readdirSync(SAMPLES).map((name) => [name, save(readFileSync(join(SAMPLES, name), 'utf8'))]);
  await expectSameObjects(folderOf(Object.fromEntries(files)), 10);
});

test.concurrent('kube-prometheus and ingress-nginx give the objects that kubectl reads', async ({ skip }) => {
  skip(!existsSync(REAL_INPUT), `${REAL_INPUT} is absent`);
  await expectSameObjects(join(REAL_INPUT, 'kube-prometheus'), 131);
  await expectSameObjects(join(REAL_INPUT, 'ingress-nginx.yaml'), 19);
});
