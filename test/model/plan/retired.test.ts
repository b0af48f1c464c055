import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { plan } from '../../../src/model/plan/planner.js';
import { graceOf, notExpiring } from '../../../src/model/plan/retired.js';

const WEEK = 700;

/** 'a>b,c': a depends on b and c. A name that starts with `pvc` is a claim, `cr` owns data, and `ns` is a Namespace. 'a:30' has a grace. */
const graph = (text) =>
  (text.match(/\S+/g) ?? []).map((entry) => {
    const [label, targets] = entry.split('>');
    const [key, grace] = label.split(':');
    const edges = (targets?.split(',') ?? []).map((to) => ({ to }));
    const facts = { kind: key.startsWith('ns') ? 'Namespace' : 'Other' };
    return { key, name: key, type: 'thing', spec: 'same', edges, facts, graceMs: grace && Number(grace) };
  });

/** An installation whose runs are carried out as the engine would. */
function installation(text) {
  const records = new Map(graph(text).map((item) => [item.key, { ...item, state: 'ready' }]));
  let [generation, oldOrders] = [1, []];
  function run(declared, now, { appliesFail = false, ...options } = {}) {
    const keepings = new Map(
      [...records.keys()].flatMap((key) => (/^(pvc|cr)/.test(key) ? [[key, key[0] === 'p' ? 'idle' : 'whole']] : [])),
    );
    const retiring = { grace: graceOf(options, WEEK, now), keepings };
    const recorded = [...records.values()];
    const planned = plan({ generation: ++generation, recorded, oldOrders, declared, isQuick: () => true, retiring });
    oldOrders = planned.oldOrders;
    for (const record of planned.records) records.set(record.key, record);
    const waves = planned.deletions.waves.map((wave) => wave.map((node) => planned.deletions.keys[node]).sort());
    if (appliesFail) return { deleted: '' };
    for (const item of declared) records.set(item.key, { ...item, state: 'ready' });
    for (const [key, retired] of planned.retired) records.set(key, { ...records.get(key), retired });
    for (const key of waves.flat()) records.delete(key);
    return {
      deleted: waves.map((wave) => wave.join(' ')).join(' | '),
      retired: [...planned.retired]
        .map(([key, { until }]) => `${key}@${until}`)
        .sort()
        .join(' '),
      held: planned.held.map(({ item }) => item).join(' '),
    };
  }
  return {
    records,
    apply: (after, now = 0, options = {}) => run(graph(after), now, options),
    expire: (now, expire = 'due') => run(notExpiring([...records.values()]), now, { expire }),
  };
}

describe('an update', () => {
  it.each([
    ['app>pvc pvc', '', 'app', 'pvc@700'],
    ['app>pvc,op pvc>ns,op ns op', '', 'app | op', 'ns@700 pvc@700'],
    ['app>cr cr>op op>rbac rbac', '', 'app', 'cr@700 op@700 rbac@700'],
    ['db:30>server server x', '', 'x', 'db@30 server@30'],
    ['pvc:0 pvc2', '', 'pvc', 'pvc2@700'],
    ['db:30>server db2:90>server server', '', '', 'db2@90 db@30 server@90'],
    ['pvc:30>op op', '', '', 'op@30 pvc@30'],
  ])('from %s to {%s} deletes [%s] and retires {%s}', (before, after, deleted, retired) => {
    expect(installation(before).apply(after)).toEqual({ deleted, retired, held: '' });
  });

  it.each([
    [{ grace: 0 }, 'db pvc', ''],
    [{ destroy: true }, 'db pvc', ''],
    [{ destroy: true, grace: '1s' }, '', 'db@30 pvc@1000'],
  ])('with %o deletes [%s] and retires {%s}', (options, deleted, retired) => {
    expect(installation('pvc db:30').apply('', 0, options)).toMatchObject({ deleted, retired });
  });

  it('keeps a date whatever later updates are given, until a destroy asks for the loss', () => {
    const shop = installation('pvc');
    shop.apply('');
    expect(shop.apply('', 10, { grace: 0 }).retired).toBe('pvc@700');
    expect(shop.apply('', 20, { destroy: true }).deleted).toBe('pvc');
  });

  it('lets an owner that is declared again have what it let go of', () => {
    const recorded = [{ ...graph('pvc')[0], state: 'ready', retired: { until: 5, isIdle: true, owner: 'set' } }];
    const input = { generation: 3, recorded, oldOrders: [], declared: graph('set'), isQuick: () => true };
    const { takenBack, retired, deletions, records } = plan({ ...input, retiring: { grace: graceOf({}, WEEK, 10) } });
    expect([takenBack, retired.size, deletions.waves]).toEqual([['pvc'], 0, []]);
    // If the owner's apply fails, no expiry may take it.
    expect(notExpiring(records).map(({ key }) => key)).toEqual(['pvc']);
  });

  it.each([
    ['the same replicas', { prefixes: ['data-'], from: 0, to: 2 }, ['data-0', 'data-1'], []],
    ['an autoscaler', { prefixes: ['data-'], from: 0 }, ['data-0', 'data-1'], []],
    ['fewer replicas', { prefixes: ['data-'], from: 0, to: 1 }, ['data-0'], ['data-1@50']],
    ['a later first ordinal', { prefixes: ['data-'], from: 1, to: 3 }, ['data-1'], ['data-0@50']],
    ['another template', { prefixes: ['disk-'], from: 0, to: 2 }, [], ['data-0@50', 'data-1@50']],
  ])('gives an owner with %s only what it uses, and the rest keeps its date', (_, makes, back, staying) => {
    const retired = { until: 50, isIdle: true, owner: 'set' };
    const claims = graph('data-0 data-1').map((claim) => ({ ...claim, state: 'ready', retired }));
    const set = { ...graph('set')[0], facts: { makes } };
    for (const recorded of [claims, [...claims, { ...set, state: 'ready' }]]) {
      const input = { generation: 3, recorded, oldOrders: [], declared: [set], isQuick: () => true };
      const planned = plan({ ...input, retiring: { grace: graceOf({}, WEEK, 10) } });
      expect(planned.takenBack).toEqual(back);
      expect([...planned.retired].map(([key, { until }]) => `${key}@${until}`)).toEqual(staying);
    }
  });

  it('begins no period if its applies fail', () => {
    const shop = installation('db:30');
    shop.apply('', 0, { appliesFail: true });
    expect(shop.expire(1000).deleted).toBe('');
    expect(shop.apply('', 1000).retired).toBe('db@1030');
  });

  it('holds what a declared item needs again, and gives that a whole period later', () => {
    const shop = installation('pvc');
    shop.apply('');
    expect(shop.apply('app>pvc', 600)).toEqual({ deleted: '', retired: '', held: 'pvc' });
    expect(shop.apply('', 800)).toMatchObject({ deleted: 'app', retired: 'pvc@1500' });
  });
});

describe('an expiry', () => {
  it('deletes in the old order, although the survivor between has changed', () => {
    const shop = installation('a:30>b b>c c:30');
    shop.apply('b');
    shop.apply('b', 10);
    expect(shop.expire(29).deleted).toBe('');
    expect(shop.expire(30).deleted).toBe('a | c');
  });

  it('with --now deletes all that is retired, and nothing else', () => {
    const shop = installation('pvc x y');
    shop.apply('x y');
    expect(shop.expire(1, 'now').deleted).toBe('pvc');
  });

  it('deletes no data before its period, and leaves nothing after it', () => {
    const ALL = ['app>pvc,cr', 'pvc>ns', 'cr>op', 'db:30>cr', 'op>ns', 'ns', 'pvc2'];
    const PERIODS = { pvc: WEEK, pvc2: WEEK, cr: WEEK, db: 30 };
    const step = fc.record({ wait: fc.nat(400), declared: fc.option(fc.subarray(ALL)), appliesFail: fc.boolean() });
    fc.assert(
      fc.property(fc.array(step, { maxLength: 12 }), (steps) => {
        const shop = installation(ALL.join(' '));
        const droppedAt = new Map();
        let now = 0;
        for (const { wait, declared, appliesFail } of steps) {
          now += wait;
          const { deleted } = declared ? shop.apply(declared.join(' '), now, { appliesFail }) : shop.expire(now);
          for (const key of deleted.split(' ').filter((key) => key in PERIODS))
            expect(now - droppedAt.get(key), key).toBeGreaterThanOrEqual(PERIODS[key]);
          const keys = declared && graph(declared.join(' ')).map(({ key }) => key);
          for (const key of keys ? Object.keys(PERIODS) : []) {
            if (keys.includes(key)) droppedAt.delete(key);
            else if (!appliesFail && !droppedAt.has(key)) droppedAt.set(key, now);
          }
        }
        shop.apply('', now);
        shop.expire(now + WEEK);
        expect([...shop.records.keys()]).toEqual([]);
      }),
      { seed: 23, numRuns: 500 },
    );
  });
});
