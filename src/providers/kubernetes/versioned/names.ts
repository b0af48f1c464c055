import { annotationsOf, type KubeObject } from '../../../kube/index.js';

export const VERSIONED = 'kapp.k14s.io/versioned';
export const KEEP_ORIGINAL = 'kapp.k14s.io/versioned-keep-original';
export const NUM_VERSIONS = 'kapp.k14s.io/num-versions';

export const isVersioned = (object: KubeObject): boolean => VERSIONED in annotationsOf(object);

export const versionName = (base: string, number: number): string => `${base}-ver-${number}`;

export function parseVersionName(name: string): { base: string; number: number } | undefined {
  const [, base, digits] = /^(.+)-ver-([1-9]\d{0,14})$/.exec(name) ?? [];
  return base ? { base, number: Number(digits) } : undefined;
}
