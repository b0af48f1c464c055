import { mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execaSync } from 'execa';

/** A folder that is removed when the test has finished. Takes the test's context, which concurrent tests need. */
export function temporaryFolder({ onTestFinished }) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** The lines of a file, and none while it does not exist. */
export function linesOf(file) {
  try {
    return readFileSync(file, 'utf8').split('\n').slice(0, -1);
  } catch {
    return [];
  }
}

/** Every process but the zombies. */
export function processes() {
  const { stdout } = execaSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,stat=,args=']);
  return stdout.split('\n').flatMap((line) => {
    const [pid, parent, state, ...args] = line.trim().split(/\s+/);
    return state.startsWith('Z') ? [] : [{ pid: Number(pid), parent: Number(parent), command: args.join(' ') }];
  });
}

export const living = (pids) => processes().flatMap(({ pid }) => (pids.includes(pid) ? [pid] : []));

export const childrenOf = (pid) => processes().filter(({ parent }) => parent === pid);
