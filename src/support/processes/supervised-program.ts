import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { killWithThisProcess } from './guard.js';
import { type Invocation, type Limits, type ProgramEnd, STDOUT_LIMIT_MIB, stopNow } from './messages.js';
import { ProcessTree, signalGroup } from './process-tree.js';

const KEPT_CHARACTERS = 8192;
const OUTPUT_DRAIN_MS = 250;

// Reading process.env is slow enough to show in a thousand short commands.
const environment = { ...process.env };

/** A program that the supervisor runs, and kills at its time limits. */
export class SupervisedProgram {
  #limits: Limits;
  #tree?: ProcessTree;
  #timer?: NodeJS.Timeout;
  #terminated = false;
  #stdout: Buffer[] = [];
  #stdoutBytes = 0;
  #stderr = '';
  #keepsOnlyTail = false;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Resolves once the program and its descendants are dead. */
  async run(invocation: Invocation, onStart: (pid: number) => void): Promise<ProgramEnd> {
    if (Date.now() >= this.#limits.terminateAt) return { type: 'stopped', stderr: '' };
    const { program, args, cwd, env, input, tailOfStdout = false } = invocation;
    this.#keepsOnlyTail = tailOfStdout;
    try {
      const child = spawn(program, args, {
        cwd,
        env: { ...environment, ...env },
        detached: true,
        stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
      });
      if (child.pid === undefined) throw (await once(child, 'error'))[0];
      const outcome = this.#follow(child, child.pid);
      onStart(child.pid);
      // A program need not read its input.
      child.stdin?.on('error', () => {}).end(input);
      return outcome;
    } catch (error) {
      return { type: 'unstarted', code: (error as NodeJS.ErrnoException).code };
    }
  }

  limit(limits: Limits): void {
    if (this.#terminated && limits.killAt > this.#limits.killAt) return;
    this.#limits = limits;
    this.#enforceLimits();
  }

  stop(): void {
    this.limit(stopNow(this.#limits));
  }

  async #follow(child: ChildProcess, pid: number): Promise<ProgramEnd> {
    const unguard = killWithThisProcess(pid);
    const tree = new ProcessTree(pid);
    this.#tree = tree;
    this.#enforceLimits();
    this.#collectOutput(child);
    const closed = once(child, 'close');
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    clearTimeout(this.#timer);
    this.#tree = undefined;
    if (code !== 0 || this.#terminated || signalGroup(pid, 0)) await tree.kill();
    unguard();

    // A daemon that has left the session may hold the pipes open for ever.
    const closePipes = (): void => {
      for (const pipe of child.stdio) pipe?.destroy();
    };
    const drain = setTimeout(() => setImmediate(closePipes), OUTPUT_DRAIN_MS);
    await closed;
    clearTimeout(drain);

    if (this.#flooded) return { type: 'flooded' };
    const stdout = Buffer.concat(this.#stdout).toString();
    if (this.#terminated)
      return { type: 'stopped', stderr: this.#stderr, stdoutTail: this.#keepsOnlyTail ? stdout : '' };
    const status = code ?? 128 + constants.signals[signal];
    return { type: 'exited', result: { status, stdout, stderr: this.#stderr } };
  }

  get #flooded(): boolean {
    return this.#stdoutBytes > STDOUT_LIMIT_MIB * 2 ** 20;
  }

  #collectOutput(child: ChildProcess): void {
    child.stdout?.on('data', (chunk: Buffer) => {
      if (this.#keepsOnlyTail) {
        this.#stdout = [Buffer.concat([...this.#stdout, chunk]).subarray(-KEPT_CHARACTERS)];
        return;
      }
      this.#stdoutBytes += chunk.length;
      if (this.#flooded) this.stop();
      else this.#stdout.push(chunk);
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-KEPT_CHARACTERS);
    });
  }

  #enforceLimits(): void {
    clearTimeout(this.#timer);
    if (!this.#tree) return;
    const now = Date.now();
    const { terminateAt, killAt } = this.#limits;
    if (now >= killAt || (now >= terminateAt && !this.#terminated)) {
      this.#terminated = true;
      this.#tree.signal(now >= killAt ? 'SIGKILL' : 'SIGTERM');
    }
    if (now >= killAt) return;
    // Timers stand still while a machine sleeps and the limits do not, so look at the clock every second.
    const wait = Math.min((this.#terminated ? killAt : terminateAt) - now, 1000);
    this.#timer = setTimeout(() => this.#enforceLimits(), wait);
  }
}
