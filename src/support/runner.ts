import { hostname } from 'node:os';
import { setting } from './environment.js';

export const userAtHost = (): string =>
  `${setting('USER') ?? setting('LOGNAME') ?? `uid-${process.getuid?.()}`}@${hostname()}`;

/** Names this job to the people who wait for it: its page in the CI system, or else the user and the machine. */
export function runnerName(): string {
  const github = ['GITHUB_SERVER_URL', 'GITHUB_REPOSITORY', 'GITHUB_RUN_ID'].map(setting);
  if (github.every(Boolean)) return `${github[0]}/${github[1]}/actions/runs/${github[2]}`;
  return setting('CI_JOB_URL') ?? setting('BUILD_URL') ?? userAtHost();
}
