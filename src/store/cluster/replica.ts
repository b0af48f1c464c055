import { Kysely, type SqliteDatabase, SqliteDialect } from 'kysely';
import type Sqlite from 'libsql';
import { migrate, requireKnownFormat } from '../migrations.js';
import type { Db, Tables } from '../tables.js';
import { Changes, dropTables, writtenRows } from './changes.js';
import type { Unread } from './journal.js';

/** How long transient rows are kept. It is as long as a client waits for an answer. */
const TRANSIENT_MS = 15 * 60_000;

/** A copy of the store in SQLite, in memory. Except for `db`, use it only inside `exclusively`. */
export class Replica {
  readonly db: Db;
  #changes!: Changes;
  #transient: { changes: string; at: number }[] = [];

  private constructor(private readonly sqlite: Sqlite.Database) {
    this.db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: sqlite as unknown as SqliteDatabase }) });
  }

  /** Returns the replica of an empty store. */
  static async create(): Promise<Replica> {
    const { default: Sqlite } = await import('libsql');
    const replica = new Replica(new Sqlite(':memory:'));
    replica.sqlite.exec('pragma temp_store = memory');
    await replica.#upgrade(replica.db);
    return replica;
  }

  /** Runs `work` while no other query does. */
  exclusively<T>(work: (tx: Db) => Promise<T>): Promise<T> {
    return this.db.connection().execute(work);
  }

  /** Undoes the changes of `work` if it throws. Calls can be nested. */
  async atomically<T>(work: () => Promise<T>): Promise<T> {
    this.sqlite.exec('savepoint work');
    try {
      return await work();
    } catch (error) {
      this.sqlite.exec('rollback to work');
      throw error;
    } finally {
      this.sqlite.exec('release work');
    }
  }

  /** Returns what has been written since the last call. */
  takeChanges(): string {
    return this.#changes.take();
  }

  allRows(): string {
    return this.#changes.all();
  }

  /** Applies what the journal has. A whole journal of an older format is migrated. */
  async load(tx: Db, { format, isWhole, changes }: Unread): Promise<void> {
    requireKnownFormat(format);
    await this.atomically(async () => {
      if (!isWhole) return this.#applyUntracked(changes);
      dropTables(this.sqlite);
      await migrate(tx, format);
      new Changes(this.sqlite).apply(changes);
      await this.#upgrade(tx);
      this.restoreTransient();
    });
  }

  /** Keeps what has just been written out of the journal, and remembers it for `restoreTransient`. */
  keepTransient(): void {
    // A blob that comes to name one of these pieces then writes it again, and so into the journal.
    this.sqlite.exec(`update blobs set transient = 1 where rowid in (${writtenRows('blobs')})`);
    const now = Date.now();
    this.#transient = this.#transient.filter(({ at }) => now - at < TRANSIENT_MS);
    this.#transient.push({ changes: this.takeChanges(), at: now });
  }

  /** Puts back the transient rows, which a client may still need after a load or a sweep has removed them. */
  restoreTransient(): void {
    for (const { changes } of this.#transient) this.#applyUntracked(changes, 'ignore');
  }

  #applyUntracked(changes: string, existing?: 'ignore'): void {
    this.#changes.apply(changes, existing);
    this.#changes.forget();
  }

  async #upgrade(tx: Db): Promise<void> {
    await migrate(tx);
    this.#changes = new Changes(this.sqlite);
    this.#changes.track();
  }
}
