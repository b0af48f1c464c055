import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { flatten } from '../../../src/model/input/flatten.js';
import { escapePlaceholders, importsUsedIn, substituteImports } from '../../../src/model/input/template.js';

describe('substituteImports', () => {
  const values = { port: 5432, db: { host: 'h', 'tls.crt': 'c', ips: ['a'] }, sly: '${{ imports.port }}' };

  test.each([
    ['${{ imports.port }}', 5432],
    ['${{imports.port}}', 5432],
    ['${{ imports.port | string }}', '5432'],
    ['${{ imports.db.host }}:${{ imports.port }}', 'h:5432'],
    ['${{ imports.db["tls.crt"] }}${{ imports.db.ips[0] }}', 'ca'],
    ['ips=${{ imports.db.ips }}', 'ips=["a"]'],
    ['${{ imports.sly }}', '${{ imports.port }}'],
    ['$${{ imports.port }}', '${{ imports.port }}'],
    ['$$${{ imports.port }}', '$5432'],
    ['$${{ github.sha }} ${{ github.sha }} $$', '$${{ github.sha }} ${{ github.sha }} $$'],
    ['${{ imports.absent }}', ''],
    [{ '${{ imports.port }}': ['${{ imports.db.ips }}'] }, { 5432: [['a']] }],
  ])('%j gives %j', (spec, expected) => {
    expect(substituteImports(spec, values)).toEqual(expected);
  });

  test('fails where a path leads nowhere, without showing the value', () => {
    expect(() => substituteImports('${{ imports.db.user }}', values)).toThrow(/^the import db has no user$/);
  });
});

test('importsUsedIn lists each import once, and no escaped one', () => {
  const spec = { a: ['${{ imports.x.y }}', '$${{ imports.no }}'], '${{ imports.k }}': '${{ imports.x }}' };
  expect(importsUsedIn(spec)).toEqual(['x', 'k']);
});

const trickyText = fc
  .array(fc.constantFrom('$', '${{', '{{', '}}', ' ', 'imports.v', 'parameters.p', '${{ imports.v }}', 'x'))
  .map((parts) => parts.join(''));

test('escaped text comes back as it was', () => {
  fc.assert(
    fc.property(trickyText, (text) => substituteImports(escapePlaceholders(text), { v: 'V' }) === text),
    { seed: 1, numRuns: 500 },
  );
});

test('the text of a parameter or an import is never substituted again', () => {
  const use = ['${{ parameters.p }}', '${{ parameters.p }}${{ imports.v }}${{ parameters.p }}'];
  const items = [
    { name: 'a', exports: { v: 'v' }, thing: {} },
    { name: 'b', imports: ['v'], thing: use },
  ];
  const check = (p, v) => {
    const flat = flatten({ name: 'x', parameters: { p }, items }, { parameters: {} }, ['thing']);
    expect(substituteImports(flat.items[1].spec, { v })).toEqual([p, p + v + p]);
  };
  fc.assert(fc.property(trickyText, trickyText, check), { seed: 2, numRuns: 300 });
});
