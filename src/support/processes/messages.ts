export interface Invocation {
  program: string;
  args: string[];
  /** The working folder. Defaults to the worker's. */
  cwd?: string;
  /** Added to the worker's environment, from which the worker's own secrets are removed. `undefined` unsets. */
  env?: Record<string, string | undefined>;
  input?: string;
  /** Keep only the end of standard output, however much there is. */
  tailOfStdout?: boolean;
}

export interface ProgramResult {
  /** The exit status or, as in a shell, 128 plus the number of the signal that ended the program. */
  status: number;
  stdout: string;
  /** The last part of the program's error output. */
  stderr: string;
}

/** When a program gets SIGTERM and when SIGKILL, in milliseconds since the epoch. */
export interface Limits {
  terminateAt: number;
  killAt: number;
}

/** A message from the worker to a supervisor. The first with an id starts the program, and later ones move its limits. */
export interface Order {
  id: number;
  limits: Limits;
  start?: Invocation;
  lifeSign?: LifeSignFolder;
}

/** What a supervisor needs in order to join its worker's life sign. */
export interface LifeSignFolder {
  folder: string;
  pid: number;
}

export type ProgramEnd =
  | { type: 'exited'; result: ProgramResult }
  | { type: 'stopped'; stderr: string; stdoutTail?: string }
  | { type: 'flooded' }
  | { type: 'unstarted'; code?: string };

export type Report = { id: number } & ({ pid: number } | { outcome: ProgramEnd });

export const STDOUT_LIMIT_MIB = 128;
export const TERMINATION_GRACE_MS = 2000;

export const stopNow = ({ killAt }: Limits): Limits => ({
  terminateAt: 0,
  killAt: Math.min(killAt, Date.now() + TERMINATION_GRACE_MS),
});
