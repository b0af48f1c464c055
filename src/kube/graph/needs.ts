// The edges of the live cluster: what each object needs, with the evidence.
import { MultiMap } from '../../model/core/index.js';
import { isRecreated } from '../delete/keep.js';
import { type Entry, remembered, type Scene, stubOf } from '../live/scene.js';
import { API_SERVICE_KIND, isCrd, isCustomResource, WEBHOOK_GROUP } from '../objects/kinds.js';
import { CRD, isKind, kindName, type ObjectRef, objectKey } from '../objects/object.js';
import { labelsOf, objectsAt } from '../objects/paths.js';
import { callsOf } from '../order/api-extensions.js';
import { conventionsOf } from '../order/conventions.js';
import { identitiesOf } from '../order/grants.js';
import type { Link } from '../order/ordering.js';
import { kindIn, referencesOf } from '../order/references.js';
import { selects } from '../order/selectors.js';
import { type Candidate, controllersOf } from './controllers.js';
import { driversOf, workloadsOfDriver } from './drivers.js';
import { backendsIn } from './takes.js';
import { bindingsFor, hasFinished, isStandingWorkload, profileOf, rolesOf } from './workloads.js';

export interface LiveNeed {
  from: Entry;
  to: Entry;
  /** Says what `from` does with `to`, as in "mounts it as volume config". */
  why: string;
  /** `controller` and `backend`: `to` is a workload that has to run. `rights`: `to` is a binding or role of `from`. */
  type: 'reference' | 'controller' | 'backend' | 'rights';
  /** False if the need only orders. */
  holds: boolean;
  /** The workloads of which any one will do in place of `to`. */
  alternatives?: Entry[];
}

type Rule = (scene: Scene, from: Entry) => LiveNeed[];

/** What an object with this webhook, API or conversion calls: Services, and the workloads behind them. */
const backendsOf = (scene: Scene, from: Entry, caller: Entry): LiveNeed[] =>
  callsOf(caller).flatMap(({ service, caller: what }) => {
    const alternatives = scene.derive(backendsIn).of(service);
    const why = `calls it through Service ${service.name} for ${what}`;
    return alternatives.map((to): LiveNeed => ({ from, to, why, type: 'backend', holds: true, alternatives }));
  });

/** A second copy of the same program lacks only the evidence of the chart. Another program of its image writes no status. */
const isAsGood = (scene: Scene, other: Candidate, { workload, score, isReporter }: Candidate): boolean =>
  (other.isReporter || !isReporter) &&
  (other.score >= score || profileOf(scene, other.workload).images.join() === profileOf(scene, workload).images.join());

const referring = (scene: Scene, from: Entry, references: { target: ObjectRef; link: Link }[]): LiveNeed[] =>
  references.map(({ target, link }) => {
    const isIt = ({ ref }: Entry): boolean =>
      isKind(ref, target) && (!ref.namespace || ref.namespace === target.namespace);
    // A typed reference does not say whether its kind has Namespaces.
    const to =
      scene.get(objectKey(target)) ??
      (isCustomResource(target) ? scene.named(target.name).find(isIt) : undefined) ??
      stubOf(target);
    return { from, to, why: link.why, type: 'reference', holds: link.inferred === 'reference' };
  });

const byName = (entries: Entry[]): Map<string, Entry> => new Map(entries.map((entry) => [entry.ref.name, entry]));

const converting = (scene: Scene): Map<string, Entry> =>
  byName(scene.ofKind(kindName(CRD)).filter((crd) => callsOf(crd).length > 0));

const aggregating = (scene: Scene): Map<string, Entry> =>
  byName(scene.ofKind(API_SERVICE_KIND).filter((api) => callsOf(api).length > 0));

/** A CRD's name has a dot, and a Namespace's has none. */
const containersIn = (scene: Scene): Map<string, Entry> =>
  byName([
    ...scene.ofKind(kindName(CRD)),
    ...scene.ofKind('Namespace').filter(({ object }) => object.metadata.ownerReferences),
  ]);

const definitionOf = (crds: Map<string, Entry>, { resource }: Entry): Entry | undefined =>
  crds.size > 0 ? crds.get(`${resource.plural}.${resource.group}`) : undefined;

const RULES: Record<string, Rule> = {
  references: (scene, from) =>
    referring(scene, from, [...referencesOf(from), ...conventionsOf(from, (name) => scene.named(name))]),

  backends: (scene, from) => backendsOf(scene, from, from),

  // A conversion webhook is needed by the objects of its kind, and not by a CRD that has none.
  conversion(scene, from) {
    const crd = definitionOf(scene.derive(converting), from);
    return crd ? [...referring(scene, from, referencesOf(crd)), ...backendsOf(scene, from, crd)] : [];
  },

  // A policy's parameters are of the kind that the policy, and not its binding, names.
  parameters(scene, from) {
    const [wanted] = objectsAt(from.object, 'spec.paramRef');
    if (!wanted || from.ref.group !== WEBHOOK_GROUP) return [];
    const policy = referencesOf(from).map(({ target }) => scene.get(objectKey(target)))[0];
    const kind = kindName(kindIn(objectsAt(policy?.object, 'spec.paramKind')[0] ?? {}));
    return scene
      .ofKind(kind)
      .filter(({ ref }) => !wanted.namespace || ref.namespace === wanted.namespace)
      .filter(({ ref, object }) =>
        wanted.name ? ref.name === wanted.name : selects(wanted.selector, labelsOf(object)),
      )
      .map(
        (to): LiveNeed => ({
          from,
          to,
          why: 'takes its parameters from it',
          type: 'reference',
          holds: Boolean(wanted.name),
        }),
      );
  },

  // Files give these edges, unless a controller has made the Namespace, or the CRD is from crds/. The check for cascades does the holding.
  containers(scene, from) {
    const owned = scene.derive(containersIn);
    return [owned.get(from.ref.namespace), definitionOf(owned, from)]
      .filter((to) => to !== undefined)
      .map((to): LiveNeed => ({ from, to, why: 'would be deleted with it', type: 'reference', holds: false }));
  },

  aggregatedApi(scene, from) {
    const { version, group } = from.resource;
    const to = isCustomResource(from.ref) ? scene.derive(aggregating).get(`${version}.${group}`) : undefined;
    return to ? [{ from, to, why: 'is served by it', type: 'reference', holds: false }] : [];
  },

  finalizers: (scene, from) =>
    (from.object.metadata.finalizers ? [...controllersOf(scene, from)] : []).flatMap(
      ([finalizer, { best, doubtful, isWeak }]) => {
        return [...best, ...doubtful].map((candidate, index): LiveNeed => {
          const { workload, evidence } = candidate;
          const alternatives = best.filter((other) => isAsGood(scene, other, candidate)).map((other) => other.workload);
          const why = `needs it to remove the finalizer ${finalizer}: ${evidence}`;
          return { from, to: workload, why, type: 'controller', holds: !isWeak && index < best.length, alternatives };
        });
      },
    ),

  drivers: (scene, from) =>
    driversOf(scene, from).flatMap((driver) => {
      const workloads = workloadsOfDriver(scene, driver);
      return workloads.map((to): LiveNeed => {
        const alternatives = workloads.filter(
          ({ ref }) => ref.kind === to.ref.kind && ref.namespace !== to.ref.namespace,
        );
        return {
          from,
          to,
          why: `needs it as the storage driver ${driver}`,
          type: 'controller',
          holds: true,
          alternatives,
        };
      });
    }),

  rights(scene, from) {
    if (!isStandingWorkload(from)) return [];
    return bindingsFor(scene, identitiesOf(from))
      .filter(({ ref, object }) => !isRecreated(ref, object.metadata))
      .flatMap((binding) => [binding, ...rolesOf(scene, binding)])
      .map((to): LiveNeed => ({ from, to, why: 'gets permissions through it', type: 'rights', holds: true }));
  },
};

/** Whether the object needs nothing any more, whatever its fields name. */
function isIdle(entry: Entry): boolean {
  const { ref, object } = entry;
  if (ref.kind === 'Pod' || ref.kind === 'Job') return hasFinished(entry);
  // A Deployment keeps its earlier templates as ReplicaSets. Those that still have Pods count through their Pods.
  if (ref.kind === 'ReplicaSet') return Boolean(object.metadata.ownerReferences?.some(({ controller }) => controller));
  return isCrd(ref);
}

/** Of a built-in object that was read without its body, only the metadata can need anything. */
const METADATA_RULES = [RULES.finalizers, RULES.containers] as Rule[];
const ALL_RULES = Object.values(RULES);

function findNeeds(scene: Scene, from: Entry): LiveNeed[] {
  const hasBody = from.object.kind !== 'PartialObjectMetadata' || isCustomResource(from.ref);
  const needs: LiveNeed[] = [];
  for (const rule of hasBody && !isIdle(from) ? ALL_RULES : METADATA_RULES) {
    for (const need of rule(scene, from)) if (need.to.key !== from.key) needs.push(need);
  }
  return needs;
}

export const needsOf = remembered(findNeeds);

/** This goes through every object of a crowded cluster, and most need nothing, so their answers are not remembered. */
function byTarget(scene: Scene): MultiMap<LiveNeed> {
  const needs = new MultiMap<LiveNeed>();
  for (const entry of scene.entries) for (const need of findNeeds(scene, entry)) needs.add(need.to.key, need);
  return needs;
}

export const neededBy = (scene: Scene, { key }: Pick<Entry, 'key'>): LiveNeed[] => scene.derive(byTarget).at(key);
