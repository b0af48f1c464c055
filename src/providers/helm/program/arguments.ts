import type { ReleaseRef } from '../schema.js';

export interface Call extends Omit<ReleaseRef, 'cluster'> {
  /** Without it, Helm uses the service account of the Pod that it runs in. */
  context?: string;
  /** How long Helm waits for a hook. */
  timeoutMs: number;
}

export interface Upgrade extends Call {
  major: number;
  chartFolder: string;
  labels?: Record<string, string>;
  dryRun?: boolean;
  /** Saves the download of the cluster's schemas, where only the list of objects is wanted. */
  skipValidation?: boolean;
  createNamespace?: boolean;
  takeOwnership?: boolean;
  /** The release was last applied client-side, as Helm 3 does it. Helm 4 then keeps to that method. */
  clientSide?: boolean;
  /** Further flags, such as those of a post-renderer. */
  flags?: string[];
}

const common = ({ namespace, context, timeoutMs }: Call): string[] => [
  `--namespace=${namespace}`,
  ...(context === undefined ? [] : [`--kube-context=${context}`]),
  `--timeout=${Math.max(1, Math.floor(timeoutMs))}ms`,
];

/** Values come on standard input. There is no `--wait`: Coppice watches the objects itself. */
export function upgradeArguments(upgrade: Upgrade): string[] {
  const flags = [
    '--install',
    '--values=-',
    // Without it, an upgrade with no values keeps those of the revision before.
    '--reset-values',
    '--output=json',
    // Coppice applies crds/ itself. Helm 4 would overwrite existing CRDs, and neither version adds one in an upgrade.
    '--skip-crds',
    upgrade.skipValidation && '--disable-openapi-validation',
    upgrade.dryRun && '--dry-run=server',
    upgrade.createNamespace && '--create-namespace',
    upgrade.takeOwnership && '--take-ownership',
    // A client-side merge overwrites changes made by hand. A server-side apply fails on them unless it is forced.
    upgrade.major >= 4 && !upgrade.clientSide && '--force-conflicts',
    ...(upgrade.flags ?? []),
    ...Object.entries(upgrade.labels ?? {}).map(([name, value]) => `--labels=${name}=${value}`),
  ].filter((flag) => typeof flag === 'string');
  return ['upgrade', ...common(upgrade), ...flags, '--', upgrade.release, upgrade.chartFolder];
}

export interface Template extends Omit<Call, 'timeoutMs'> {
  major: number;
  chartFolder: string;
  kubeVersion: string;
  apiVersions: string[];
  isUpgrade?: boolean;
  includeCrds?: boolean;
}

/** Renders without checking that the cluster serves the kinds. Only Helm 3 can combine that with `lookup`. */
export function templateArguments(template: Template): string[] {
  const flags = [
    '--values=-',
    '--no-hooks',
    `--kube-version=${template.kubeVersion}`,
    template.apiVersions.length > 0 && `--api-versions=${template.apiVersions.join(',')}`,
    template.major < 4 && '--dry-run=server',
    template.isUpgrade && '--is-upgrade',
    template.includeCrds && '--include-crds',
  ].filter((flag) => typeof flag === 'string');
  return [
    'template',
    ...common({ ...template, timeoutMs: 1000 }),
    ...flags,
    '--',
    template.release,
    template.chartFolder,
  ];
}
