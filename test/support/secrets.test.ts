import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { readSecret } from '../../src/support/secrets.js';
import { temporaryFolder } from '../helpers/processes.js';

afterEach(() => vi.unstubAllEnvs());

test.for([
  ['hunter2\n', 'hunter2'],
  ['\uFEFFhunter2\r\n', 'hunter2'],
  [' spaces stay ', ' spaces stay '],
  ['-----BEGIN-----\nabc\n-----END-----\n', '-----BEGIN-----\nabc\n-----END-----\n'],
])('the file %j gives %j', ([text, value], context) => {
  const folder = temporaryFolder(context);
  writeFileSync(join(folder, 'DB'), text);
  vi.stubEnv('COPPICE_SECRETS_DIR', folder);
  expect(readSecret('DB')).toEqual({ value });
  vi.stubEnv('COPPICE_SECRET_DB', 'from the variable');
  expect(readSecret('DB')).toEqual({ value: 'from the variable' });
});

test('an empty variable is a missing secret, and the error says where it is looked for', () => {
  vi.stubEnv('COPPICE_SECRET_DB', '');
  expect(readSecret('DB').missing).toMatch(/secret DB is missing.*COPPICE_SECRET_DB.*COPPICE_SECRETS_DIR/);
});
