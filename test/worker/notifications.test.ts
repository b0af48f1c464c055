import { execaSync } from 'execa';
import { describe, expect, test } from 'vitest';
import { backoffMs, DeliveryError } from '../../src/worker/notifications/deliver.js';
import { noticeOf } from '../../src/worker/notifications/notice.js';
import { notificationSettings } from '../../src/worker/notifications/settings.js';
import { slackMessage } from '../../src/worker/notifications/slack.js';
import { examplesIn } from '../helpers/doc-examples.js';

const origin = { storeId: 'store', namespace: 'default', uiUrl: 'http://127.0.0.1:8233/' };
const stuck = (installation, item, reason = 'a finalizer') =>
  noticeOf({ seq: 7, at: 0, type: 'item.stuck', installation, workflowId: 'a|b>c', items: [item], reason }, origin);

describe('settings', () => {
  const given = { redisUrl: 'redis://127.0.0.1:1', webhookUrl: 'http://127.0.0.1:1/', webhookSecret: '', slackUrl: '' };
  const typesOf = (webhookEvents) => [...notificationSettings({ ...given, webhookEvents }).targets[0].types];

  test('there are none without a target', () => {
    expect(notificationSettings({ ...given, webhookUrl: '' })).toBeUndefined();
  });

  test.for([
    ['item.stuck, run.failed', ['item.stuck', 'run.failed']],
    ['coppice.wave.*', ['wave.finished']],
    ['run.s*', ['run.started', 'run.succeeded', 'run.superseded']],
  ])('the filter %s', ([filter, types]) => expect(typesOf(filter)).toEqual(types));

  test.for([
    [{ redisUrl: '' }, 'Set COPPICE_REDIS_URL'],
    [{ redisUrl: 'hidden:6379' }, 'COPPICE_REDIS_URL must be a URL'],
    [{ slackUrl: 'hooks.test/hidden' }, 'COPPICE_SLACK_URL must be a URL'],
    [{ webhookSecret: 'hidden secret!' }, 'must be whsec_ and base64'],
    [{ webhookEvents: 'run.stuck' }, '"run.stuck" matches no event'],
    [{ deliveryAttempts: 0 }, 'COPPICE_DELIVERY_ATTEMPTS'],
  ])('%j is refused, without quoting a secret', ([wrong, message]) => {
    const read = () => notificationSettings({ ...given, ...wrong });
    expect(read).toThrow(message);
    expect(read).not.toThrow('hidden');
  });
});

describe('notices', () => {
  test('the example in the docs is what is sent', () => {
    const { id, ...example } = JSON.parse(examplesIn('notifications.md', 'json')[0]);
    const { installation, workflowId, item, reason, details } = example.data;
    const event = {
      seq: 42,
      at: Date.parse(example.time),
      type: 'item.stuck',
      installation,
      workflowId,
      items: [item],
      reason,
      details,
    };
    const notice = noticeOf(event, { ...origin, storeId: example.source.replace('urn:uuid:', '') });
    expect(notice).toEqual({ ...example, id: expect.stringMatching(/^evt_[0-9a-f]{32}$/) });
  });

  test('an id differs where a restored store gives a number out again', () => {
    const event = { seq: 7, type: 'run.started', installation: 'shop' };
    const ids = [1, 1, 2].map((at) => noticeOf({ ...event, at }, origin).id);
    expect([ids[0] === ids[1], ids[0] === ids[2]]).toEqual([true, false]);
  });

  test('a shell reads the names in the command as they are', () => {
    const item = "it's $(echo a) `b`; c *";
    const script = `coppice() { printf '%s\\n' "$@"; }; ${stuck('shop', item).data.command}`;
    expect(execaSync('sh', ['-c', script], { lines: true }).stdout).toEqual(['resume', 'shop', item]);
  });

  test('in Slack, names and reasons are no markup', () => {
    const { text, mrkdwn, blocks } = slackMessage(stuck('shop', '<!channel>', '<http://127.0.0.1|see> & *this*'));
    const link = '<http://127.0.0.1:8233/namespaces/default/workflows/a%7Cb%3Ec|Open the run>';
    expect([mrkdwn, text.match(/<[^>]*>/g)]).toEqual([false, [link]]);
    expect(blocks.map((block) => block.text ?? block.elements[1].elements[0])).toMatchObject([
      { type: 'plain_text', text: 'shop: the deletion of &lt;!channel&gt; is stuck' },
      { type: 'plain_text', text: '&lt;http://127.0.0.1|see&gt; &amp; *this*' },
      { type: 'text', text: "coppice resume shop '<!channel>'" },
      { type: 'mrkdwn', text: link },
    ]);
  });

  test("a long reason fits Slack's limit", () => {
    expect(slackMessage(stuck('shop', 'a', `x${'&'.repeat(2000)}`)).blocks[1].text.text).toMatch(
      /^x(&amp;){500,599}…$/,
    );
  });
});

test('the pause doubles up to an hour, and is no shorter than the receiver asks', () => {
  for (const [failures, longest] of [
    [1, 1000],
    [4, 8000],
    [5000, 3_600_000],
  ]) {
    expect(backoffMs(failures)).toBeGreaterThanOrEqual(longest * 0.75);
    expect(backoffMs(failures)).toBeLessThanOrEqual(longest);
  }
  expect(backoffMs(1, new DeliveryError('busy', false, 30_000))).toBe(30_000);
});
