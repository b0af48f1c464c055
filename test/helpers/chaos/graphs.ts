import { configMap, release } from '../helm.js';
import { isShared } from './oracle.js';

const OWN_THINGS = 10;
// Installations must agree on what they share, so these never change.
const SHARED = {
  'shared-0': { version: '1', needs: ['shared-1'] },
  'shared-1': { version: '1', needs: [] },
  'shared-2': { version: '1', needs: ['shared-1'] },
};

export const thingsOf = (installation) => [
  ...Array.from({ length: OWN_THINGS }, (_, index) => `${installation}-${index}`),
  ...Object.keys(SHARED),
];

/** A random update of `last`. A thing needs only later ones of `things`, and gets a new version with new needs. */
export function nextGraph(dice, things, last, version) {
  const stays = dice.pick([0.2, 0.6, 0.6, 0.8]);
  const comes = stays < 0.5 ? 0.1 : 0.7;
  const graph = {};
  for (const thing of things.toReversed()) {
    if (!dice.chance(last[thing] ? stays : comes * (isShared(thing) ? 0.4 : 1))) continue;
    if (isShared(thing)) {
      for (const shared of [thing, ...SHARED[thing].needs]) graph[shared] = SHARED[shared];
    } else if (last[thing]?.needs.every((need) => graph[need]) && dice.chance(0.7)) {
      graph[thing] = last[thing];
    } else {
      graph[thing] = { version, needs: Object.keys(graph).filter(() => dice.chance(0.3)) };
    }
  }
  return graph;
}

/** A thing always has the same type, by the last digit of its name. */
export const PLAIN_TYPES = 'command quick quick command quick quick command quick quick command'.split(' ');
export const CLUSTER_TYPES = 'command quick kubernetes quick moving helm command moving quick quick'.split(' ');

const hook = (thing, events, policy?) =>
  configMap('default', `hook-${thing}-${events[0]}`, {
    annotations: { 'helm.sh/hook': events.join(), 'helm.sh/hook-delete-policy': policy },
  });

const hooksOf = (thing) => [
  hook(thing, ['pre-install', 'pre-upgrade', 'pre-rollback']),
  hook(thing, ['post-upgrade', 'post-install'], 'before-hook-creation,hook-succeeded'),
  hook(thing, ['pre-delete']),
  hook(thing, ['post-delete'], 'before-hook-creation,hook-succeeded'),
];

/** With each version, the object of a `moving` thing goes between plain manifests and two releases. */
function itemOf(journal, type, thing, { version, needs }) {
  if (type === 'command' || type === 'quick') return journal.item(type, thing, { version, needs });
  const objects = [configMap('default', thing, {}, { version, needs: needs.join() })];
  const fields = { dependsOn: needs, timeout: '90s' };
  const home = { kubernetes: undefined, helm: thing, moving: [undefined, thing, `${thing}-next`][version % 3] }[type];
  if (!home) return { name: thing, ...fields, kubernetes: { objects } };
  const helm = { createNamespace: undefined, release: home };
  return release('default', thing, { ...fields, objects: [...objects, ...hooksOf(thing)], helm });
}

export const fileOf = (journal, name, graph, types = PLAIN_TYPES) => ({
  name,
  items: Object.entries(graph).map(([thing, declared]) => {
    const type = types[thing.at(-1)];
    const hasId = isShared(thing) && type !== 'kubernetes';
    return { ...itemOf(journal, type, thing, declared), id: hasId ? thing : undefined };
  }),
});

/** The thing that Coppice calls by this name. The name of an object has its item and its kind too. */
export const thingIn = (name) => /(site\d+|shared)-\d/.exec(name)[0];
