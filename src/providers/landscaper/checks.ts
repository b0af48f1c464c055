import { isDeepStrictEqual } from 'node:util';
import {
  type Connection,
  connectTo,
  kindOf,
  type LiveObject,
  objectName,
  type Resource,
  type Target,
} from '../../kube/index.js';
import { asText, type Json, type JsonObject, valueAt } from '../../model/core/index.js';
import { hashOf } from '../../support/index.js';
import type { Applied, Step } from '../contract/index.js';
import { select } from './json-path.js';
import type { Check, Field, LandscaperSpec, ResourceRef } from './spec.js';

/** Something is not there yet. The message says what. */
class NotYet extends Error {}

/** The values that a template takes for false, as JSON. */
const EMPTY = ['""', 'false', '0', 'null', '[]', '{}'];

/** Waits for an item's readiness checks, then reads its exports. It changes nothing in the cluster. */
export async function runChecks({ spec, handle, wait, signal }: Step<LandscaperSpec>): Promise<Applied> {
  const { ready = [], read = [], after } = spec;
  if (ready.length + read.length === 0) return {};
  // Exports are read at each run. The checks are not repeated for that, since a Job that passed may be gone by now.
  const passed = hashOf([ready, after ?? null]);
  try {
    if (wait && valueAt(handle, ['passed']) !== passed) for (const check of ready) await awaitCheck(check, signal);
    const output: JsonObject = {};
    for (const { name, field, steps, nonEmpty } of read) {
      const value = steps.reduce((value, step) => STEPS[step](value), await readField(field, signal));
      if (nonEmpty && EMPTY.includes(JSON.stringify(value))) {
        const fault = `${field.jsonPath} of ${nameOf(field.fromResource)} is ${JSON.stringify(value)}`;
        throw new NotYet(
          `${fault}, and a template was rendered as if it were not; to switch on it, pass it as an import`,
        );
      }
      output[name] = value;
    }
    return { handle: { passed }, output, unchanged: valueAt(handle, ['passed']) === passed };
  } catch (error) {
    if (error instanceof NotYet) return { pending: error.message };
    throw error;
  }
}

const STEPS = {
  b64dec: (value: Json): Json => Buffer.from(asText(value), 'base64').toString(),
  b64enc: (value: Json): Json => Buffer.from(asText(value)).toString('base64'),
  string: asText,
};

const nameOf = ({ kind, namespace, name }: Omit<ResourceRef, 'apiVersion'>): string =>
  objectName({ group: '', kind, namespace: namespace ?? '', name });

async function resourceOf(
  connection: Connection,
  { apiVersion, kind }: Pick<ResourceRef, 'apiVersion' | 'kind'>,
): Promise<Resource> {
  const resource = await connection.discovery.resource(kindOf({ apiVersion, kind }));
  if (!resource) throw new NotYet(`the cluster does not serve ${kind} in ${apiVersion}`);
  return resource;
}

async function getObject(connection: Connection, reference: ResourceRef, signal: AbortSignal): Promise<LiveObject> {
  const place = { name: reference.name, namespace: reference.namespace || connection.namespace };
  const live = await connection.get(await resourceOf(connection, reference), place, { signal });
  if (!live) throw new NotYet(`${nameOf(reference)} does not exist`);
  return live;
}

async function awaitCheck(check: Check, signal: AbortSignal): Promise<void> {
  const connection = await connectTo(check as Target, signal);
  const { resourceSelector = [], labelSelector, requirements } = check;
  const objects: LiveObject[] = [];
  for (const reference of resourceSelector) objects.push(await getObject(connection, reference, signal));
  if (labelSelector) {
    const labels = Object.entries(labelSelector.matchLabels ?? {}).map((pair) => pair.join('='));
    const resource = await resourceOf(connection, labelSelector);
    const listed = await connection.list(resource, { labelSelector: labels.join(), signal });
    if (listed.length === 0) throw new NotYet(`no ${labelSelector.kind} has the labels ${labels.join()}`);
    for (const object of listed) objects.push({ ...object, kind: labelSelector.kind });
  }
  for (const object of objects) {
    const unmet = requirements.find((requirement) => !isMet(requirement, object));
    if (!unmet) continue;
    const name = nameOf({ kind: object.kind, ...object.metadata });
    throw new NotYet(`${name} does not pass the readiness check ${check.name ?? ''} on ${unmet.jsonPath}`);
  }
}

export function isMet({ jsonPath, operator, values }: Check['requirements'][number], object: Json): boolean {
  const found = select(jsonPath, object);
  if (operator === '!' || found.length === 0) return operator === '!' && found.length === 0;
  const isListed = (value: Json): boolean => values?.some((each) => isDeepStrictEqual(each.value, value)) ?? false;
  return (
    operator === 'exists' || found.every((value) => isListed(value) !== (operator === '!=' || operator === 'notin'))
  );
}

async function readField(field: Field, signal: AbortSignal): Promise<Json> {
  const connection = await connectTo(field as Target, signal);
  const valueIn = async (reference: ResourceRef, jsonPath: string): Promise<Json> => {
    const [value] = select(jsonPath, await getObject(connection, reference, signal));
    if (value === undefined) throw new NotYet(`${nameOf(reference)} has no ${jsonPath}`);
    return value;
  };
  const { fromResource, fromObjectRef, jsonPath } = field;
  const value = await valueIn(fromResource, jsonPath);
  if (!fromObjectRef) return value;
  // The field names another object, and the export is a field of that one.
  const namespace = String(valueAt(value, ['namespace']) ?? fromResource.namespace ?? '');
  return valueIn({ ...fromObjectRef, name: String(valueAt(value, ['name'])), namespace }, fromObjectRef.jsonPath);
}
