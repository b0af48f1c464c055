import { imagesOf } from '../../../kube/index.js';
import { type ContentChange, changedVersions } from '../../../model/input/index.js';
import type { Content } from '../record/history.js';
import { ordinaryObjects } from '../record/manifest.js';

/** What a reviewer asks first of an upgrade: how the versions of the chart, the app and the images change. */
export function versionChanges(before: Content | undefined, after: Content): ContentChange[] {
  return before ? changedVersions(versionsIn(before), versionsIn(after)) : [];
}

function versionsIn(content: Content): Map<string, string> {
  const { version, appVersion } = content.chart.metadata;
  const versions = new Map([['chart', `${version}`]]);
  if (appVersion) versions.set('app', `${appVersion}`);
  for (const object of ordinaryObjects(content)) {
    for (const [name, image] of imagesOf(object))
      versions.set(`image of ${name} in ${object.kind}/${object.metadata.name}`, image);
  }
  return versions;
}
