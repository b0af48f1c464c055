import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { SignalDroppedError } from '../../../src/client/index.js';
import { readSnapshot } from '../../../src/store/inventory.js';
import { fileOf, nextGraph, thingIn, thingsOf } from './graphs.js';

const FATES = ['fail', 'fail', 'fail', 'fail once', 'hang once', 'hang', 'slow', 'pending'];
const MALFORMED = [
  ['resume', 'all'],
  ['resume', { item: 'a' }],
  ['resume', { spec: { delete: 7 } }],
  ['skip', {}],
  ['skip', { items: [null] }],
  ['approve', { planId: 'another' }],
  ['rollback', [1, 2]],
  ['supersede', null],
  ['retry', {}],
];
const PATIENCE_MS = 3000;
// Far longer than the 30 s after which a wait is announced: all workers can be starting, on a machine that is overloaded.
const LONGEST_SILENCE_MS = 120_000;
const MOVES = {
  stuck: [
    'mend',
    'mendAndResume',
    'mendAndResume',
    'resume',
    'skip',
    'skip',
    'rollback',
    'rollback',
    'cancel',
    'update',
    'terminate',
  ],
  'awaiting-approval': ['approve', 'approve', 'approve', 'approve', 'cancel', 'update'],
  working: ['rollback', 'rollback', 'cancel', 'update', 'update', 'terminate', 'resume', 'approve', 'mend'],
  waiting: ['skip', 'resumeByName', 'mend', 'mend', 'cancel'],
};

/** A restless person who looks after one installation. Only what they ask for and are told goes into the journal. */
export class Operator {
  /** The last report of every run. */
  reports = [];
  #open = [];
  #graph = {};
  #versions = 0;
  /** What the installation is known to be, while no run has touched it since. */
  #settled = {};

  constructor(name, dice, { client, temporal, journal, store, types }) {
    Object.assign(this, { name, dice, client, temporal, journal, store, types, things: thingsOf(name) });
  }

  async workUntil(isOver) {
    while (!isOver()) {
      await this.#collect();
      if (this.#open.length === 0) await this.update();
      for (const watched of [...this.#open]) await this.#lookAt(watched);
      await sleep(100);
    }
  }

  /** Once nothing fails any more, one update must bring the installation to its file, whatever went before. */
  async converge() {
    const last = await this.#start(this.#graph, { allowMassDeletion: true });
    await Promise.all(this.#open.map((watched) => this.#answerUntil(watched)));
    await this.#collect();
    return last.report.state === 'succeeded' && last.isAlone;
  }

  async destroy() {
    this.journal.write({ event: 'update', installation: this.name, graph: {} });
    const report = await (await this.client.destroy(this.name)).wait();
    await this.#settle({});
    return report;
  }

  update() {
    const { dice } = this;
    this.#graph = nextGraph(dice, this.things, this.#graph, `${++this.#versions}`);
    this.mend();
    for (const thing of this.things) {
      if (dice.chance(0.03)) this.journal.setFate('apply', thing, dice.pick(FATES));
      if (dice.chance(0.3)) this.journal.setFate('delete', thing, dice.pick(FATES));
    }
    return this.#start(this.#graph, {
      attempts: dice.pick([1, 2, 2, 4]),
      timeout: '3s',
      concurrency: dice.pick([1, 2, 32]),
      schedule: dice.pick(['waves', 'eager']),
      onFailure: dice.pick(['pause', 'pause', 'pause', 'rollback']),
      maxDeletions: dice.pick([undefined, undefined, 2]),
    });
  }

  mend() {
    for (const thing of this.things) this.journal.mend(thing);
  }

  mendAndResume(watched) {
    this.mend();
    return this.resume(watched);
  }

  resume = (watched) => this.#send(watched, 'resume');
  resumeByName = (watched) => this.#send(watched, 'resume', { items: [watched.report.waiting[0].item] });
  approve = (watched) => this.#send(watched, 'approve');
  rollback = (watched) => this.#send(watched, 'rollback');
  cancel = ({ handle }) => handle.cancel().catch(unlessEnded);
  terminate = ({ handle }) => handle.terminate().catch(unlessEnded);

  async skip({ run, report }) {
    if (report.state !== 'stuck' && report.progress?.phase !== 'delete') return;
    const item = this.dice.pick([...report.stuck, ...report.waiting])?.item;
    if (!item) throw new Error(`${run.workflowId} says that it is stuck, and names no item`);
    const thing = thingIn(item);
    this.journal.write({ event: 'skip', thing });
    await run.signal('skip', { items: [item] }).catch((error) => {
      if (!(error instanceof SignalDroppedError) && error.name !== 'NoRunError') throw error;
      this.journal.write({ event: 'unskip', thing });
    });
  }

  /** Moves follow the run's news and not the clock, so that a slow machine gets the same mixture. */
  async #lookAt(watched) {
    const { dice } = this;
    const { state, reason, waiting = [] } = watched.report ?? {};
    const moves = MOVES[state];
    const isSilent = !moves && !reason && waiting.length === 0 && !watched.hasEnded;
    if (isSilent && Date.now() > watched.changedAt + LONGEST_SILENCE_MS) {
      throw new Error(`${watched.run.workflowId} neither ends nor says why: ${JSON.stringify(watched.report)}`);
    }
    const isIdle = moves && Date.now() > watched.lookedAt + PATIENCE_MS;
    if (watched.report === watched.seen && !isIdle) return;
    Object.assign(watched, { seen: watched.report, lookedAt: Date.now() });
    if (dice.chance(0.05)) await this.#send(watched, ...dice.pick(MALFORMED));
    if (watched.report !== watched.seen) return;
    if (moves || dice.chance(0.1)) await this[dice.pick(moves ?? MOVES.working)](watched);
    else if (waiting.length > 0 && dice.chance(0.3)) await this[dice.pick(MOVES.waiting)](watched);
  }

  #send({ handle }, name, ...payload) {
    return handle.signal(name, ...payload).catch(unlessEnded);
  }

  async #start(graph, options) {
    this.journal.write({ event: 'update', installation: this.name, graph });
    // A skipped object is still there when it is declared again, so it has to be adopted.
    const run = await this.client.start(
      { installation: fileOf(this.journal, this.name, graph, this.types) },
      { ...options, adopt: true },
    );
    // Of runs that overlap, nobody outside can tell which had the last word.
    for (const other of this.#open) other.isAlone = false;
    const handle = this.temporal.workflow.getHandle(run.workflowId);
    const watched = {
      run,
      handle,
      graph,
      before: this.#settled,
      isAlone: this.#open.length === 0,
      changedAt: Date.now(),
    };
    watched.following = (async () => {
      await throughOutages(async () => {
        for await (watched.report of run.follow({ throughWaits: true })) watched.changedAt = Date.now();
      });
      await handle.result().catch(() => {});
    })().finally(() => {
      watched.hasEnded = true;
    });
    watched.following.catch(() => {});
    this.#settled = undefined;
    this.#open.push(watched);
    return watched;
  }

  async #answerUntil(watched) {
    while (!watched.hasEnded) {
      if (watched.report?.state === 'stuck') await this.resume(watched);
      if (watched.report?.state === 'awaiting-approval') await this.approve(watched);
      await sleep(200);
    }
  }

  async #collect() {
    for (const watched of this.#open.filter(({ hasEnded }) => hasEnded)) {
      await watched.following;
      this.#open.splice(this.#open.indexOf(watched), 1);
      this.reports.push(watched.report);
      const promised = { succeeded: watched.graph, 'rolled-back': watched.before }[watched.report.state];
      if (promised && watched.isAlone) await this.#settle(promised);
    }
  }

  async #settle(graph) {
    const { records } = await throughOutages(() => readSnapshot(this.store.db, this.name));
    // A release has several records.
    const things = records
      .filter(({ type }) => type !== 'group')
      .map(({ name, state }) => thingIn(name) + (state === 'ready' ? '' : ` (${state})`));
    const inventory = [...new Set(things)].sort();
    this.journal.write({ event: 'settled', installation: this.name, graph, inventory });
    this.#settled = graph;
  }
}

/** For reads of the store, which fail while the database restarts or the workers die. */
async function throughOutages(read) {
  for (let tries = 1; ; tries++) {
    try {
      return await read();
    } catch (error) {
      if (tries === 60) throw error;
      await sleep(500);
    }
  }
}

function unlessEnded(error) {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}
