import type { Socket } from 'node:net';
import type { Client, Pool } from 'pg';

const CHECK_EVERY_MS = 1000;
/** After this long without a byte, PostgreSQL is asked whether it is still working on the query. */
const SILENT_CHECKS = 3;
/** A busy server gets a second, longer time to answer that question. */
const ANSWER_MS = [2000, 6000];

/** The parts of the driver's client that its types leave out. */
interface Connection {
  processID: number | null;
  readyForQuery: boolean;
  connection: { stream: Socket };
}

/**
 * Ends the pool's connections that have gone silent, as after a failover, so that their queries fail and are retried.
 * A time limit on queries would also end those that only take long.
 */
export function endSilentConnections(pool: Pool, newClient: (timeoutMs: number) => Client, server: string): void {
  const watched = new Map<Connection, { bytes: number; silentChecks: number; isChecking: boolean }>();
  pool.on('connect', (client) => {
    const connection = client as unknown as Connection;
    watched.set(connection, { bytes: 0, silentChecks: 0, isChecking: false });
    const { stream } = connection.connection;
    stream.once('close', () => watched.delete(connection));
    // The driver has said goodbye, and would wait for the server to hang up, which a silent one never does.
    stream.once('finish', () => stream.destroy());
  });

  const timer = setInterval(() => {
    if (pool.ending && watched.size === 0) clearInterval(timer);
    for (const [client, state] of watched) {
      const { stream } = client.connection;
      const traffic = (): number => stream.bytesRead + stream.bytesWritten;
      state.silentChecks = client.readyForQuery || traffic() !== state.bytes ? 0 : state.silentChecks + 1;
      state.bytes = traffic();
      if (state.silentChecks < SILENT_CHECKS || state.isChecking) continue;
      state.isChecking = true;
      const bytes = state.bytes;
      void isAtWork(newClient, client.processID).then((isWorking) => {
        Object.assign(state, { isChecking: false, silentChecks: 0 });
        if (!isWorking && traffic() === bytes) stream.destroy(new Error(`${server} has stopped answering`));
      });
    }
  }, CHECK_EVERY_MS).unref();
}

async function isAtWork(newClient: (timeoutMs: number) => Client, pid: number | null): Promise<boolean> {
  for (const timeoutMs of ANSWER_MS) {
    const answer = await askServer(newClient(timeoutMs), pid);
    if (answer !== undefined) return answer;
  }
  return false;
}

/** Returns undefined if the server does not answer. If the session is cut off in a transaction, this ends it, to free its locks. */
async function askServer(client: Client, pid: number | null): Promise<boolean | undefined> {
  client.on('error', () => {});
  try {
    await client.connect();
    const { rows } = await client.query<{ working: boolean }>(
      `select state = 'active' and wait_event_type is distinct from 'Client' as working,
              case when state like 'idle in transaction%' and state_change < now() - interval '2 seconds'
                   then pg_terminate_backend(pid) end
       from pg_stat_activity where pid = $1 and usename = current_user and datname = current_database()`,
      [pid],
    );
    return rows[0]?.working === true;
  } catch {
    return undefined;
  } finally {
    client.end().catch(() => {});
    (client as unknown as Connection).connection.stream.destroy();
  }
}
