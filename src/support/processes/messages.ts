export interface Invocation {
  program: string;
  args: string[];
  /** Left out, the worker's folder. */
  cwd?: string;
  /** Added to the worker's environment, from which the worker's own secrets are removed. `undefined` unsets. */
  env?: Record<string, string | undefined>;
  input?: string;
  /** Keep only the end of standard output, however much there is. */
  tailOfStdout?: boolean;
}

export interface ProgramResult {
  /** As a shell has it: 128 plus the signal's number where a signal ended the program. */
  status: number;
  stdout: string;
  /** The end of it. */
  stderr: string;
}

/** When a program gets SIGTERM and when SIGKILL, in milliseconds since the epoch. */
export interface Limits {
  terminateAt: number;
  killAt: number;
}

/** From the worker to its supervisor: the first for an id starts the program, and later ones move its limits. */
export interface Order {
  id: number;
  limits: Limits;
  start?: Invocation;
}

export type Outcome =
  | { type: 'exited'; result: ProgramResult }
  | { type: 'stopped'; stderr: string; stdoutTail?: string }
  | { type: 'flooded' }
  | { type: 'unstarted'; code?: string };

export type Report = { id: number } & ({ pid: number } | { outcome: Outcome });

export const STDOUT_LIMIT_MIB = 128;
export const TERMINATION_GRACE_MS = 2000;

export const stopNow = ({ killAt }: Limits): Limits => ({
  terminateAt: 0,
  killAt: Math.min(killAt, Date.now() + TERMINATION_GRACE_MS),
});
