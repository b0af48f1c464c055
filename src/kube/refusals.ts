import type { Connection } from './api/connection.js';
import { apiVersionOf, type GroupKind } from './object.js';

/** Says that the cluster does not serve a kind in this version, and what it serves instead. */
export async function whyNotServed(connection: Connection, of: GroupKind & { version: string }): Promise<string> {
  const fault = `the cluster does not serve ${of.kind} in ${apiVersionOf(of)}`;
  const other = await connection.discovery.anyVersion(of);
  if (other) return `${fault}. It serves that kind in version ${other.version}`;
  const { resources } = await connection.discovery.catalogue();
  const alike = resources.filter(({ kind, plural }) => [kind.toLowerCase(), plural].includes(of.kind.toLowerCase()));
  const meant = alike.find(({ group }) => group === of.group) ?? alike[0];
  const guess =
    meant && `If you mean ${meant.kind} in ${apiVersionOf(meant)}, write that. Otherwise install its CRD first`;
  return `${fault}. ${guess ?? 'Check the spelling, or install its CRD first'}`;
}
