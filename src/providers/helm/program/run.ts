import pLimit from 'p-limit';
import { PermanentError } from '../../../model/core/index.js';
import { findProgram, mask, setting } from '../../../support/index.js';
import { type Attempt, runProgram, withErrorOutput } from '../../../support/processes/index.js';

const PLANNING_TIMEOUT_MS = 120_000;
/** More of a release's steps run at once than there is memory for Helm. */
const inTurn = pLimit(32);

/** Each of these would lead Helm to another cluster or account than the one that was checked. */
const OVERRIDES = ['APISERVER', 'ASGROUPS', 'ASUSER', 'CAFILE', 'CONTEXT', 'TOKEN', 'TLS_SERVER_NAME'];
const ENVIRONMENT = Object.fromEntries(OVERRIDES.map((name) => [`HELM_KUBE${name}`, undefined]));

/** Faults in the chart, its templates or the values. */
const CANNOT_PASS =
  /parse error|execution error at|executing ".*" at <|values don't meet the specifications|missing in charts\/ directory|chart requires kubeVersion|validation: chart|not installable|error validating data|failed parsing --set/;
/** A template has failed because the cluster did, or a schema could not be fetched from it. */
const MAY_PASS = /error calling lookup|failed to download openapi/;

interface HelmCall {
  args: string[];
  input?: string;
  env?: Record<string, string>;
  /** Kept out of the error. */
  secrets?: string[];
}

/** Runs Helm and returns its standard output. If Helm fails, throws an error with Helm's message. */
export async function runHelm(attempt: Attempt, { args, input, env, secrets = [] }: HelmCall): Promise<string> {
  const program = await findProgram('helm', { name: 'kubernetes-helm', version: '4.2.0' });
  const { status, stdout, stderr } = await inTurn(runProgram, attempt, {
    program,
    args,
    input,
    env: { ...ENVIRONMENT, ...env },
  }).catch((error: Error) => {
    throw Object.assign(error, { message: mask(error.message, secrets) });
  });
  if (status === 0) return stdout;
  const words = mask(stderr.slice(Math.max(0, stderr.search(/^Error: /m))).replace(/^Error: /, ''), secrets);
  const message = withErrorOutput(`helm ${args[0]} failed`, words);
  throw CANNOT_PASS.test(words) && !MAY_PASS.test(words) ? new PermanentError(message) : new Error(message);
}

/** The time limit for a Helm call that changes nothing. Such a call is not part of a step, and needs no lock. */
export const planningAttempt = (): Attempt => ({
  signal: AbortSignal.timeout(PLANNING_TIMEOUT_MS),
  deadline: Date.now() + PLANNING_TIMEOUT_MS,
  onLock() {},
});

/** Coppice reads release records from Secrets. With them elsewhere, every release would look absent. */
export function checkHelmDriver(): void {
  const driver = setting('HELM_DRIVER') ?? 'secret';
  if (/^secrets?$/.test(driver)) return;
  throw new PermanentError(`only releases that Helm records in Secrets are supported. Unset HELM_DRIVER (${driver})`);
}
