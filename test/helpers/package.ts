import { cpSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { packageFile } from '../../src/support/package-file.js';

const project = packageFile('.');

// A git hook that runs the tests sets these, and they would lead git back to the checkout.
const env = { GIT_DIR: undefined, GIT_INDEX_FILE: undefined };

/** The path of a tarball of the package as it is built now. */
export async function packInto(folder) {
  const args = ['pack', '--json', '--ignore-scripts', '--pack-destination', folder];
  const { stdout } = await execa('npm', args, { cwd: project, env });
  return join(folder, JSON.parse(stdout)[0].filename);
}

/** The URL of a new repository with the checkout's files, committed or not. */
export async function commitInto(folder) {
  const { stdout } = await execa({ cwd: project })`git ls-files -z --cached --others --exclude-standard`;
  for (const file of stdout.split('\0').filter((file) => file && existsSync(join(project, file)))) {
    cpSync(join(project, file), join(folder, file));
  }
  const git = execa({ cwd: folder, env });
  await git`git init -q`;
  await git`git add -A`;
  await git`git -c user.name=test -c user.email=test@example.test -c commit.gpgsign=false commit -q --no-verify -m test`;
  return `git+file://${folder}`;
}

/** Makes `folder` a project that depends on these packages. */
export async function installInto(folder, ...packages) {
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  await execa('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...packages], { cwd: folder, env });
}
