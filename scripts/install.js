import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync } from 'node:fs';
import { inProject, readJson } from './project.js';

/** Runs `npm ci` unless every dependency is there in the version that the lock file names. */
export function installDependencies() {
  const manifest = readJson('package.json');
  const locked = readJson('package-lock.json').packages;
  const missing = Object.keys({ ...manifest.dependencies, ...manifest.devDependencies }).filter((name) => {
    const file = `node_modules/${name}/package.json`;
    return !existsSync(inProject(file)) || readJson(file).version !== locked[`node_modules/${name}`]?.version;
  });
  if (missing.length === 0) return;
  if (lstatSync(inProject('node_modules'), { throwIfNoEntry: false })?.isSymbolicLink()) {
    throw new Error(
      `node_modules is a link, so it is left as it is. It needs other versions of ${missing.join(', ')}.`,
    );
  }
  console.error('Installing dependencies');
  // No dependency needs its install script. The other flags undo what an npm that runs this script passes down.
  const flags = ['--ignore-scripts', '--include=dev', '--no-global', '--no-dry-run', '--no-audit', '--no-fund'];
  execFileSync('npm', ['ci', ...flags, '--prefix', inProject('.')], { stdio: ['ignore', 2, 2] });
}
