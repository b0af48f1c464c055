import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** The size of the files in a folder whose paths in it begin with `prefix`. */
export const bytesUnder = (folder, prefix = '') =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.startsWith(prefix))
    .reduce((sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0), 0);

/** The text of every row of the table `blobs`, pieces included. */
export async function storedTexts({ db, blobs }) {
  const rows = await db.selectFrom('blobs').select('data').execute();
  return rows.map(({ data }) => blobs.keyring.unpack(Buffer.from(data)));
}
