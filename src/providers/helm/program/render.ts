import { apiVersionOf } from '../../../kube/index.js';
import { isPermanent, jsonAsYaml } from '../../../model/core/index.js';
import type { FileBundle } from '../../../model/input/index.js';
import { type Attempt, withScratchFolder } from '../../../support/processes/index.js';
import type { Content, Site } from '../release/history.js';
import type { ReleaseSpec } from '../schema.js';
import { secretValues } from '../secrets.js';
import { type Call, type Template, templateArguments, type Upgrade, upgradeArguments } from './arguments.js';
import { type Edit, withPostRenderer } from './post-render.js';
import { helmMajorVersion, runHelm } from './run.js';

type Choices = Pick<
  Upgrade,
  'dryRun' | 'skipValidation' | 'labels' | 'createNamespace' | 'takeOwnership' | 'clientSide'
> & { edits?: Edit[] };

/** Runs one `helm upgrade --install` of the stored chart. `secrets` are masked in its error, besides secret values. */
export async function runUpgrade(
  site: Site<ReleaseSpec>,
  attempt: Attempt,
  choices: Choices,
  secrets: string[] = [],
): Promise<Content> {
  const { chartFiles = {}, values } = site.spec;
  const major = await helmMajorVersion();
  return withScratchFolder(chartFiles, (chartFolder) =>
    withPostRenderer(choices.edits ?? [], major, async ({ flags, env }) => {
      const args = upgradeArguments({ ...callFor(site, attempt.deadline), ...choices, major, chartFolder, flags });
      const call = { args, env, input: jsonAsYaml(values), secrets: [...secretValues(values), ...secrets] };
      return readOutput(await runHelm(attempt, call));
    }),
  );
}

function readOutput(output: string): Content {
  try {
    return JSON.parse(output);
  } catch {
    // The parser's message would quote the output, which has the values in it.
    throw new Error('helm upgrade did not print the release as JSON');
  }
}

export const isClientSide = (content: Content | undefined): boolean =>
  content !== undefined && content.apply_method !== 'ssa';

/** Runs `helm template` on these files, with the release's values and the cluster's version and kinds. */
export async function runTemplate(
  site: Site<ReleaseSpec>,
  attempt: Attempt,
  files: FileBundle,
  choices: Pick<Template, 'isUpgrade' | 'includeCrds'>,
): Promise<string> {
  const { connection, spec } = site;
  const [major, { gitVersion }, { resources }] = await Promise.all([
    helmMajorVersion(),
    connection.transport.request<{ gitVersion: string }>({ path: '/version', signal: attempt.signal }),
    connection.discovery.catalogue(),
  ]);
  const apiVersions = [
    ...new Set(resources.flatMap((each) => [apiVersionOf(each), `${apiVersionOf(each)}/${each.kind}`])),
  ];
  return withScratchFolder(files, (chartFolder) => {
    const cluster = { ...callFor(site, attempt.deadline), kubeVersion: gitVersion, apiVersions };
    const args = templateArguments({ ...cluster, ...choices, major, chartFolder });
    return runHelm(attempt, { args, input: jsonAsYaml(spec.values), secrets: secretValues(spec.values) });
  });
}

/** Returns the manifest that an upgrade would produce now. `deployed` is the release's current revision, if it has one. */
export async function renderForPlan(
  site: Site<ReleaseSpec>,
  attempt: Attempt,
  deployed: Content | undefined,
): Promise<string> {
  const choices = { dryRun: true, skipValidation: true, takeOwnership: true, clientSide: isClientSide(deployed) };
  try {
    return (await runUpgrade(site, attempt, choices)).manifest ?? '';
  } catch (error) {
    if (isPermanent(error)) throw error;
    // A dry run fails on a kind that this run has yet to create, and on a revision that a crash left pending.
    const files = site.spec.chartFiles ?? {};
    return runTemplate(site, attempt, files, { isUpgrade: deployed !== undefined }).catch(() => Promise.reject(error));
  }
}

/** The name that the kubeconfig library gives to a Pod's own service account. No file has it. */
const IN_CLUSTER = 'inClusterContext';

/** Helm gives up on a hook a little before the deadline, so that it can say which one it was. */
function callFor({ spec, connection }: Site, deadline: number): Call {
  const context = connection.context === IN_CLUSTER ? undefined : connection.context;
  return { namespace: spec.namespace, release: spec.release, context, timeoutMs: (deadline - Date.now()) * 0.8 };
}
