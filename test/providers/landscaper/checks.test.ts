import { expect, test } from 'vitest';
import { isMet } from '../../../src/providers/landscaper/checks.js';
import { isJsonPath, select } from '../../../src/providers/landscaper/json-path.js';

const conditions = [
  { type: 'Ready', status: 'True', load: 2 },
  { type: 'Stalled', status: 'False', reason: 'none' },
];
const OBJECT = { data: { 'tls.crt': 'x', 'ca-bundle/1': 'y' }, status: { succeeded: 1, conditions } };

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
  ['.data.ca-bundle/1', ['y']],
  ['.data.*', ['x', 'y']],
  ['..reason', ['none']],
  ['.status.conditions[?(@.load > 1.5)].type', ['Ready']],
  ['.status.conditions[?(@.type == "a.b")]', []],
  ['.status.conditions[', undefined],
  ['{range .items[*]}', undefined],
])('the path %s finds %j', ([path, found]) => {
  expect(isJsonPath(path) ? select(path, OBJECT) : undefined).toEqual(found);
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
