import type { JsonObject } from '../../model/core/index.js';
import type { ReleaseRef } from './schema.js';

export interface Call extends Omit<ReleaseRef, 'cluster'> {
  /** Left out, Helm uses the service account of the Pod that it runs in. */
  context?: string;
  /** How long Helm waits for a hook. */
  timeoutMs: number;
}

export interface Upgrade extends Call {
  major: number;
  chartFolder: string;
  labels?: Record<string, string>;
  dryRun?: boolean;
  createNamespace?: boolean;
  takeOwnership?: boolean;
  /** The release was last applied as Helm 3 does it, and Helm 4 then goes on that way. */
  clientSide?: boolean;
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
    upgrade.dryRun && '--dry-run=server',
    upgrade.createNamespace && '--create-namespace',
    upgrade.takeOwnership && '--take-ownership',
    // A client-side merge overwrites changes made by hand. A server-side apply fails on them unless it is forced.
    upgrade.major >= 4 && !upgrade.clientSide && '--force-conflicts',
    ...Object.entries(upgrade.labels ?? {}).map(([name, value]) => `--labels=${name}=${value}`),
  ].filter((flag) => typeof flag === 'string');
  return ['upgrade', ...common(upgrade), ...flags, '--', upgrade.release, upgrade.chartFolder];
}

/** Helm would drop the record while objects remain, so it is told to keep it. */
export const uninstallArguments = (call: Call): string[] => [
  'uninstall',
  ...common(call),
  '--keep-history',
  '--',
  call.release,
];

/** JSON, which Helm reads as YAML. That forbids these characters or takes them for line breaks. */
export const valuesInput = (values: JsonObject): string =>
  JSON.stringify(values).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
