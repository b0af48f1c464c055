import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

const groups = new Set<number>();
let guardInput: Socket | undefined;

/**
 * Has a process group killed when this process ends, even by SIGKILL, unless the returned function is called first.
 * A shell in a session of its own is sent the list of groups, and acts on the last one when its input closes.
 */
export function killWithThisProcess(group: number): () => void {
  groups.add(group);
  sendGroups();
  return () => {
    groups.delete(group);
    sendGroups();
  };
}

function sendGroups(): void {
  guardInput ??= startGuard();
  guardInput.write(`${[...groups].map((group) => -group).join(' ')}\n`);
}

function startGuard(): Socket {
  const guard = spawn('/bin/sh', ['-c', 'kill -s KILL -- $(command -p tail -n 1)', 'coppice-guard'], {
    detached: true,
    cwd: '/',
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  guard.unref();
  guard.on('exit', (_, signal) => {
    guardInput = undefined;
    if (signal) sendGroups();
  });
  // A write fails only when the guard has been killed, and then it is replaced.
  return (guard.stdin as Socket).on('error', () => {}).unref();
}
