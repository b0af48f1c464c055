import { expect, test } from 'vitest';
import { isMet } from '../../../src/providers/landscaper/checks.js';
import { compileJsonPath } from '../../../src/providers/landscaper/json-path.js';

const conditions = [
  { type: 'Ready', status: 'True' },
  { type: 'Stalled', status: 'False', reason: 'none' },
];
const OBJECT = { data: { 'tls.crt': 'x' }, status: { succeeded: 1, conditions } };

test.for([
  ['.status.succeeded', [1]],
  ['status.succeeded', [1]],
  ['{.data.tls\\.crt}', ['x']],
  ["$.data['tls.crt']", ['x']],
  ['.status.conditions[-1].type', ['Stalled']],
  ['.status.conditions[*].type', ['Ready', 'Stalled']],
  [".status.conditions[?(@.type == 'Ready')].status", ['True']],
  ['.status.conditions[?(@.type!="Ready")].status', ['False']],
  ['.status.conditions[?(@.reason)].type', ['Stalled']],
  ['.status.absent.deeper', []],
  ['..status', undefined],
  ['.status.conditions[?(@.count > 1)]', undefined],
])('the path %s finds %j', ([path, found]) => {
  expect(compileJsonPath(path)?.(OBJECT)).toEqual(found);
});

test.for([
  ['.status.succeeded', '==', [1], true],
  ['.status.succeeded', '==', ['1'], false],
  ['.status.succeeded', '!=', [2], true],
  ['.status.conditions[*].status', 'in', ['True'], false],
  ['.status.conditions[*].status', 'notin', ['Unknown'], true],
  ['.status.absent', '!=', [1], false],
  ['.status.absent', '!', [], true],
  ['.status.succeeded', '!', [], false],
  ['.status.succeeded', 'exists', [], true],
])('the requirement %s %s %j is met: %s', ([jsonPath, operator, values, expected]) => {
  expect(isMet({ jsonPath, operator, values: values.map((value) => ({ value })) }, OBJECT)).toBe(expected);
});
