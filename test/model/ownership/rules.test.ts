import { describe, expect, test } from 'vitest';
import { decideApply, recordOfApplied } from '../../../src/model/ownership/apply.js';
import { decideOrphan } from '../../../src/model/ownership/delete.js';
import { undoing } from '../../../src/model/ownership/rollback.js';
import { decideRestore, declaredBefore } from '../../../src/model/ownership/snapshot.js';

const record = (name, fields = {}) => ({ key: name, name, type: 't', edges: [], spec: 's', state: 'ready', ...fields });
const claim = (fields = {}, more = {}) => ({ key: 'x', installation: 'other', record: record('y', fields), ...more });

describe('an orphan', () => {
  const alone = { record: record('x'), leaveInPlace: false, neededBy: [], sharers: [], coverers: [], aliases: [] };

  test.for([
    ['that nothing else claims is deleted', {}, 'lastClaim', 'delete'],
    ['that was forgotten is left alone', { record: undefined }, 'forgotten', 'abandon'],
    ['that a shared thing needs is held', { neededBy: [record('y')] }, 'neededBySharedThing', 'hold'],
    [
      'that is needed and shared is held',
      { neededBy: [record('y')], sharers: [claim()] },
      'neededBySharedThing',
      'hold',
    ],
    [
      'that another installation shares is released',
      { sharers: [claim()] },
      'sharedWithAnotherInstallation',
      'release',
    ],
    [
      'that is shared is released, though it is to be abandoned',
      { sharers: [claim()], leaveInPlace: true },
      'sharedWithAnotherInstallation',
      'release',
    ],
    ['that another record covers is left to that', { coverers: [claim()] }, 'partOfAnotherThing', 'release'],
    ['with a second key is left to that', { aliases: [claim()] }, 'recordedUnderAnotherKey', 'release'],
    ['that is to stay is abandoned', { leaveInPlace: true }, 'leftInPlace', 'abandon'],
  ])('%s', ([, facts, rule, action]) => {
    expect(decideOrphan({ ...alone, ...facts })).toMatchObject({ rule, action });
  });
});

describe('a declared thing', () => {
  const fresh = { declared: record('x'), action: 'create', sharers: [], mayOverwrite: false, isObservable: false };
  const deleting = (fields, isRunning) => ({ sharers: [claim({ state: 'deleting', ...fields }, { isRunning })] });
  const different = [claim({ spec: 'other' })];

  test.for([
    ['that is new is applied', {}, 'needsApply', 'apply'],
    ['whose import has no value fails', { missingImport: 'no url' }, 'importHasNoValue', 'fail'],
    ['that a run elsewhere is deleting waits', deleting({}, true), 'beingDeletedElsewhere', 'wait'],
    ['whose deletion elsewhere is stuck fails', deleting({ stuck: 'denied' }, true), 'beingDeletedElsewhere', 'fail'],
    ['whose deletion elsewhere has no run fails', deleting({}, false), 'beingDeletedElsewhere', 'fail'],
    ['that is shared with another spec fails', { sharers: different }, 'sharedWithDifferentSpec', 'fail'],
    ['that is shared with other values fails', { sharers: [claim()], values: 'v' }, 'sharedWithDifferentSpec', 'fail'],
    ['that may overwrite a sharer is applied', { sharers: different, mayOverwrite: true }, 'needsApply', 'apply'],
    ['that a sharer has applied is joined', { sharers: [claim()] }, 'appliedByAnotherInstallation', 'join'],
    ['that a sharer left dirty is applied', { sharers: [claim({ state: 'applying' })] }, 'needsApply', 'apply'],
    ['that is shared and observable is applied', { sharers: [claim()], isObservable: true }, 'needsApply', 'apply'],
    ['whose imports are the same is kept', { record: record('x'), action: 'imports' }, 'alreadyAsDeclared', 'keep'],
    ['whose imports differ is applied', { record: record('x'), action: 'imports', values: 'v' }, 'needsApply', 'apply'],
    [
      'that is dirty is applied',
      { record: record('x', { state: 'applying' }), action: 'update' },
      'needsApply',
      'apply',
    ],
    [
      'that is a changed member is applied',
      { declared: record('x', { memberOf: 'r' }), record: record('x'), action: 'update' },
      'needsApply',
      'apply',
    ],
    ['that has drifted is applied', { record: record('x'), action: 'repair' }, 'needsApply', 'apply'],
  ])('%s', ([, facts, rule, action]) => {
    expect(decideApply({ ...fresh, ...facts })).toMatchObject({ rule, action });
  });

  test("that joins takes the sharer's handle, and one that is adopted remembers when", () => {
    expect(recordOfApplied({ ...fresh, sharers: [claim({ handle: 'h' })] }, undefined, 3).handle).toBe('h');
    expect(recordOfApplied(fresh, { adopted: true, found: { uid: 'u' } }, 3)).toMatchObject({ uid: 'u', adoptedIn: 3 });
  });

  test('whose creation has failed takes what is adopted, but a later attempt keeps what the first has saved', () => {
    const failed = { ...fresh, record: record('x', { state: 'applying', neverReady: true, handle: 'saved' }) };
    const found = { handle: 'found' };
    expect(recordOfApplied(failed, { adopted: true, found }, 3)).toMatchObject({ handle: 'found', adoptedIn: 3 });
    expect(recordOfApplied(failed, { found }, 3).handle).toBe('saved');
  });
});

describe('a rollback', () => {
  const [ready, dirty] = [record('x'), record('x', { state: 'applying' })];

  test.for([
    ['restores what was updated', [ready, record('x', { spec: 'new' })], 'workedBeforeTheUpdate', 'restore'],
    ['restores what was deleted', [ready, undefined, 'deleted'], 'workedBeforeTheUpdate', 'restore'],
    ['restores a dirty thing that was deleted', [dirty, undefined, 'deleted'], 'workedBeforeTheUpdate', 'restore'],
    ['reclaims what was abandoned', [ready, undefined, 'abandoned'], 'leftInPlaceByTheUpdate', 'reclaim'],
    ['ignores what was forgotten', [ready, undefined], 'forgottenMeanwhile', 'ignore'],
    ['leaves what was dirty already', [dirty, dirty], 'dirtyBeforeTheUpdate', 'leave'],
    [
      'does not create what never worked',
      [{ ...dirty, neverReady: true }, undefined, 'deleted'],
      'dirtyBeforeTheUpdate',
      'leave',
    ],
  ])('%s', ([, [before, now, outcome], rule, action]) => {
    expect(decideRestore({ before, now, outcome })).toMatchObject({ rule, action });
  });

  test('may delete what the update created, but not what it adopted or the twin of an earlier thing', () => {
    const old = record('old', { footprint: 'f' });
    const update = {
      generation: 2,
      records: [old],
      declaredKeys: ['made', 'adopted', 'twin'],
      moves: [],
      outcomes: new Map(),
    };
    const present = [old, record('made'), record('adopted', { adoptedIn: 2 }), record('twin', { footprint: 'f' })];
    const { items } = declaredBefore(update, present);
    expect(items.map(({ key }) => key)).toEqual(['old']);
    expect([...undoing(items, present, { adoptedUpTo: 1, formerKeys: new Map() }).abandoned.keys()]).toEqual([
      'adopted',
      'twin',
    ]);
  });

  test('gives back what was adopted in the place of a failed creation, but restores what was imported', () => {
    const failed = record('failed', { state: 'applying', neverReady: true });
    const imported = record('imported', { adoptedIn: 2, edges: [{ to: 'failed' }] });
    const update = { generation: 2, records: [failed, imported], declaredKeys: [], moves: [], outcomes: new Map() };
    const present = [record('failed', { adoptedIn: 2 }), imported];
    const { items } = declaredBefore(update, present);
    expect(items).toMatchObject([{ key: 'imported', edges: [] }]);
    expect(undoing(items, present, { adoptedUpTo: 1, formerKeys: new Map() }).abandoned.has('failed')).toBe(true);
  });

  test.for([
    ['still there', undefined, { notRestored: [] }],
    ['deleted', 'deleted', { items: [], notRestored: [{ item: 'x' }] }],
  ])('never applies an object that its chart had dropped before the run: %s', ([, outcome, expected]) => {
    const before = record('x', { memberOf: 'release' });
    const update = {
      generation: 2,
      records: [before],
      declaredKeys: [],
      moves: [],
      outcomes: new Map([['x', outcome]]),
    };
    const goal = declaredBefore(update, outcome ? [] : [before]);
    expect(decideRestore({ before, now: before }).rule).toBe('droppedFromItsChart');
    expect(goal).toMatchObject(expected);
    expect(goal.items.map(({ key }) => goal.findings.get(key))).toEqual(outcome === 'deleted' ? [] : ['leave']);
  });

  test('leaves what was imported meanwhile, and has a release tell its members again', () => {
    const unit = [
      record('release', { edges: [{ to: 'inner' }, { to: 'db' }] }),
      record('inner', { memberOf: 'release' }),
    ];
    const update = { generation: 2, records: unit, declaredKeys: ['release'], moves: [], outcomes: new Map() };
    const { items, findings } = declaredBefore(update, [...unit, record('imported')]);
    expect(items).toMatchObject([{ key: 'release', edges: [{ to: 'db' }] }, { key: 'imported' }]);
    expect([...findings]).toEqual([['imported', 'leave']]);
  });
});
