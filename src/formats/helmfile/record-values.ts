// helmfile prints no release's values exactly as Helm gets them: `build` and `write-values` parse each file and write it
// out again. So it runs `template` with a stand-in for Helm, which only keeps its arguments and the values files.
import { chmod, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { withScratchFolder } from '../../support/processes/index.js';

const STAND_IN = `#!/bin/sh
set -e
[ "$1" != version ] || exec "$COPPICE_HELM" "$@"
call=$(mktemp -d "$(dirname "$0")/call.XXXXXX")
printf '%s\\0' "$@" >"$call/arguments"
place=0
for argument; do
  [ "$previous" != --values ] || cp -- "$argument" "$call/$place"
  previous=$argument place=$((place + 1))
done
`;

export interface ReleaseId {
  name: string;
  namespace: string;
  context: string;
}

/** A release's values files, in order and as text. */
export type RecordedValues = ReleaseId & { files: string[] };

/** `helmfile` runs that program with these arguments and further environment variables. */
export function recordValues(
  helmfile: (args: string[], env: NodeJS.ProcessEnv) => Promise<unknown>,
  helm: string,
): Promise<RecordedValues[]> {
  return withScratchFolder({}, async (folder) => {
    const standIn = join(folder, 'helm');
    await writeFile(standIn, STAND_IN);
    await chmod(standIn, 0o700);
    await helmfile([`--helm-binary=${standIn}`, 'template', '--skip-deps'], { COPPICE_HELM: helm });
    const calls = (await readdir(folder)).filter((name) => name.startsWith('call.'));
    return (await Promise.all(calls.map((call) => readCall(join(folder, call))))).flat();
  });
}

async function readCall(folder: string): Promise<RecordedValues[]> {
  const args = (await readFile(join(folder, 'arguments'), 'utf8')).split('\0');
  const after = (word: string): string => (args.includes(word) && args[args.indexOf(word) + 1]) || '';
  if (!args.includes('template')) return [];
  const places = [...args.keys()].filter((place) => args[place - 1] === '--values');
  const files = await Promise.all(places.map((place) => readFile(join(folder, `${place}`), 'utf8')));
  return [{ name: after('template'), namespace: after('--namespace'), context: after('--kube-context'), files }];
}
