import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { cacheFolder } from './environment.js';

/** A conda-forge package and the version that Coppice is tested with. */
export interface CondaPackage {
  name: string;
  version: string;
  /** The folder to install it under, in place of the user's cache. */
  cache?: string;
}

class MissingProgramError extends Error {
  override name = 'MissingProgramError';
}

const INSTALLERS = ['micromamba', 'mamba', 'conda'];

const programCache = (): string => join(cacheFolder(), 'programs');

/** The path of an outside program: from PATH, else from conda-forge, installed once into the cache folder. */
export async function findProgram(
  program: string,
  source: CondaPackage,
  onInstall?: (notice: string) => void,
): Promise<string> {
  return which.sync(program, { nothrow: true }) ?? installedProgram(program, source, onInstall);
}

/** The path of exactly this version of a program, whatever PATH has. */
export async function installedProgram(
  program: string,
  source: CondaPackage,
  onInstall?: (notice: string) => void,
): Promise<string> {
  const prefix = join(source.cache ?? programCache(), `${source.name}-${source.version}`);
  if (!existsSync(installedMark(prefix))) await install(program, source, prefix, onInstall);
  return join(prefix, 'bin', program);
}

// This file is written last, so that an interrupted install does not count as complete.
const installedMark = (prefix: string): string => join(prefix, '.installed');

async function install(
  program: string,
  source: CondaPackage,
  prefix: string,
  onInstall?: (notice: string) => void,
): Promise<void> {
  const advice = `Put ${program} on PATH (conda-forge has it in the package ${source.name})`;
  const installer = INSTALLERS.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!installer) {
    throw new MissingProgramError(`${program} is not installed. ${advice}, or install micromamba so that Coppice can.`);
  }
  onInstall?.(`Installing ${source.name} ${source.version} from conda-forge into ${prefix}. This happens once.`);
  const { default: lockfile } = await import('proper-lockfile');
  await mkdir(dirname(prefix), { recursive: true });
  const unlock = await lockfile.lock(prefix, { realpath: false, retries: { retries: 1200, maxTimeout: 1000 } });
  try {
    if (existsSync(installedMark(prefix))) return;
    await rm(prefix, { recursive: true, force: true });
    const wanted = `${source.name}=${source.version}`;
    const args = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', wanted];
    await promisify(execFile)(installer, args);
    await writeFile(installedMark(prefix), '');
  } catch (cause) {
    throw new MissingProgramError(`${program} could not be installed. ${advice}.\n${(cause as Error).message}`);
  } finally {
    await unlock();
  }
}
