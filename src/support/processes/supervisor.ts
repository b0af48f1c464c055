import { type ChildProcess, fork } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { packageFile, SECRET_VARIABLE_PREFIX } from '../index.js';
import { ownLifeSignFolder } from './life-sign.js';
import type { Invocation, Limits, Order, ProgramEnd, Report } from './messages.js';
import { ProcessTree } from './process-tree.js';

const WORKER_SECRETS = new Set([
  'COPPICE_ENCRYPTION_KEY',
  'COPPICE_DATABASE_URL',
  'COPPICE_REDIS_URL',
  'COPPICE_SLACK_URL',
  'COPPICE_WEBHOOK_URL',
  'COPPICE_WEBHOOK_SECRET',
  'TEMPORAL_API_KEY',
  'TEMPORAL_CODEC_AUTH',
  'TEMPORAL_TLS_CLIENT_KEY_DATA',
]);

const isSecret = (name: string): boolean =>
  WORKER_SECRETS.has(name) || name.startsWith(SECRET_VARIABLE_PREFIX) || name.startsWith('TEMPORAL_GRPC_META_');

interface Pending {
  pid?: number;
  resolve(outcome: ProgramEnd): void;
  reject(error: Error): void;
}

export interface StartedProgram {
  outcome: Promise<ProgramEnd>;
  limit(limits: Limits): void;
}

// Starting a program blocks its supervisor, so many programs at once are spread over several supervisors.
const MOST_SUPERVISORS = Math.min(availableParallelism(), 4);
const CROWDED_FROM = 12;

const supervisors = new Set<Supervisor>();

/** Starts a program under a supervisor, which is itself started when it is first needed. */
export function startSupervised(invocation: Invocation, limits: Limits): StartedProgram {
  if ([...supervisors].every(({ load }) => load === 0)) dismissOutdated();
  let [chosen] = [...supervisors].sort((a, b) => a.load - b.load);
  if (!chosen || (chosen.load >= CROWDED_FROM && supervisors.size < MOST_SUPERVISORS)) {
    chosen = new Supervisor();
    supervisors.add(chosen);
  }
  return chosen.start(invocation, limits);
}

/**
 * A supervisor has the environment of its start. If a service changes its own, such as KUBECONFIG, Helm must not go on with
 * the old one. Reading it is too slow for each of a thousand programs, so it is checked when none is running.
 */
function dismissOutdated(): void {
  const now = JSON.stringify(process.env);
  for (const supervisor of supervisors) if (supervisor.environment !== now) supervisor.dismiss();
}

class Supervisor {
  readonly environment = JSON.stringify(process.env);
  readonly #pending = new Map<number, Pending>();
  readonly #process: ChildProcess;
  #lastId = 0;

  constructor() {
    this.#process = fork(packageFile('dist/support/processes/supervisor-main.js'), {
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !isSecret(name))),
      // The less memory and the fewer threads it has, the quicker it forks.
      execArgv: ['--max-semi-space-size=1', '--single-threaded'],
      // In a session of its own, it is not killed or frozen along with the worker's process group.
      detached: true,
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.#process.on('message', (report: Report) => this.#receive(report));
    this.#process.on('exit', () => this.#failAll()).on('error', () => this.#failAll());
  }

  get load(): number {
    return this.#pending.size;
  }

  start(invocation: Invocation, limits: Limits): StartedProgram {
    const id = ++this.#lastId;
    const outcome = new Promise<ProgramEnd>((resolve, reject) => this.#pending.set(id, { resolve, reject }));
    this.#process.ref();
    this.#process.channel?.ref();
    this.#send({ id, limits, start: invocation, lifeSign: ownLifeSignFolder() });
    return { outcome, limit: (limits) => this.#send({ id, limits }) };
  }

  dismiss(): void {
    supervisors.delete(this);
    if (this.#process.connected) this.#process.disconnect();
  }

  #send(order: Order): void {
    // Sending fails only when the supervisor is gone, which `exit` deals with.
    if (this.#pending.has(order.id)) this.#process.send(order, () => {});
  }

  #receive(report: Report): void {
    const pending = this.#pending.get(report.id);
    if (!pending) return;
    if ('pid' in report) {
      pending.pid = report.pid;
      return;
    }
    this.#pending.delete(report.id);
    pending.resolve(report.outcome);
    if (this.#pending.size > 0) return;
    this.#process.unref();
    this.#process.channel?.unref();
  }

  #failAll(): void {
    supervisors.delete(this);
    for (const { pid, reject } of this.#pending.values()) {
      const dead = pid === undefined ? Promise.resolve() : new ProcessTree(pid).kill();
      dead.finally(() => reject(new Error('the program was stopped, because the process that supervised it ended')));
    }
    this.#pending.clear();
  }
}
