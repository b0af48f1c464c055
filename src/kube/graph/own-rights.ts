// The account that Coppice acts with may be among the orphans.
import type { LiveHint, Risk } from '../../model/plan/index.js';
import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import { type Entry, nameOf, type Scene } from '../live/scene.js';
import { isBinding, isNamespace, isRole } from '../objects/kinds.js';
import { kindName, RELEASE_NAME } from '../objects/object.js';
import { annotationsOf } from '../objects/paths.js';
import { subjectsOf } from '../order/grants.js';
import { allows, bindingsFor, covers, grantsThrough, rolesOf } from './workloads.js';

export type Account = { username: string; groups?: string[] };

export const mayBeRights = ({ ref }: Entry): boolean =>
  isBinding(ref) || isRole(ref) || kindName(ref) === 'ServiceAccount';

/** Asks the server who Coppice is. Undefined if it does not tell. */
export async function whoAmI(connection: Connection, signal?: AbortSignal): Promise<Account | undefined> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const request = { method: 'POST', path: '/apis/authentication.k8s.io/v1/selfsubjectreviews', body, signal } as const;
  const review = await connection.transport
    .request<{ status: { userInfo: Account } }>(request)
    .catch(ignoring(403, 404));
  return review?.status.userInfo;
}

/** Puts the account's bindings, roles and ServiceAccount, in this order, behind all other orphans. */
export function ownRightsLast(
  scene: Scene,
  orphans: Entry[],
  { username, groups = [] }: Account,
): { hints: LiveHint[]; risks: Map<string, Risk> } {
  const due = new Set(orphans.map(({ key }) => key));
  const isMaster = groups.includes('system:masters');
  const bindings = (isMaster ? [] : bindingsFor(scene, [username, ...groups])).filter(
    (binding) =>
      subjectsOf(binding).includes(username) ||
      grantsThrough(scene, binding).some((grant) => allows(grant, ['delete'])),
  );
  const isAccount = (namespace: string, name: unknown): boolean =>
    username === `system:serviceaccount:${namespace}:${name}`;
  const tiers = [
    bindings,
    bindings.flatMap((binding) => rolesOf(scene, binding)),
    orphans.filter(
      ({ ref, object }) =>
        kindName(ref) === 'Secret' &&
        isAccount(ref.namespace, annotationsOf(object)['kubernetes.io/service-account.name']),
    ),
    orphans.filter(({ ref }) => kindName(ref) === 'ServiceAccount' && isAccount(ref.namespace, ref.name)),
  ]
    .map((tier) => [...new Set(tier)].filter(({ key }) => due.has(key)))
    .filter((tier) => tier.length > 0);
  const rights = tiers.flat();
  const [first] = rights;
  if (!first) return { hints: [], risks: new Map() };

  const around = orphans.filter(
    ({ ref }) => isNamespace(ref) && rights.some((each) => each.ref.namespace === ref.name),
  );
  const others = orphans.filter((each) => !rights.includes(each) && !around.includes(each));
  const why = 'is deleted with the rights that it gives Coppice';
  const hints = tiers.flatMap((tier, index) => {
    const waypoint = `group:own rights ${index} ${first.ref.cluster}`;
    return [
      ...(tiers[index - 1] ?? others).map(({ key }) => ({ from: key, to: waypoint, why })),
      ...tier.map(({ key }) => ({ from: waypoint, to: key, why })),
    ];
  });

  const lasting = bindings
    .flatMap((binding) => grantsThrough(scene, binding))
    .filter((grant) => allows(grant, ['delete']) && !due.has(grant.binding.key) && !due.has(grant.role.key));
  const account = tiers.at(-1)?.find(({ ref }) => !isBinding(ref) && !isRole(ref));
  const lockedOut = [...rights.slice(1), ...around].filter(
    (each) => (account && around.includes(each)) || !(isMaster || lasting.some((grant) => covers(grant, each))),
  );
  const reason =
    `Coppice acts as ${username}, and loses the right to delete this with ${nameOf(first)}. ` +
    'All else goes first. Finish with another account';
  const risks = new Map(lockedOut.map(({ key }) => [key, { reason, isCertain: true }]));
  const release = first.object.metadata.annotations?.[RELEASE_NAME];
  if (release && !isMaster && lasting.length === 0) {
    const doubt = `Coppice acts with it as ${username}, and an uninstall of ${release} deletes Helm's record after it. Use another account`;
    risks.set(first.key, { reason: doubt, isCertain: false });
  }
  return { hints, risks };
}
