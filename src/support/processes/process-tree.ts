import { readdirSync, readFileSync } from 'node:fs';
import { poll } from '../poll.js';

interface LivingProcess {
  pid: number;
  parent: number;
  group: number;
  session: number;
}

/**
 * A process that leads its own session, and its descendants. Everywhere that means its process group. On Linux it also
 * means those that moved to another group, as `timeout` does, or that moved to another session and still have a parent.
 */
export class ProcessTree {
  readonly #leader: number;
  readonly #sessions: Set<number>;

  constructor(leader: number) {
    this.#leader = leader;
    this.#sessions = new Set([leader]);
  }

  /** Returns false if no process was left to get the signal. */
  signal(signal: NodeJS.Signals): boolean {
    const groups = process.platform === 'linux' ? this.#livingGroups() : [this.#leader];
    return groups.filter((group) => signalGroup(group, signal)).length > 0;
  }

  /** Resolves once the process and all its descendants are dead. */
  async kill(): Promise<void> {
    await poll(() => !this.signal('SIGKILL'), { everyMs: 10 });
  }

  #livingGroups(): number[] {
    const all = livingProcesses();
    const members = new Map<number, number>();
    for (let known = -1; known < members.size; ) {
      known = members.size;
      for (const { pid, parent, group, session } of all) {
        if (!this.#sessions.has(session) && !members.has(parent)) continue;
        members.set(pid, group);
        this.#sessions.add(session);
      }
    }
    return [...new Set(members.values())];
  }
}

export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** Reads a process's file in Linux's /proc. Returns empty text if the process has ended. */
export function readProcessFile(pid: number | string, name: 'stat' | 'cmdline'): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

// Zombies are left out: in a container without an init process they stay for ever.
function livingProcesses(): LivingProcess[] {
  return readdirSync('/proc').flatMap((pid) => {
    const stat = /^\d/.test(pid) ? readProcessFile(pid, 'stat') : '';
    const [state, parent, group, session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (!stat || state === 'Z') return [];
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(session) }];
  });
}
