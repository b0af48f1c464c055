import { stringsIn } from '../../model/core/index.js';
import { ApiError } from '../api/errors.js';
import type { KubeObject } from '../objects/object.js';
import { secretsOf } from '../objects/secrets.js';

const FLUX_LABELS = ['kustomize.toolkit.fluxcd.io/name', 'helm.toolkit.fluxcd.io/name'];
/** A variable of `postBuild`, with its escape and its default, or the start of a value that SOPS has encrypted. */
const FILLED_IN = /\$*\$\{[A-Za-z_]\w*(?=[^{}]*\})|ENC\[AES256_GCM,/g;

const textsOf = (object: KubeObject): string[] => {
  const { labels = {}, annotations = {} } = object.metadata;
  const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...own } = annotations;
  return [...stringsIn({ ...object, metadata: { labels, own } }), ...secretsOf(object)];
};

/** Refuses the update, as the server would an invalid one, if the object is being taken from Flux, and its manifest still has a value that Flux used to fill in. */
export function refuseFluxVariables(object: KubeObject, live: KubeObject): void {
  if (!FLUX_LABELS.some((label) => live.metadata.labels?.[label])) return;
  const liveText = textsOf(live).join('\n');
  const unfilled = textsOf(object)
    .flatMap((text) => text.match(FILLED_IN) ?? [])
    .find((start) => !liveText.includes(start));
  if (!unfilled) return;
  const [what, advice] = unfilled.startsWith('ENC')
    ? ['a value that SOPS has encrypted', 'decrypt it first']
    : [`the variable ${unfilled}}`, 'write the value, use a parameter, or pass the manifests through "flux envsubst"'];
  const message = `it has ${what}, which Flux has filled in and Coppice would write as it is; ${advice}`;
  throw new ApiError(400, { message });
}
