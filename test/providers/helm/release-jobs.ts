// Jobs and hooks inside charts. The same tests run on Helm 4 and on Helm 3.
import { describe, test } from 'vitest';
import { eventually } from '../../helpers/eventually.js';
import { helm } from '../../helpers/helm.js';
import { site } from '../../helpers/helm-site.js';
import { annotated } from '../../helpers/kubernetes-objects.js';
import { cluster } from '../../helpers/servers.js';

const WAITING = { noWait: false, attempts: 3 };

function jobIn(its, name, image, ttlSecondsAfterFinished?) {
  const job = its.job(name, { containers: [{ name: 'main', image }] });
  return { ...job, spec: { ...job.spec, ...(ttlSecondsAfterFinished !== undefined && { ttlSecondsAfterFinished }) } };
}

/** `started` lists the Jobs that have started in a namespace. */
export function testReleaseJobs(major, started) {
  describe.concurrent(`a Job in a chart, on Helm ${major}`, () => {
    test('runs once for each spec, whether it is cleaned up or not', async (context) => {
      const { expect, its, x, y, chart, plan, apply, existing } = await site('once', context);
      const jobs = (image) => [jobIn(its, 'fleeting', image, 0), jobIn(its, 'lasting', 'v1', 3600)];
      await apply([chart([x, ...jobs('v1')])], WAITING);
      await apply([chart([x, y, ...jobs('v1')])], WAITING);
      expect([started('once').sort(), await existing(...jobs('v1'))]).toEqual([
        ['fleeting', 'lasting'],
        [false, true],
      ]);
      expect(await helm('get', 'manifest', 'chart', '-n', 'once')).toContain('fleeting');
      expect((await plan([chart([x, ...jobs('v1')])])).objects).toMatchObject([{ object: 'ConfigMap/once/y' }]);
      await apply([chart([x, y, ...jobs('v2')])], WAITING);
      expect(started('once').sort()).toEqual(['fleeting', 'fleeting', 'lasting']);
    });

    test('is not run again when it is all that the chart has', async (context) => {
      const { expect, its, chart, apply } = await site('alone', context);
      const job = jobIn(its, 'seed', 'v1', 0);
      await apply([chart([job])], WAITING);
      await apply([chart([annotated(job, { chart: 'next' })])], WAITING);
      expect(started('alone')).toEqual(['seed']);
    });

    test('that fails and is removed at once fails the run, and runs again at the next apply', async (context) => {
      const { expect, its, x, chart, apply } = await site('vanishing', context);
      const items = [chart([x, jobIn(its, 'seed', 'failing', 0)])];
      const { failed } = await apply(items, WAITING, 'failed');
      expect(failed[0].reason).toMatch(/^Job\/vanishing\/seed: .*BackoffLimitExceeded/);
      expect(started('vanishing')).toEqual(['seed']);
      await apply(items, WAITING, 'failed');
      expect(started('vanishing')).toEqual(['seed', 'seed']);
    });

    test('that is a failing install hook is named, with its log', async (context) => {
      const { expect, its, x, chart, apply } = await site('unhooked', context);
      const hook = annotated(jobIn(its, 'migrate', 'failing'), { 'helm.sh/hook': 'pre-install' });
      const { failed } = await apply([chart([x, hook])], {}, 'failed');
      expect(failed[0].reason).toMatch(/pre-install hook Job\/unhooked\/migrate failed: .*log of migrate/s);
    });

    test("that is a delete hook of Argo CD's runs at the uninstall only, and its other hooks get a warning", async (context) => {
      const { expect, its, x, chart, plan, apply, destroy } = await site('argo', context);
      const hook = (name, phase) => annotated(jobIn(its, name, 'v1'), { 'argocd.argoproj.io/hook': phase });
      const items = [chart([x, hook('wipe', 'PostDelete'), hook('seed', 'PreSync')])];
      const { notes } = await apply(items, WAITING);
      expect(notes).toEqual([expect.stringMatching(/^chart\/Job\/argo\/seed: Coppice does not follow .*PreSync/)]);
      expect([started('argo'), (await plan(items)).update]).toEqual([['seed'], []]);
      await destroy();
      expect(started('argo')).toEqual(['seed', 'wipe']);
    });

    test('a rollout that has run out of time names the Pod', async (context) => {
      const { expect, its, chart, start } = await site('unready', context);
      const run = await start([chart([its.deployment('web')])], { noWait: false });
      const pod = await eventually(async () => {
        // Until the controller has counted the Pod, it would overwrite the condition below.
        expect((await cluster.get(its.deployment('web'))).status.updatedReplicas).toBe(1);
        return (await cluster.request('GET', '/api/v1/namespaces/unready/pods')).body.items[0].metadata.name;
      });
      await cluster.setStatus(its.deployment('web'), {
        conditions: [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }],
      });
      expect((await run.wait()).failed[0].reason).toMatch(
        new RegExp(`^Deployment/unready/web: .*Pod ${pod} is not ready`),
      );
    });
  });
}
