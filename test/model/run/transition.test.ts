import { describe, expect, it } from 'vitest';
import { carryState, objectionTo, reportedState, restoreState, transition } from '../../../src/model/run/index.js';

const update = { kind: 'update', number: 1 };
const pass = { number: 1, plan: 'hash' };
const asked = { requested: true, reason: 'bad image' };

const STATES = {
  admitting: { name: 'admitting' },
  queued: { name: 'queued' },
  planning: { name: 'planning', request: update },
  'awaiting-approval': { name: 'awaiting-approval', request: update, planId: 'p1' },
  applying: { name: 'applying', request: update, pass, needsFinish: true },
  deleting: { name: 'deleting', request: update, pass },
  stuck: { name: 'stuck', request: update, pass },
  finishing: { name: 'finishing', ending: { state: 'succeeded' }, applied: true, passes: 1 },
  ended: { name: 'ended' },
};
const STOPS = {
  cancel: { kind: 'cancel' },
  supersede: { kind: 'supersede', reason: 'a newer run' },
  'roll-back': { kind: 'roll-back', ...asked },
};
const EVENTS = {
  'admitted with the lease': { type: 'admitted', hasLease: true },
  'admitted without the lease': { type: 'admitted', hasLease: false },
  'lease-taken': { type: 'lease-taken' },
  'approval-needed': { type: 'approval-needed', planId: 'p1' },
  approved: { type: 'approved' },
  'plan-committed': { type: 'plan-committed', pass, needsFinish: true },
  'applies-done': { type: 'applies-done' },
  'replan-needed': { type: 'replan-needed' },
  'apply-failed': { type: 'apply-failed', reason: 'denied' },
  'got-stuck': { type: 'got-stuck' },
  unstuck: { type: 'unstuck' },
  'deletions-done': { type: 'deletions-done' },
  'lease-lost': { type: 'lease-lost', reason: 'lost' },
  'follow-up-needed': { type: 'follow-up-needed' },
  'outcome-recorded': { type: 'outcome-recorded' },
  'stopped without a request': { type: 'stopped' },
};

const planning = (request) => ({ name: 'planning', request });
const finishing = (ending, applied, passes) => ({ name: 'finishing', ending, applied, passes });
const lost = { state: 'superseded', reason: 'lost' };
const cancelled = { state: 'cancelled' };
const superseded = { state: 'superseded', reason: 'a newer run' };
const rollingBack = (number) => planning({ kind: 'rollback', number, rollback: asked });

/** By state, what each event and each stop leads to. Every pair that is not listed must throw. */
const TABLE = {
  admitting: {
    'admitted with the lease': STATES.planning,
    'admitted without the lease': STATES.queued,
    'outcome-recorded': STATES.ended,
    cancel: STATES.ended,
    supersede: STATES.ended,
  },
  queued: {
    'lease-taken': STATES.planning,
    'lease-lost': finishing(lost, false, 0),
    cancel: finishing(cancelled, false, 0),
    supersede: finishing(superseded, false, 0),
  },
  planning: {
    'approval-needed': STATES['awaiting-approval'],
    'plan-committed': STATES.applying,
    'outcome-recorded': STATES.ended,
    'lease-lost': finishing(lost, false, 0),
    cancel: finishing(cancelled, false, 0),
    supersede: finishing(superseded, false, 0),
  },
  'awaiting-approval': {
    approved: planning({ ...update, approved: 'p1' }),
    'lease-lost': finishing(lost, false, 0),
    cancel: finishing(cancelled, false, 0),
    supersede: finishing(superseded, false, 0),
  },
  applying: {
    'applies-done': STATES.deleting,
    'replan-needed': planning({ kind: 'replan', number: 2, continues: 'update' }),
    'apply-failed': finishing({ state: 'failed', reason: 'denied' }, false, 1),
    'lease-lost': finishing(lost, false, 1),
    cancel: finishing(cancelled, false, 1),
    supersede: finishing(superseded, false, 1),
    'roll-back': rollingBack(2),
  },
  ...Object.fromEntries(
    ['deleting', 'stuck'].map((name) => [
      name,
      {
        'got-stuck': STATES.stuck,
        unstuck: STATES.deleting,
        'deletions-done': STATES.finishing,
        'lease-lost': finishing(lost, true, 1),
        cancel: finishing(cancelled, true, 1),
        supersede: finishing(superseded, true, 1),
        'roll-back': rollingBack(2),
      },
    ]),
  ),
  finishing: { 'follow-up-needed': planning({ kind: 'follow-up', number: 2 }), 'outcome-recorded': STATES.ended },
  ended: {},
};

const request = (stop) => ({ type: 'stop-requested', stop: STOPS[stop] });
const through = (state, ...events) => events.reduce(transition, state);
const stopBy = (state, stop) => through(state, request(stop), { type: 'stopped' });

describe.each(Object.keys(STATES))('a run that is %s', (name) => {
  it('takes the transitions of the table, and no other', () => {
    const moves = [
      ...Object.entries(EVENTS).map(([label, event]) => [label, () => transition(STATES[name], event)]),
      ...Object.keys(STOPS).map((stop) => [stop, () => stopBy(STATES[name], stop)]),
    ];
    for (const [label, move] of moves) {
      if (TABLE[name][label]) expect(move(), label).toEqual(TABLE[name][label]);
      else expect(move, label).toThrow('cannot happen');
    }
  });

  it('stays where it is when a stop is requested, and keeps the request through other events', () => {
    const stopping = transition(STATES[name], request('cancel'));
    expect(stopping).toEqual({ ...STATES[name], stop: STOPS.cancel });
    for (const [label, next] of Object.entries(TABLE[name]).filter(([label]) => label in EVENTS)) {
      expect(transition(stopping, EVENTS[label]), label).toEqual({ ...next, stop: STOPS.cancel });
    }
  });
});

it.each([
  ['supersede', 'cancel', 'cancel'],
  ['roll-back', 'cancel', 'cancel'],
  ['cancel', 'roll-back', 'cancel'],
  ['roll-back', 'supersede', 'roll-back'],
  ['supersede', 'roll-back', 'supersede'],
])('of %s and then %s, %s wins', (first, second, winner) => {
  expect(through(STATES.stuck, request(first), request(second)).stop).toEqual(STOPS[winner]);
});

describe('deleting first', () => {
  const first = transition(STATES.planning, { ...EVENTS['plan-committed'], deletesFirst: true });
  const stuck = transition(first, EVENTS['got-stuck']);

  it('comes before the applies, which the usual deletions follow', () => {
    expect(first.name).toBe('deleting');
    expect(through(stuck, EVENTS.unstuck, EVENTS['deletions-done'])).toEqual(STATES.applying);
  });

  it('ends without having applied if it fails or is cancelled, and can be rolled back', () => {
    expect(transition(first, EVENTS['apply-failed'])).toEqual(TABLE.applying['apply-failed']);
    expect(stopBy(stuck, 'cancel')).toEqual(finishing(cancelled, false, 1));
    expect(stopBy(stuck, 'roll-back')).toEqual(rollingBack(2));
  });

  it('goes on after continuing as new', () => {
    expect(restoreState(JSON.parse(JSON.stringify(carryState(stuck))), { state: 'stuck' })).toEqual(stuck);
  });
});

describe('a replan', () => {
  const commit = (number) => ({ type: 'plan-committed', pass: { number, plan: 'hash' }, needsFinish: true });
  const rollback = { name: 'rollback', payload: {} };
  const ofUpdate = transition({ ...STATES.applying, request: { ...update, approved: 'p1' } }, EVENTS['replan-needed']);

  it('is not covered by the approval of the plan before it', () => {
    expect(ofUpdate.request.approved).toBeUndefined();
    const approved = through(ofUpdate, { type: 'approval-needed', planId: 'p2' }, EVENTS.approved);
    expect(approved).toEqual(planning({ kind: 'replan', number: 2, continues: 'update', approved: 'p2' }));
  });

  it('of an update can be rolled back, before and after its plan is committed', () => {
    const waiting = transition(ofUpdate, EVENTS['approval-needed']);
    expect(objectionTo(rollback, waiting, undefined)).toBeUndefined();
    expect(stopBy(waiting, 'roll-back')).toEqual(rollingBack(2));
    expect(stopBy(transition(ofUpdate, commit(2)), 'roll-back')).toEqual(rollingBack(3));
  });

  it('of a rollback stays a rollback, however often it is planned again', () => {
    const again = through(rollingBack(2), commit(2), EVENTS['replan-needed'], commit(3), EVENTS['replan-needed']);
    expect(again).toEqual(planning({ kind: 'replan', number: 4, continues: 'rollback', rollback: asked }));
    expect(objectionTo(rollback, again, undefined)).toBe('the run is rolling back already');
    expect(() => stopBy(again, 'roll-back')).toThrow('cannot happen');
  });
});

it.each([
  ['approve', {}, 'awaiting-approval', undefined],
  ['approve', { planId: 'p0' }, 'awaiting-approval', 'the plan is p1, not p0'],
  ['approve', {}, 'applying', 'the run is running, not awaiting approval'],
  ['rollback', {}, 'awaiting-approval', 'the run has changed nothing yet; cancel it instead'],
  ['rollback', {}, 'applying', undefined],
  ['resume', {}, 'stuck', undefined],
  ['resume', {}, 'finishing', 'the run has ended'],
  ['skip', { items: ['c'] }, 'stuck', 'c is not stuck'],
  ['resume', { finalizer: 'f' }, 'stuck', 'a finalizer needs "items" to name those that lose it'],
  ['resume', { finalizer: 'f', items: ['a', 'b'] }, 'stuck', undefined],
  ['resume', { spec: {}, items: ['a', 'b'] }, 'stuck', 'a corrected spec needs "items" to name one item'],
])('%s %j to a run that is %s, with a and b stuck: objection %s', (name, payload, state, objection) => {
  const stuck = ['a', 'b'].map((name, node) => ({ name, node }));
  expect(objectionTo({ name, payload }, STATES[state], stuck)).toBe(objection);
});

it.each(['awaiting-approval', 'applying', 'deleting', 'stuck'])(
  'a run that is %s continues as new unchanged',
  (name) => {
    const state = STATES[name];
    const carried = JSON.parse(JSON.stringify(carryState(state)));
    expect(restoreState(carried, { state: reportedState(state), planId: 'p1' })).toEqual(state);
  },
);
