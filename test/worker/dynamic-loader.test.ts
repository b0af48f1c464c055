import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { throughLoader } from '../../src/worker/embedded/dynamic-loader.js';
import { temporaryFolder } from '../helpers/processes.js';

describe('a program', () => {
  it.runIf(process.platform === 'linux')('that is linked as Node.js is runs through the loader', () => {
    const [loader, ...args] = throughLoader(process.execPath);
    expect(args).toEqual([process.execPath]);
    expect(execFileSync(loader, [...args, '-p', '1 + 1'], { encoding: 'utf8' })).toBe('2\n');
  });

  it.for(['#!/bin/sh\n', '', `\x7fELF\x02\x01${'\x7f'.repeat(60)}`])(
    'of the content %j runs by itself',
    (text, context) => {
      const file = join(temporaryFolder(context), 'program');
      writeFileSync(file, text);
      expect(throughLoader(file)).toEqual([file]);
    },
  );
});
