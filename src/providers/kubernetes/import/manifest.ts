import * as z from 'zod';
import { type KubeObject, type LiveObject, labelsOf, objectsAt, parseAs } from '../../../kube/index.js';
import { escapePlaceholders } from '../../../model/input/index.js';
import { isVersioned } from '../versioned/names.js';

/** What the other tools and the control plane write on an object for their own use. */
const BOOKKEEPING = new RegExp(
  `^(${[
    'kapp\\.k14s\\.io/(app|association|identity|original.*)',
    'config\\.k8s\\.io/owning-inventory',
    'kubectl\\.kubernetes\\.io/last-applied-configuration',
    'deployment\\.kubernetes\\.io/revision',
  ].join('|')})$`,
);

const manifest = z.looseObject({ apiVersion: z.string(), kind: z.string(), metadata: z.looseObject({}) });

/** A manifest from which the live object could be made again. */
export function manifestOf(live: LiveObject): KubeObject {
  // For a versioned object, use kapp's copy of the original. The live object has the server's defaults, which would
  // look like changed content and cause a new version.
  const original = isVersioned(live)
    ? parseAs(manifest, live.metadata.annotations?.['kapp.k14s.io/original'] ?? '')
    : undefined;
  const { status: _status, metadata, ...content } = (original ?? structuredClone(live)) as KubeObject;
  const { name, namespace } = live.metadata;
  const [labels, annotations] = [withoutBookkeeping(metadata.labels), withoutBookkeeping(metadata.annotations)];
  const object = {
    ...content,
    metadata: { name, ...(namespace && { namespace }), ...(labels && { labels }), ...(annotations && { annotations }) },
  } as KubeObject;
  if (object.kind === 'Job') dropGeneratedLabels(object);
  return escapePlaceholders(object) as KubeObject;
}

function withoutBookkeeping(values: Record<string, string> | undefined): Record<string, string> | undefined {
  const kept = Object.entries(values ?? {}).filter(([key]) => !BOOKKEEPING.test(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** The generated selector contains the Job's UID, and the server refuses it on a new Job. */
function dropGeneratedLabels(job: KubeObject): void {
  const [spec] = objectsAt(job, 'spec');
  if (!spec || spec.manualSelector) return;
  delete spec.selector;
  const labels = labelsOf(objectsAt(spec, 'template')[0] ?? {});
  for (const key of Object.keys(labels))
    if (key.endsWith('controller-uid') || BOOKKEEPING.test(key)) delete labels[key];
}
