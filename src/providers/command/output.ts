import { readFile, stat } from 'node:fs/promises';
import { type Json, PermanentError } from '../../model/core/index.js';

const OUTPUT_LIMIT_MIB = 1;

/** What a command wrote to $COPPICE_OUTPUT. It may contain secrets, so no error quotes it. */
export async function readOutput(file: string): Promise<Json | undefined> {
  const found = await stat(file).catch(() => undefined);
  if (!found) return undefined;
  if (!found.isFile()) throw new PermanentError('the apply command must write $COPPICE_OUTPUT as an ordinary file');
  if (found.size > OUTPUT_LIMIT_MIB * 2 ** 20) {
    throw new PermanentError(
      `the apply command wrote more than ${OUTPUT_LIMIT_MIB} MiB to $COPPICE_OUTPUT; write only what the item exports`,
    );
  }
  const text = (await readFile(file, 'utf8')).trim();
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    throw new PermanentError(
      'what the apply command wrote to $COPPICE_OUTPUT is not JSON; write one value, such as {"url": "..."}',
    );
  }
}
