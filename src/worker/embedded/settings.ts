import { hash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { setting, taskQueueName } from '../../support/index.js';
import { StackError } from './stack-error.js';

/** What a command and the stack that serves it must agree on, or it would act on something else than it means to. */
export interface Settings {
  kubeconfig: string;
  taskQueue: string;
  databaseHash?: string;
}

// A shell changes these from one command to the next.
const INCIDENTAL_VARIABLES = new Set(['_', 'PWD', 'OLDPWD', 'SHLVL']);

export function currentSettings(): Settings {
  const files = (setting('KUBECONFIG') ?? join(homedir(), '.kube', 'config')).split(delimiter).filter(Boolean);
  const databaseUrl = setting('COPPICE_DATABASE_URL');
  return {
    kubeconfig: files.map((file) => resolve(file)).join(delimiter),
    taskQueue: taskQueueName(),
    databaseHash: databaseUrl && hash('sha256', databaseUrl),
  };
}

/** Differs whenever a stack that this process started could behave differently, since commands inherit all of it. */
export function environmentHash(): string {
  const variables = Object.entries(process.env).filter(([name]) => !INCIDENTAL_VARIABLES.has(name));
  return hash('sha256', JSON.stringify([variables.sort(), currentSettings(), import.meta.url]));
}

export function checkSettings(home: string, running: Settings): void {
  const difference = describeDifference(currentSettings(), running);
  if (!difference) return;
  throw new StackError(
    `The embedded stack that is running for ${home} ${difference}. ` +
      'Use the same setting, wait until that stack has stopped, or use another COPPICE_HOME.',
  );
}

function describeDifference(own: Settings, running: Settings): string | undefined {
  if (realFiles(own.kubeconfig) !== realFiles(running.kubeconfig)) {
    return `uses the kubeconfig ${running.kubeconfig}, and this command's (KUBECONFIG) is ${own.kubeconfig}`;
  }
  if (own.taskQueue !== running.taskQueue) {
    return `serves the task queue ${running.taskQueue}, and this command's (COPPICE_TASK_QUEUE) is ${own.taskQueue}`;
  }
  if (own.databaseHash && own.databaseHash !== running.databaseHash) {
    return "uses another store than this command's COPPICE_DATABASE_URL";
  }
  return undefined;
}

const realFiles = (list: string): string =>
  list
    .split(delimiter)
    .map((file) => (existsSync(file) ? realpathSync(file) : file))
    .join(delimiter);
