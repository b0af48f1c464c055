import { existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { PermanentError } from '../../../src/model/core/permanent-error.js';
import { commandProvider } from '../../../src/providers/command/index.js';
import { withScratchFolder } from '../../../src/support/processes/scratch-folder.js';
import { linesOf, temporaryFolder } from '../../helpers/processes.js';

const SECRETS = ['COPPICE_ENCRYPTION_KEY', 'COPPICE_DATABASE_URL', 'COPPICE_WEBHOOK_SECRET', 'TEMPORAL_API_KEY'];
for (const name of [...SECRETS, 'ORDINARY']) vi.stubEnv(name, 'set');

const provider = commandProvider({ allowCommands: true });
const sh = (script, ...args) => ['sh', '-c', script, 'sh', ...args];
const file = (text, executable?) => ({ base64: Buffer.from(text).toString('base64'), executable });
const step = (spec) => ({
  installation: 'shop',
  name: 'data/base',
  spec: { apply: ['true'], delete: ['true'], ...spec },
  signal: new AbortController().signal,
  deadline: Date.now() + 60_000,
  onLock() {},
});
const applyError = (spec) => provider.apply(step(spec)).catch((error) => error);

describe('a command', () => {
  test('gets its arguments as they are, in its folder', async (context) => {
    const cwd = temporaryFolder(context);
    const args = ['two words', '$(touch x); `touch y`', '*', '', 'grüß', 8080, true, { a: [1] }];
    await provider.apply(step({ cwd, apply: sh('printf "%s\\n" "$@" > args', ...args) }));
    expect(linesOf(join(cwd, 'args'))).toEqual([...args.slice(0, 5), '8080', 'true', '{"a":[1]}']);
    expect(readdirSync(cwd)).toEqual(['args']);
  });

  test("knows its item, and not the worker's secrets", async (context) => {
    const cwd = temporaryFolder(context);
    expect(await provider.delete(step({ cwd, delete: sh('env > env') }))).toBe('gone');
    const env = linesOf(join(cwd, 'env'));
    expect(env).toEqual(
      expect.arrayContaining(['COPPICE_INSTALLATION=shop', 'COPPICE_ITEM=data/base', 'ORDINARY=set']),
    );
    expect(env.filter((line) => SECRETS.includes(line.split('=')[0]))).toEqual([]);
  });

  test('gets its env, which is part of what a deletion does', async (context) => {
    const cwd = temporaryFolder(context);
    const env = { PASSWORD: 'a b$c', PORT: 80, COPPICE_ITEM: 'other' };
    const { spec } = step({ cwd, env, delete: sh('echo "$PASSWORD $PORT $COPPICE_ITEM" > env') });
    await provider.delete(step(spec));
    expect(linesOf(join(cwd, 'env'))).toEqual(['a b$c 80 data/base']);
    expect(provider.footprint(spec)).not.toEqual(provider.footprint({ ...spec, env: { PORT: 81 } }));
    expect(provider.footprint({ ...spec, env: {} })).toEqual({ delete: spec.delete, cwd });
  });

  test('runs from a copy of its contents, which is removed afterwards', async () => {
    const script = '#!/bin/sh\nprintf \'["%s", "%s"]\' "$(cat data/text)" "$PWD" > "$COPPICE_OUTPUT"';
    const contents = { 'run.sh': file(script, true), 'data/text': file('stored') };
    const { output } = await provider.apply(step({ apply: ['./run.sh'], cwd: '/no/longer/there', contents }));
    expect(output[0]).toBe('stored');
    expect(existsSync(output[1])).toBe(false);
  });

  test.each([
    ['nothing', 'true', undefined],
    ['an empty line', 'echo > "$COPPICE_OUTPUT"', undefined],
    ['JSON with a BOM and CRLF', `printf '\\357\\273\\277{"a": 1}\\r\\n' > "$COPPICE_OUTPUT"`, { a: 1 }],
  ])('may write %s as its output', async (_, script, output) => {
    expect(await provider.apply(step({ apply: sh(script) }))).toEqual({ output });
  });

  test.each([
    ['echo "password=hunter2" > "$COPPICE_OUTPUT"', /is not JSON/],
    ['head -c 1048577 /dev/zero > "$COPPICE_OUTPUT"', /more than 1 MiB/],
    ['mkfifo "$COPPICE_OUTPUT"', /ordinary file/],
  ])('fails for good on the output of: %s', async (script, message) => {
    const error = await applyError({ apply: sh(script) });
    expect(error).toBeInstanceOf(PermanentError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('hunter2');
  });

  test('that fails is retried, and its reason is the end of its error output', async () => {
    const error = await applyError({ apply: sh('seq 100000 >&2; printf "\\033[31mdisk full\\033[0m\\n" >&2; exit 3') });
    expect(error).not.toBeInstanceOf(PermanentError);
    expect(error.message).toMatch(/^sh exited with status 3: \.\.\. 99\d{3}\n[\d\n]+100000\ndisk full$/);
  });

  test('that a signal ends has not deleted anything', async () => {
    await expect(provider.delete(step({ delete: sh('kill -9 $$') }))).rejects.toThrow('status 137');
  });

  test.for([
    [{ apply: ['coppice-no-such-program'] }, /coppice-no-such-program is not on PATH/],
    [{ apply: ['./missing.sh'] }, /missing.sh .*was not found/],
    [{ apply: ['./plain.sh'] }, /plain.sh is not executable/],
    [{ cwd: '/no/such/folder' }, /the folder \/no\/such\/folder does not exist/],
    [{ apply: ['echo', 'imported\0value'] }, /NUL character/],
  ])('cannot start: %j', async ([spec, message], context) => {
    const cwd = temporaryFolder(context);
    writeFileSync(join(cwd, 'plain.sh'), 'true');
    const error = await applyError({ cwd, ...spec });
    expect(error).toBeInstanceOf(PermanentError);
    expect(error.message).toMatch(message);
  });

  test('does not run on a worker without --allow-commands', async (context) => {
    const cwd = temporaryFolder(context);
    const refusing = commandProvider({});
    const touch = step({ cwd, apply: ['touch', 'ran'], delete: ['touch', 'ran'] });
    expect([refusing.refusal, provider.refusal]).toEqual([expect.stringContaining('--allow-commands'), undefined]);
    await expect(refusing.apply(touch)).rejects.toThrow('--allow-commands');
    await expect(refusing.delete(touch)).rejects.toThrow('--allow-commands');
    expect(readdirSync(cwd)).toEqual([]);
  });
});

describe("a command's spec", () => {
  test.each([
    [{ apply: './db.sh create' }, /expected a list/],
    [{ apply: [] }, /expected the program/],
    [{ delete: undefined }, /expected a list/],
    [{ apply: ['echo', { a: 'b' }] }, /in quotes/],
    [{ cwd: 'relative' }, /absolute folder/],
    [{ files: ['db.sh'] }, /send them in "contents"/],
  ])('is refused: %j', (spec, message) => {
    expect(provider.schema.safeParse(step(spec).spec).error.issues[0].message).toMatch(message);
  });

  test('has a footprint of its delete arguments and folder, and an essence without the folder', () => {
    const spec = { apply: ['up'], delete: ['down', 1], cwd: '/a' };
    expect(provider.footprint({ ...spec, apply: ['other'], delete: ['down', '1'] })).toEqual(provider.footprint(spec));
    expect(provider.footprint({ ...spec, cwd: '/b' })).not.toEqual(provider.footprint(spec));
    expect(provider.essence({ ...spec, cwd: '/b' })).toEqual(provider.essence(spec));
    expect(provider.essence({ ...spec, apply: ['other'] })).not.toEqual(provider.essence(spec));
  });
});

describe('a scratch folder', () => {
  test('is private, and is removed after a failure too', async () => {
    const fail = async (folder) => Promise.reject({ folder, mode: statSync(folder).mode & 0o777 });
    const { folder, mode } = await withScratchFolder({ a: file('a') }, fail).catch((seen) => seen);
    expect([mode, existsSync(folder)]).toEqual([0o700, false]);
  });

  test('takes no file that would land outside it, or on another', async (context) => {
    const outside = temporaryFolder(context);
    const bundles = [[join(outside, 'x')], [`../../../../..${outside}/x`], ['a', 'a/b'], ['a/b', 'a']];
    for (const paths of bundles) {
      const bundle = Object.fromEntries(paths.map((path) => [path, file('x')]));
      await expect(withScratchFolder(bundle, async () => {})).rejects.toThrow(PermanentError);
    }
    expect(readdirSync(outside)).toEqual([]);
  });
});
