import { hostname } from 'node:os';
import { setting } from './environment.js';

/** Names this job to the people who wait for it: its page in the CI system, or else the user and the machine. */
export function runnerName(): string {
  const github = ['GITHUB_SERVER_URL', 'GITHUB_REPOSITORY', 'GITHUB_RUN_ID'].map(setting);
  if (github.every(Boolean)) return `${github[0]}/${github[1]}/actions/runs/${github[2]}`;
  const user = setting('USER') ?? setting('LOGNAME') ?? `uid-${process.getuid?.()}`;
  return setting('CI_JOB_URL') ?? setting('BUILD_URL') ?? `${user}@${hostname()}`;
}
