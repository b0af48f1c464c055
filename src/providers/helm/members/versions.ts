import { kindOf, objectsAt, podTemplateOf } from '../../../kube/index.js';
import type { ContentChange } from '../../../model/input/index.js';
import type { Content } from '../record/history.js';
import { ordinaryObjects } from '../record/manifest.js';

/** What a reviewer asks first of an upgrade: how the versions of the chart, the app and the images change. */
export function versionChanges(before: Content | undefined, after: Content): ContentChange[] {
  if (!before) return [];
  const [old, now] = [versionsIn(before), versionsIn(after)];
  return [...now].flatMap(([object, version]) =>
    old.has(object) && old.get(object) !== version
      ? { object, change: 'version' as const, detail: `${old.get(object)} -> ${version}` }
      : [],
  );
}

function versionsIn(content: Content): Map<string, string> {
  const { version, appVersion } = content.chart.metadata;
  const versions = new Map([['chart', `${version}`]]);
  if (appVersion) versions.set('app', `${appVersion}`);
  for (const object of ordinaryObjects(content)) {
    const template = podTemplateOf({ ref: kindOf(object), object });
    for (const { name, image } of ['spec.initContainers', 'spec.containers'].flatMap((path) =>
      objectsAt(template, path),
    ))
      versions.set(`image of ${name} in ${object.kind}/${object.metadata.name}`, `${image}`);
  }
  return versions;
}
