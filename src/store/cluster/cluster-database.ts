import { AsyncResource } from 'node:async_hooks';
import { connectKube, hasCode } from '../../kube/index.js';
import { poll } from '../../support/index.js';
import type { Access, Database } from '../database.js';
import { STORE_FORMAT } from '../migrations.js';
import { StoreError } from '../store-error.js';
import type { Db } from '../tables.js';
import { Journal } from './journal.js';
import { StateNamespace } from './namespace.js';
import { throughOutage, type Waiting } from './outage.js';
import { Replica } from './replica.js';
import { Turn } from './turn.js';

/** At the end of a turn, a checkpoint is due once the journal has grown by this share of the last one. */
const DUE_SHARE = 1;
const DUE_SEGMENTS = 64;
/** During a turn, a checkpoint is made only once this many segments have been added. */
const MOST_SEGMENTS = 200;
const LOCK_POLL_MS = 20;
const LOCK_PATIENCE_MS = 3000;
// A cluster that does not answer the first read is more likely the wrong one than briefly away.
const READ_PATIENCE_MS = 3000;

interface Write {
  work(tx: Db): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/**
 * The store in a Namespace. Queries run on a replica in memory. A write needs the turn, and returns only once its changes
 * are in the journal.
 */
export class ClusterDatabase implements Database {
  readonly kind = 'cluster';
  readonly db: Db;
  readonly description: string;
  /** Resolves if a turn is lost. No write is taken from then on. */
  readonly lost: Promise<StoreError>;
  readonly #journal: Journal;
  readonly #writes: Write[] = [];
  #turn: Turn | undefined;
  #loss: StoreError | undefined;
  #onLost: (error: StoreError) => void = () => {};
  /** A write to the journal has failed, and may have been stored all the same. */
  #isInDoubt = false;

  private constructor(
    private readonly namespace: StateNamespace,
    private readonly replica: Replica,
  ) {
    this.db = replica.db;
    this.description = namespace.description;
    this.#journal = new Journal(namespace);
    this.lost = new Promise((resolve) => {
      this.#onLost = resolve;
    });
  }

  /** Reads the store of a Namespace in the current context's cluster. Writes nothing. */
  static async open(namespace: string): Promise<ClusterDatabase> {
    const [connection, replica] = await Promise.all([connectKube(), Replica.create()]);
    const database = new ClusterDatabase(new StateNamespace(connection, namespace), replica);
    await database.refresh();
    return database;
  }

  /** Whether the Namespace has a store. The first turn creates it. */
  get exists(): boolean {
    return this.#journal.format !== undefined;
  }

  get isCheckpointDue(): boolean {
    const { share, segments } = this.#journal.growth;
    return share >= DUE_SHARE || segments >= DUE_SEGMENTS;
  }

  readonly access = (): Access => (this.#turn ? 'exclusive' : 'read-only');

  /** Reads what other jobs have written since the last read. */
  readonly refresh = async (): Promise<void> => {
    await this.#requireSameCluster();
    const read = (): Promise<void> => this.replica.exclusively(async (tx) => (this.#turn ? undefined : this.#read(tx)));
    await throughOutage(read, { patienceMs: READ_PATIENCE_MS }).catch(this.#explain);
  };

  /** Waits for the turn, reads what the jobs before have written, and fences them out. Calls must not overlap. */
  async takeTurn(waiting: Waiting = {}): Promise<void> {
    await this.#requireSameCluster();
    if (this.#loss) throw this.#loss;
    if (this.#turn) return;
    const turn = new Turn(this.namespace, (reason) => this.#lose(reason));
    await turn.take(waiting).catch(this.#explain);
    try {
      await throughOutage(() => this.replica.exclusively((tx) => this.#fence(tx, turn)), waiting);
    } catch (error) {
      await turn.end();
      this.#explain(error);
    }
  }

  /** Gives the turn back. Returns false, and keeps it, if a step is still acting on something. */
  async endTurn(): Promise<boolean> {
    const tryEnding = async (): Promise<boolean> => {
      if (!this.#turn) return true;
      const ended = await this.replica.exclusively(async (tx) => {
        const turn = this.#turn;
        if (await tx.selectFrom('attempts').select('id').where('deadline', '>', Date.now()).executeTakeFirst()) return;
        this.#turn = undefined;
        return turn;
      });
      await ended?.end();
      return ended !== undefined;
    };
    return (await poll(tryEnding, { everyMs: LOCK_POLL_MS, patienceMs: LOCK_PATIENCE_MS })) ?? false;
  }

  /** Writes that queue up behind a commit share the next one, so that many steps at once cost one request. */
  readonly write = <T>(work: (tx: Db) => Promise<T>): Promise<T> =>
    new Promise((resolve, reject) => {
      const isFirst = this.#writes.push({ work: AsyncResource.bind(work), resolve, reject }) === 1;
      if (isFirst) this.replica.exclusively((tx) => this.#commit(tx, this.#writes.splice(0))).catch(reject);
    });

  readonly writeIn: Database['writeIn'] = (_, work) => this.write(work);

  readonly writeFirst = this.write;

  readonly writeTransient = <T>(work: (tx: Db) => Promise<T>): Promise<T> =>
    this.replica.exclusively(async (tx) => {
      const result = await this.replica.atomically(() => work(tx));
      this.replica.keepTransient();
      return result;
    });

  /** Replaces the journal with a checkpoint. */
  readonly compact = (): Promise<void> =>
    this.replica.exclusively(async (tx) => {
      const { id } = await this.#requireTurn(tx);
      await this.#send(this.#journal.checkpoint(id, this.replica.allRows()));
      this.replica.restoreTransient();
    });

  async #commit(tx: Db, writes: Write[]): Promise<void> {
    const { replica } = this;
    const answers: (() => void)[] = [];
    try {
      const { id } = await this.#requireTurn(tx);
      if (this.#journal.growth.segments >= MOST_SEGMENTS)
        await this.#send(this.#journal.checkpoint(id, replica.allRows()));
      await replica.atomically(async () => {
        for (const { work, resolve, reject } of writes) {
          await replica
            .atomically(() => work(tx))
            .then(
              (result) => answers.push(() => resolve(result)),
              (error) => answers.push(() => reject(error)),
            );
        }
        const changes = replica.takeChanges();
        if (changes) await this.#send(this.#journal.append(changes));
      });
      for (const answer of answers) answer();
    } catch (error) {
      for (const { reject } of writes) reject(error);
    }
  }

  async #requireTurn(tx: Db): Promise<Turn> {
    const turn = this.#turn;
    if (!turn) throw this.#loss ?? new Error(`this job does not have the turn in ${this.description}`);
    await turn.requireValid().catch((error: unknown) => Promise.reject(this.#loss ?? error));
    if (!this.#isInDoubt) return turn;
    await this.#read(tx).catch((error: unknown) => {
      throw error instanceof StoreError ? this.#lose(error.message) : error;
    });
    if (this.#journal.writer !== turn.id) throw this.#lose('another job has taken it');
    return turn;
  }

  /** Awaits a write to the journal. A refusal that a retry cannot change ends the turn. */
  async #send(writing: Promise<void>): Promise<void> {
    await writing.catch((error: Error) => {
      this.#isInDoubt = true;
      throw hasCode(error, 400, 403, 413, 422) ? this.#lose(error.message) : error;
    });
  }

  async #read(tx: Db): Promise<void> {
    await this.#journal.read((unread) => this.replica.load(tx, unread));
    this.#isInDoubt = false;
  }

  async #fence(tx: Db, turn: Turn): Promise<void> {
    for (;;) {
      await this.#read(tx);
      await turn.requireValid();
      try {
        if (this.#journal.format === STORE_FORMAT) await this.#journal.fence(turn.id);
        else await this.#journal.checkpoint(turn.id, this.replica.allRows());
        break;
      } catch (error) {
        // The previous holder's last write has arrived late.
        if (!hasCode(error, 409)) throw error;
      }
    }
    await turn.markState();
    this.#turn = turn;
  }

  #lose(reason: string): StoreError {
    this.#turn?.abandon();
    this.#turn = undefined;
    this.#loss ??= new StoreError(
      `This job has lost its turn in ${this.description}, and writes nothing more: ${reason}`,
    );
    this.#onLost(this.#loss);
    return this.#loss;
  }

  async #requireSameCluster(): Promise<void> {
    if ((await connectKube()).transport.server.href === this.namespace.server) return;
    throw new StoreError(
      `The embedded stack is at work on the store in ${this.description}, and the current context now leads to another ` +
        'cluster. Wait until it has stopped, or use another COPPICE_HOME.',
    );
  }

  readonly #explain = (error: unknown): never => {
    if (error instanceof StoreError) throw error;
    const rights = hasCode(error, 403)
      ? '. To look, Coppice needs get and list on Secrets and Leases there; to change, also create, update, patch and delete'
      : '';
    throw new StoreError(`The store in ${this.description} cannot be used: ${(error as Error).message}${rights}.`);
  };
}
