import { expect, test } from 'vitest';
import { parametersLeftOut, slipInReading } from '../../../src/model/plan/slips.js';

const read = (files, environment?) => ({ readFrom: { files, environment } });

test.for([
  ['a file that is emptied', read({ 'm/db.yaml': true }), read({ 'm/db.yaml': false }), 'm/db.yaml is now empty'],
  [
    'the same, in another checkout',
    read({ '/1/db.yaml': true }),
    read({ '/2/db.yaml': false }),
    '/2/db.yaml is now empty',
  ],
  ['an empty file, where the last files are unknown', {}, read({ 'db.yaml': false }), 'db.yaml is now empty'],
  ['a file that stays empty', read({ 'a/x.yaml': false, 'b/x.yaml': true }), read({ 'a/x.yaml': false }), undefined],
  ['a new empty file', read({ 'a.yaml': true }), read({ 'a.yaml': true, 'b.yaml': false }), undefined],
  ['a file that is removed', read({ 'a.yaml': true, 'b.yaml': true }), read({ 'a.yaml': true }), undefined],
  ['no environment', read({}, 'prod'), read({}), 'the last run had --environment prod, and this one has none'],
  [
    'another environment',
    read({}, 'prod'),
    read({}, 'default'),
    'the last run had --environment prod, and this one has default',
  ],
])('%s', ([, last, now, slip]) => {
  expect(slipInReading(last, now)).toBe(slip);
});

test.for([
  [{ set: { cache: 'true' } }, {}, { cache: 'true' }],
  [{ set: { cache: 'true' } }, { parameters: { cache: false } }, {}],
  [{ parameters: { cache: true, gone: 1 } }, { set: { 'db.port': '1' } }, { cache: true }],
  [{ set: { 'db.port': '2' } }, { set: { 'db.host': 'a' } }, { 'db.port': '2' }],
  [{ set: { 'db.port': '2' } }, { parameters: { db: {} } }, {}],
])('after %j, %j leaves out %j', ([last, now, leftOut]) => {
  expect(parametersLeftOut(last, now, { cache: false, db: { host: '', port: 1 } })).toEqual(leftOut);
});
