import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import Sqlite from 'libsql';
import { describe, test } from 'vitest';
import { freePort } from '../../src/support/free-port.js';
import { shrinkSqliteFile } from '../../src/support/sqlite-file.js';
import { redisUrl, startRedisServer } from '../../src/worker/embedded/redis-server.js';
import { bytesUnder } from '../helpers/disk.js';
import { embeddedHome } from '../helpers/embedded-stack.js';
import { temporaryFolder } from '../helpers/processes.js';

const MB = 1e6;

/** Commands with 6 MB of arguments, which compress to 4.5 MB. */
const largeItems = () =>
  Array.from({ length: 60 }, (_, index) => ({
    name: `item-${index}`,
    command: { apply: ['true', randomBytes(75_000).toString('base64')], delete: ['true', `${index}`] },
  }));

describe.concurrent("the embedded stack's files", () => {
  test('hold a large input once, and shrink after a destroy and pruning', async (context) => {
    const { expect } = context;
    const stack = embeddedHome(context);
    const apply = stack.apply(largeItems());
    for (let run = 0; run < 3; run++) await stack.json(apply);
    await expect.poll(stack.servers).toEqual([]);
    await expect.poll(() => bytesUnder(stack.home)).toBeLessThan(6.5 * MB);
    expect(bytesUnder(stack.home, 'coppice.db')).toBeGreaterThan(4.5 * MB);
    await expect.poll(() => bytesUnder(stack.home, 'temporal.db-wal')).toBe(0);

    await stack.json(['destroy', 'shop', '--yes']);
    await stack.json(['store', 'prune', '--older-than', '0s']);
    expect(bytesUnder(stack.home, 'coppice.db')).toBeLessThan(0.5 * MB);
    expect(bytesUnder(stack.home)).toBeLessThan(2 * MB);
    expect(await stack.json(apply)).toMatchObject({ state: 'succeeded', revision: 5 });
  });

  test('shrink while it runs, once what is pruned is a day old', async (context) => {
    const { expect } = context;
    const stack = embeddedHome(context);
    await once(stack.coppice(['dev']).stdout, 'data');
    await stack.json(stack.apply(largeItems()));
    await stack.json(['destroy', 'shop', '--yes']);
    const prune = ['store', 'prune', '--older-than', '0s'];
    expect((await stack.coppice(prune)).stdout).toContain('of the last day stay');
    expect(bytesUnder(stack.home, 'coppice.db')).toBeGreaterThan(4.5 * MB);

    const sqlite = new Sqlite(join(stack.home, 'coppice.db'), { timeout: 10_000 });
    sqlite.exec('update blobs set touched_at = 1; update runs set updated_at = 1');
    sqlite.close();
    await stack.json(['store', 'prune', '--older-than', '1d']);
    const withoutLog = (file) => bytesUnder(stack.home, file) - bytesUnder(stack.home, `${file}-wal`);
    expect(withoutLog('coppice.db')).toBeLessThan(0.5 * MB);
    expect(withoutLog('temporal.db')).toBeLessThan(2.5 * MB);
  });

  test('shrink although release 0.1 made them', async (context) => {
    const folder = temporaryFolder(context);
    const sqlite = new Sqlite(join(folder, 'old.db'));
    sqlite.exec(`pragma journal_mode = wal; create table old (data); insert into old values (randomblob(5000000)), (1);
      delete from old where data != 1`);
    sqlite.close();
    context.expect(bytesUnder(folder)).toBeGreaterThan(5 * MB);
    await shrinkSqliteFile(join(folder, 'old.db'));
    context.expect(bytesUnder(folder)).toBeLessThan(0.1 * MB);
  });

  test("lose what has left Redis's queue", async (context) => {
    const folder = join(temporaryFolder(context), 'redis');
    const settings = { folder, port: await freePort(), password: 'test' };
    const server = await startRedisServer(settings);
    context.onTestFinished(server.stop);
    const redis = new Redis(redisUrl(settings));
    const passJob = () => redis.multi().set('job', randomBytes(10_000)).del('job').exec();
    for (let job = 0; job < 200; job++) await passJob();
    // What arrives during a rewrite stays until the next one, which only further writes set off.
    await context.expect.poll(() => passJob().then(() => bytesUnder(folder))).toBeLessThan(0.5 * MB);
    redis.disconnect();
  });
});
