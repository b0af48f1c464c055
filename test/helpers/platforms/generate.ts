// A random platform: operators, what they finalize, and its users, spread over releases, installations and strangers.
import { createDice } from '../chaos/dice.js';
import { annotated, managing, objectsIn, withMetadata } from '../kubernetes-objects.js';

/** The API groups that all platforms share. Each has the kinds Store and Login. */
export const GROUPS = ['alpha.test', 'beta.test', 'gamma.test'];

export function definitionOf(group, kind) {
  const crd = objectsIn().crd(group, kind, `${kind.toLowerCase()}s`);
  crd.spec.versions[0].schema.openAPIV3Schema['x-kubernetes-preserve-unknown-fields'] = true;
  return crd;
}

export const idOf = ({ kind, metadata }) => [kind, metadata.namespace, metadata.name].filter(Boolean).join('/');

export const claimIn = (o, name) =>
  o.object('v1', 'PersistentVolumeClaim', name, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });

const usingSecret = (name) => ({ volumes: [{ name: 'v', secret: { secretName: name } }] });

/**
 * A part has `objects`, and a `home`: `ours`, `other` (another installation) or `foreign`. Of ours, those that are
 * `dropped` go in the teardown. `needs` is the truth, as pairs of objects, and Coppice never sees it.
 */
export function generatePlatform(seed) {
  const dice = createDice(`platform ${seed}`);
  const name = `p${seed}`;
  const [ops, apps] = [objectsIn(`${name}-ops`), objectsIn(`${name}-apps`)];
  const isDestroy = dice.chance(0.5);
  const platform = { name, ops, apps, isDestroy, parts: [], operators: [], resources: [], needs: [] };
  function part(objects, homes) {
    const home = dice.pick(homes);
    const dropped = home === 'ours' && (isDestroy || dice.chance(0.75));
    platform.parts.push({
      objects,
      home,
      dropped,
      isRelease: home !== 'foreign' && dice.chance(0.3),
    });
  }
  const need = (from, ...targets) => platform.needs.push(...targets.map((to) => [from, to]));
  const MOSTLY_OURS = ['ours', 'ours', 'ours', 'ours', 'ours', 'ours', 'other', 'foreign'];

  const types = ['custom', dice.pick(['custom', 'own-crd', 'services']), dice.pick(['custom', 'claims', 'none'])];
  for (const [index, type] of types.entries()) {
    if (type === 'none') continue;
    const operator = operatorOf(platform, dice, type, index);
    const { deployment, account, settings, binding, role, service } = operator;
    platform.operators.push(operator);
    part([deployment, account, settings, binding, role, service, operator.crd].filter(Boolean), MOSTLY_OURS);
    need(deployment, account, settings, ...(service ? [service] : []));
    need(binding, role);

    for (let count = Math.floor(dice.between(1, 3)); count > 0; count--) {
      const resource = resourceOf(platform, dice, operator, `r${index}${count}`);
      const { object, login, credentials, children } = resource;
      platform.resources.push(resource);
      part([object], MOSTLY_OURS);
      need(object, deployment, binding, ...(operator.crd ? [operator.crd] : []));
      if (login) {
        part([login], MOSTLY_OURS);
        part([credentials], MOSTLY_OURS);
        need(object, login);
        need(login, credentials);
      }
      const secret = children.find(({ kind }) => kind === 'Secret');
      if (secret && dice.chance(0.5)) {
        const user = apps.deployment(`${object.metadata.name}-user`, usingSecret(secret.metadata.name));
        part([user], MOSTLY_OURS);
        need(user, object);
      }
    }
  }

  // Bystanders, whose broad roles make them nobody's controller.
  const scaler = apps.role('scaler', managing('*', '*/scale'));
  for (const [bystander, role] of [
    ['dashboard', apps.clusterRole('cluster-admin')],
    ['scaler', scaler],
  ]) {
    if (dice.chance(0.5)) continue;
    const [deployment, account] = [
      ops.deployment(bystander, { serviceAccountName: bystander }),
      ops.account(bystander),
    ];
    const binding = withMetadata(ops.roleBinding(bystander, role, bystander), apps.account(bystander).metadata);
    part([deployment, account, binding, ...(role === scaler ? [role] : [])], MOSTLY_OURS);
    need(deployment, account);
  }
  return platform;
}

const BUILT_IN = {
  services: { apiVersion: 'v1', kind: 'Service', group: '', plural: 'services' },
  claims: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', group: '', plural: 'persistentvolumeclaims' },
};

function operatorOf({ name: platform, ops, apps }, dice, type, index) {
  const name = ['ash', 'birch', 'cedar'][index];
  const group = type === 'own-crd' ? `${platform}.test` : GROUPS[index];
  const of = BUILT_IN[type] ?? { apiVersion: `${group}/v1`, kind: 'Store', group, plural: 'stores' };
  // Its field manager is its own name, the name that many programs have, or one that says nothing.
  const manager = dice.pick([name, 'manager', 'Go-http-client']);
  const isBroad = manager === name && dice.chance(0.3);
  const role = apps.role(
    name,
    isBroad ? managing('*', '*', ['*']) : managing(of.group, of.plural, ['get', 'list', 'patch']),
  );
  const containers = [{ name: 'manager', image: `example.test/${name}` }];
  const hasWebhook = manager === name && dice.chance(0.6);
  const crd = type === 'own-crd' && definitionOf(group, 'Store');
  const service = ops.service(name);
  return {
    ...of,
    manager,
    finalizer: `${dice.pick([group, 'example.test'])}/${dice.pick(['cleanup', 'protect'])}-${index}`,
    isBroken: dice.chance(0.03),
    deployment: ops.deployment(name, { serviceAccountName: name, containers, ...usingSecret(name) }),
    account: ops.account(name),
    settings: ops.secret(name),
    role,
    binding: withMetadata(ops.roleBinding(name, role, name), role.metadata),
    crd: crd && (dice.chance(0.5) ? annotated(crd, { 'helm.sh/resource-policy': 'keep' }) : crd),
    // The API server reaches the test's own server through this name.
    service: hasWebhook && { ...service, spec: { ...service.spec, type: 'ExternalName', externalName: 'localhost' } },
  };
}

function resourceOf({ apps }, dice, operator, name) {
  if (operator.kind === 'Service') return { operator, object: apps.service(name), children: [] };
  if (operator.kind !== 'Store') return { operator, object: claimIn(apps, name), children: [] };
  const object = apps.object(operator.apiVersion, 'Store', name, { spec: {} });
  // The garbage collector takes half a minute to learn of a new kind.
  if (operator.crd) return { operator, object, children: [] };
  const children = [claimIn(apps, `${name}-data`), apps.secret(`${name}-access`)].filter(() => dice.chance(0.5));
  if (dice.chance(0.4)) return { operator, object, children };
  const credentials = apps.secret(`${name}-credentials`);
  const spec = dice.pick([{ secretRef: { name: `${name}-credentials` } }, { authSecretName: `${name}-credentials` }]);
  object.spec = { loginRef: { name: `${name}-login`, ...(dice.chance(0.5) && { kind: 'Login' }) } };
  const login = apps.object(operator.apiVersion, 'Login', `${name}-login`, { spec });
  return { operator, object, children, login, credentials };
}

/** The ids of the objects that something which stays really needs. */
export function reallyNeeded({ parts, needs }) {
  const staying = new Set(parts.flatMap(({ objects, dropped }) => (dropped ? [] : objects.map(idOf))));
  for (const id of staying) for (const [from, to] of needs) if (idOf(from) === id) staying.add(idOf(to));
  return staying;
}
