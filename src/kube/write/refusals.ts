import type { Connection } from '../api/connection.js';
import { type ApiError, isMalformed, isNamespaceTerminating } from '../api/errors.js';
import { isCustomResource } from '../objects/kinds.js';
import { apiVersionOf, type GroupKind } from '../objects/object.js';

/** Says that the cluster does not serve a kind in this version, and what it serves instead. */
export async function whyNotServed(connection: Connection, of: GroupKind & { version: string }): Promise<string> {
  const fault = `the cluster does not serve ${of.kind} in ${apiVersionOf(of)}`;
  const other = await connection.discovery.anyVersion(of);
  if (other) return `${fault}. It serves that kind in version ${other.version}`;
  const { resources } = await connection.discovery.catalogue();
  const alike = resources.filter(({ kind, plural }) => [kind.toLowerCase(), plural].includes(of.kind.toLowerCase()));
  const meant = alike.find(({ group }) => group === of.group) ?? alike.find((kind) => !isCustomResource(kind));
  const guess = meant ? `Did you mean ${meant.kind} in ${apiVersionOf(meant)}?` : 'Check the spelling.';
  const advice = isCustomResource(of)
    ? ' Otherwise install its CRD first, or make it depend on the item that does.'
    : '';
  return `${fault}. ${guess}${advice}`.replace(/\.$/, '');
}

/** Why the server has refused a write. `transient` is any refusal that may pass by itself, or says nothing of the object. */
export type RefusalCause =
  'invalid' | 'missing-namespace' | 'rights' | 'address' | 'quota' | 'policy' | 'webhook' | 'admission' | 'transient';

export function causeOfRefusal(error: ApiError): RefusalCause {
  const { code, message, status } = error;
  if (isMalformed(error) || code === 413) return 'invalid';
  if (code === 404 && status.details?.kind === 'namespaces') return 'missing-namespace';
  if (/admission webhook .* denied/.test(message)) return 'webhook';
  if (/ValidatingAdmissionPolicy/.test(message)) return 'policy';
  if (/does not support dry run|serviceaccount "default" not found/.test(message) || isNamespaceTerminating(error))
    return 'transient';
  if (code === 400 || code === 422) return /already allocated/.test(message) ? 'address' : 'invalid';
  if (code !== 403) return 'transient';
  if (/cannot \w+ resource|attempting to grant RBAC/.test(message)) return 'rights';
  return /quota/.test(message) ? 'quota' : 'admission';
}
