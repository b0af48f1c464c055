// Takes a seeded chart through the same steps in two Namespaces: in one with Helm alone, and in the other with Coppice,
// which hands some steps to Helm. After each step, the two must agree.
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { createDice } from '../../helpers/chaos/dice.js';
import { bundleOf, helm, namespace, writeFiles } from '../../helpers/helm.js';
import { byImage, startJobController } from '../../helpers/job-controller.js';
import { drawDraft, drawHooks, filesOf } from '../../helpers/seeded-charts.js';
import { cluster, coppice } from '../../helpers/servers.js';
import { watchChanges } from '../../helpers/watch-changes.js';

// Between them, these have failed installs and upgrades, rollbacks, and hand-overs in both directions.
const SEEDS = (process.env.HELM_SEEDS ?? '1,2,5').split(',');
const STEPS = 6;
const RELEASE = 'app';
const KINDS = { ConfigMap: 'api/v1/configmaps', Secret: 'api/v1/secrets', Job: 'apis/batch/v1/jobs' };

export function testAgainstHelm() {
  describe('compared with Helm', () => {
    let jobs;
    beforeAll(() => {
      jobs = startJobController(cluster, (job) => job.metadata.namespace.startsWith('seed-') && byImage(job));
    });
    afterAll(() => jobs.stop());

    test.concurrent.for(SEEDS)(
      'the chart of seed %s has the same objects, hooks and records',
      { timeout: 600_000 },
      async (seed, { expect }) => {
        const [reference, subject] = await Promise.all([
          Side.open(`seed-${seed}-helm`),
          Side.open(`seed-${seed}-ours`),
        ]);
        const story = [];
        for (const step of drawSteps(createDice(`chart ${seed}`))) {
          story.push(
            `${step.byHelm ? 'helm' : 'coppice'} ${step.action}${step.failsAt ? ` failing ${step.failsAt}` : ''}`,
          );
          const [wanted, ended] = await Promise.all([
            reference.withHelm(step),
            step.byHelm ? subject.withHelm(step) : subject.withCoppice(step),
          ]);
          const message = `${story.join(', ')}: ${JSON.stringify([wanted, ended])}`;
          expect([wanted.isDone, ended.isDone], message).toEqual([!step.failsAt, !step.failsAt]);
          expect.soft(await subject.takeOrder(), message).toEqual(await reference.takeOrder());
          expect.soft(await subject.records(), message).toEqual(await reference.records());

          // Helm leaves what no record has any longer, such as a dropped hook. Coppice deletes it once an update succeeds.
          if (!step.failsAt) await reference.deleteLeftovers();
          if (!step.failsAt && step.byHelm) await subject.deleteLeftovers();
          if (!step.failsAt) expect.soft(await subject.leftovers(), message).toEqual([]);
          expect.soft(await subject.objects(), message).toEqual(await reference.objects());
        }
      },
    );
  });
}

function* drawSteps(dice) {
  const hooks = drawHooks(dice);
  /** The steps that have succeeded, each with its Helm revision. */
  const done = [];
  let last;
  for (let revision = 1; revision <= STEPS; revision++) {
    const byHelm = dice.chance(0.3);
    const targets = last?.failsAt ? done.slice(-1) : done.filter((step) => step.draft !== last.draft);
    // Coppice can go back only to its own revisions.
    const target = dice.chance(0.4) && dice.pick(targets.filter((step) => byHelm || !step.byHelm));
    if (target) {
      last = { action: 'rollback', byHelm, revision, to: target.revision, draft: target.draft };
    } else {
      const action = done.length > 0 ? 'upgrade' : 'install';
      const failsAt = dice.chance(0.3) ? `${dice.pick(['pre', 'post'])}-${action}` : undefined;
      // Helm 3 never removes the fields that only a failed revision had, and cannot roll back one that drops an object.
      const keeps = failsAt && last?.draft;
      const key = last && (failsAt || last.failsAt) ? last.draft.key : dice.pick(['red', 'green', 'blue']);
      last = {
        action,
        byHelm,
        revision,
        failsAt,
        draft: drawDraft(dice, hooks, { version: revision, key, failsAt, keeps }),
      };
    }
    yield last;
    if (!last.failsAt) done.push(last);
  }
  yield { action: 'uninstall', byHelm: last.byHelm };
}

class Side {
  /** Coppice's revision for each of Helm's that it has made. */
  #revisions = new Map();
  #hasHelmActed = false;

  static async open(space) {
    await cluster.apply(namespace(space));
    const side = Object.assign(new Side(), { space });
    side.watches = await Promise.all(Object.keys(KINDS).map((kind) => watchChanges(cluster, side.#pathOf(kind))));
    return side;
  }

  async withHelm({ action, draft, to }) {
    this.#hasHelmActed = true;
    const write = () => {
      const folder = join(cluster.folder, `${this.space}-${draft.version}`);
      writeFiles(folder, { 'given.json': JSON.stringify(draft.values) });
      return [writeFiles(join(folder, 'chart'), filesOf(draft)), '--values', join(folder, 'given.json')];
    };
    // A release that was never deployed is installed again.
    const operands = { install: () => [...write(), '--replace'], upgrade: write, rollback: () => [`${to}`] }[action];
    return helm(action, RELEASE, ...(operands?.() ?? []), '--namespace', this.space).then(
      () => ({ isDone: true }),
      ({ stderr }) => ({ isDone: false, stderr }),
    );
  }

  async withCoppice({ action, draft, to, revision }) {
    const { space: name } = this;
    const options = { attempts: 1, adopt: this.#hasHelmActed, allowMassDeletion: true };
    this.#hasHelmActed = false;
    const apply = () => {
      const spec = { chart: 'seeded', chartFiles: bundleOf(filesOf(draft)), namespace: name, values: draft.values };
      return coppice.start({ name, items: [{ name: RELEASE, helm: spec }] }, options);
    };
    const start = {
      install: apply,
      upgrade: apply,
      rollback: () => coppice.client.rollback(name, { ...options, to: this.#revisions.get(to) }),
      uninstall: () => coppice.client.destroy(name, options),
    }[action];
    const { state, reason, problems, stuck, ...report } = await (await start()).wait();
    this.#revisions.set(revision, report.revision);
    return { isDone: state === 'succeeded' || state === 'rolled-back', state, reason, problems, stuck };
  }

  /** The hooks that were created since the last call, with `members` where those were changed in between. */
  async takeOrder() {
    const changes = (await Promise.all(this.watches.map((take) => take()))).flat();
    const isUninstall = (await this.records()).length === 0;
    const order = changes
      .sort((a, b) => a.object.metadata.resourceVersion - b.object.metadata.resourceVersion)
      .flatMap(({ type, object }) => {
        if (isHook(object)) return type === 'ADDED' ? [object.metadata.name] : [];
        // An update deletes its orphans after the post hooks, and Helm before them.
        return object.metadata.name === 'values' && (type !== 'DELETED' || isUninstall) ? ['members'] : [];
      });
    return order.filter((entry, index) => entry !== 'members' || order[index - 1] !== entry);
  }

  async records() {
    const records = (await this.#list('Secret')).filter(isRecord).map(({ metadata: { name, labels }, data }) => {
      const { version, info, chart, config, manifest, hooks = [] } = decodeRecord(data.release);
      return {
        ...{ name, labels: [labels.name, labels.status, labels.version], version, config, manifest },
        ...{
          status: info.status,
          notes: info.notes,
          chart: chart.metadata,
          templates: chart.templates.map(({ name }) => name),
        },
        // Helm writes the default policy into a hook when it runs it.
        hooks: hooks.map(({ last_run, delete_policies = ['before-hook-creation'], ...hook }) => ({
          ...hook,
          delete_policies,
          phase: /complete$/.test(info.description) ? last_run.phase : 'not compared',
        })),
      };
    });
    return this.#anonymous(records);
  }

  /** The live objects that the newest record has. */
  async objects() {
    const { recorded } = await this.#live();
    const objects = recorded.map(({ kind, metadata: { name, labels, annotations }, data, spec }) =>
      kind === 'Job'
        ? { kind, name, annotations, image: spec.template.spec.containers[0].image }
        : { kind, name, labels, annotations, data },
    );
    return this.#anonymous(objects);
  }

  leftovers = async () => (await this.#live()).others.map(({ kind, metadata }) => `${kind}/${metadata.name}`);

  async deleteLeftovers() {
    for (const { kind, metadata } of (await this.#live()).others) {
      await cluster.request('DELETE', `${this.#pathOf(kind)}/${metadata.name}`, { propagationPolicy: 'Background' });
    }
  }

  async #live() {
    const { manifest = '', hooks = [] } = (await this.records()).sort((a, b) => a.version - b.version).at(-1) ?? {};
    const members = [...manifest.matchAll(/^ {2}name: (\S+)|"name":"([^"]+)"/gm)].map((match) => match[1] ?? match[2]);
    const names = new Set([...members, ...hooks.map(({ name }) => name)]);
    const all = (await Promise.all(Object.keys(KINDS).map((kind) => this.#list(kind)))).flat();
    const objects = all.filter((object) => !isRecord(object));
    return {
      recorded: objects.filter(({ metadata }) => names.has(metadata.name)),
      others: objects.filter(({ metadata }) => !names.has(metadata.name)),
    };
  }

  #pathOf = (kind) => `/${KINDS[kind].replace(/\w+$/, `namespaces/${this.space}/$&`)}`;
  #list = async (kind) =>
    (await cluster.request('GET', this.#pathOf(kind))).body.items.map((item) => ({ kind, ...item }));
  #anonymous = (value) => JSON.parse(JSON.stringify(value).replaceAll(this.space, 'SPACE'));
}

const isHook = ({ metadata }) => metadata.name.startsWith('hook-');
const isRecord = ({ type }) => type === 'helm.sh/release.v1';
const decodeRecord = (text) => JSON.parse(gunzipSync(Buffer.from(atob(text), 'base64')).toString());
