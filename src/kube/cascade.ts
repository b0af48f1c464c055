import pLimit from 'p-limit';
import type { Claim } from '../model/input/index.js';
import type { Connection } from './api/connection.js';
import type { Catalogue, Resource } from './api/discovery.js';
import { ApiError } from './api/errors.js';
import { conditionOf, describeCondition, isTrue } from './conditions.js';
import { definedBy } from './definition.js';
import { isRecreated } from './keep.js';
import {
  CRD,
  isKind,
  kindName,
  type LiveObject,
  type ManagedFields,
  type Metadata,
  NAMESPACE,
  type ObjectRef,
  objectKey,
  objectName,
  ownFields,
} from './object.js';

export interface CascadeOptions {
  claims(keys: string[]): Promise<Claim[]>;
  signal?: AbortSignal;
  /** This object is being deleted along with the container anyway. */
  goesWith?(key: string): boolean;
}

type Content = { key: string; ref: ObjectRef; metadata: Metadata };

interface Survey {
  contents: Content[];
  /** Kinds that cannot be read until a person changes something. */
  unreadable: string[];
  /** Parts of the API that do not answer at present. */
  down: string[];
}

const MOST_NAMED = 10;

export const isContainer = (ref: ObjectRef): boolean => isKind(ref, NAMESPACE) || isKind(ref, CRD);

/** What stands against deleting a Namespace or a CRD now. Undefined if nothing else would go with it. */
export async function checkCascade(
  connection: Connection,
  ref: ObjectRef,
  live: LiveObject,
  { claims, signal, goesWith }: CascadeOptions,
): Promise<{ held: string } | { pending: string } | undefined> {
  if (!isContainer(ref)) return undefined;
  const survey = await (isKind(ref, CRD) ? surveyKind : surveyNamespace)(connection, ref, live, signal);
  const contents = survey.contents.filter(({ key }) => !goesWith?.(key));
  const claimed = new Map<string, Claim>();
  for (const claim of contents.length > 0 ? await claims(contents.map(({ key }) => key)) : []) {
    if (claimed.get(claim.key)?.due !== false) claimed.set(claim.key, claim);
  }

  const atRisk: string[] = [];
  const due: string[] = [];
  for (const content of contents) {
    const claim = claimed.get(content.key);
    const name = objectName(content.ref);
    if (claim?.due) due.push(name);
    else if (claim) atRisk.push(`${name} (of installation ${claim.installation})`);
    else if (!isLeaving(content) && !isControllerMade(content)) atRisk.push(name);
  }
  if (atRisk.length > 0) return { held: `deleting it would also delete ${some(atRisk.sort())}` };
  if (survey.unreadable.length > 0)
    return { held: `it may not be empty: cannot list ${some(survey.unreadable.sort())}` };
  if (survey.down.length > 0) return { pending: `it may not be empty: ${some(survey.down.sort())}` };
  return due.length > 0 ? { pending: `it waits for the deletion of ${some(due.sort())}` } : undefined;
}

function some(names: string[]): string {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** What Coppice or Helm made, and is terminating without a claim, is a stuck deletion that a person has skipped. */
const isLeaving = ({ metadata }: Content): boolean =>
  Boolean(metadata.deletionTimestamp) && !ownFields(metadata) && !metadata.annotations?.['meta.helm.sh/release-name'];

/** Kinds, and well-known names, that controllers write without naming an owner. */
const OWNERLESS = /^(Lease\.coordination\.k8s\.io\/|ConfigMap\/[^/]+\/(openshift-service-ca\.crt|istio-ca-root-cert)$)/;

function isControllerMade({ ref, metadata }: Content): boolean {
  if (isRecreated(ref, metadata)) return true;
  // Applied by Coppice and claimed by nobody: it was abandoned.
  if (ownFields(metadata)) return false;
  if (metadata.ownerReferences?.length || OWNERLESS.test(objectName(ref, '', true))) return true;
  // Of what the control plane makes without an owner, only these hold nothing of value. A StatefulSet's claims do.
  return ref.kind === 'Endpoints' && metadata.managedFields?.every(isControlPlane) === true;
}

const isControlPlane = ({ manager }: ManagedFields): boolean =>
  manager === 'kube-controller-manager' || manager === 'k3s';

const isEvent = ({ group, kind }: Resource): boolean => kind === 'Event' && (group === '' || group === 'events.k8s.io');

async function surveyNamespace(
  connection: Connection,
  ref: ObjectRef,
  _: LiveObject,
  signal?: AbortSignal,
): Promise<Survey> {
  const { resources, down } = await connection.discovery.catalogue();
  const kinds = resources.filter(
    (each) => each.namespaced && each.verbs.includes('list') && each.verbs.includes('delete') && !isEvent(each),
  );
  const survey = await listAll(connection, kinds, { cluster: ref.cluster, namespace: ref.name, signal });
  for (const part of down) survey.down.push(await describeOutage(connection, part, signal));
  return survey;
}

async function surveyKind(
  connection: Connection,
  ref: ObjectRef,
  crd: LiveObject,
  signal?: AbortSignal,
): Promise<Survey> {
  const resource = definedBy(crd);
  if (!isTrue(crd, 'Established')) return { contents: [], unreadable: [], down: [] };
  if (!resource.version)
    return { contents: [], unreadable: [`${kindName(resource)} (no version is served)`], down: [] };
  return listAll(connection, [resource], { cluster: ref.cluster, signal });
}

async function listAll(
  connection: Connection,
  kinds: Resource[],
  { cluster, ...where }: { cluster: string; namespace?: string; signal?: AbortSignal },
): Promise<Survey> {
  const survey: Survey = { contents: [], unreadable: [], down: [] };
  await pLimit(8).map(kinds, async (resource) => {
    try {
      for (const { metadata } of await connection.list(resource, { ...where, metadataOnly: true })) {
        const { group, kind } = resource;
        const ref = { cluster, group, kind, namespace: metadata.namespace ?? '', name: metadata.name };
        survey.contents.push({ key: objectKey(ref), ref, metadata });
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.code === 403) survey.unreadable.push(`${kindName(resource)} (forbidden)`);
      else survey.down.push(`${kindName(resource)} cannot be listed (${error.message})`);
    }
  });
  return survey;
}

const API_SERVICES: Resource = {
  group: 'apiregistration.k8s.io',
  version: 'v1',
  kind: 'APIService',
  plural: 'apiservices',
  namespaced: false,
  verbs: [],
};

async function describeOutage(
  connection: Connection,
  part: Catalogue['down'][number],
  signal?: AbortSignal,
): Promise<string> {
  const name = `${part.version}.${part.group}`;
  const service = await connection.get(API_SERVICES, { name }, { signal }).catch(() => undefined);
  const available = service && conditionOf(service, 'Available');
  const detail = available?.status === 'False' ? describeCondition(available) : part.reason;
  return `discovery of APIService ${name} fails: ${detail}`;
}
