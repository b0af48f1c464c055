import { execFile } from 'node:child_process';
import { promisify, stripVTControlCharacters } from 'node:util';
import { LIMITS } from '../../model/core/index.js';
import { findProgram } from '../../support/index.js';
import type { Reading } from './reading.js';

/** The programs that render users' files, each with the conda-forge package that is installed if it is not on PATH. */
const PACKAGES = {
  helm: { name: 'kubernetes-helm', version: '4.2.0' },
  helmfile: { name: 'helmfile', version: '1.5.2' },
  kustomize: { name: 'kustomize', version: '5.8.1' },
};

const TIMEOUT_MINUTES = 5;

export const findTool = (name: keyof typeof PACKAGES, reading: Reading): Promise<string> =>
  findProgram(name, PACKAGES[name], reading.onNotice);

/** A program exited with a failure. The message is its error output. */
export class ToolError extends Error {
  override name = 'ToolError';
}

/** Runs a program without a shell and returns its standard output. `env` is added to this process's environment. */
export async function runTool(program: string, args: string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
  const running = promisify(execFile)(program, args, {
    env: { ...process.env, ...env },
    maxBuffer: LIMITS.bytes,
    timeout: TIMEOUT_MINUTES * 60_000,
  });
  running.child.stdin?.end();
  try {
    return (await running).stdout;
  } catch (error) {
    const { code, killed, stderr = '' } = error as { code?: unknown; killed?: boolean; stderr?: string };
    if (typeof code === 'string') throw error;
    if (killed) throw new ToolError(`it did not finish within ${TIMEOUT_MINUTES} minutes`);
    throw new ToolError(stripVTControlCharacters(stderr).trim() || 'it ended with a failure and no message');
  }
}
