import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

export const newWebhookSecret = () => `whsec_${randomBytes(32).toString('base64')}`;

/** Takes webhooks and Slack messages on loopback. Set `answer` to give another status and headers than a plain 200. */
export async function startReceiver() {
  const requests = [];
  const webhooks = [];
  // A signature expires after five minutes, so it is checked on arrival.
  function verify({ body, headers }) {
    try {
      return { event: new Webhook(receiver.secret).verify(body, headers) };
    } catch (error) {
      return { error };
    }
  }
  const server = createServer(async (request, response) => {
    const seen = { path: request.url, headers: request.headers, body: await text(request), at: Date.now() };
    const [status, headers] = (await receiver.answer(seen)) ?? [200];
    requests.push({ ...seen, status });
    if (seen.path === '/webhook' && status === 200) webhooks.push(verify(seen));
    response.writeHead(status, headers).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const receiver = {
    requests,
    secret: newWebhookSecret(),
    webhookUrl: `${url}/webhook`,
    slackUrl: `${url}/slack`,
    answer: (_request) => undefined,
    /** The events that it has taken, once each and in the log's order. Throws where a signature is wrong. */
    events(installation?) {
      for (const { error } of webhooks) if (error) throw error;
      return [...new Map(webhooks.map(({ event }) => [event.id, event])).values()]
        .filter(({ subject }) => installation === undefined || subject === installation)
        .sort((a, b) => a.sequence - b.sequence);
    },
    types: (installation) => receiver.events(installation).map(({ type }) => type.replace('coppice.', '')),
    slackMessages: () =>
      requests.filter(({ path, status }) => path === '/slack' && status === 200).map(({ body }) => JSON.parse(body)),
    stop: () => server.close().closeAllConnections(),
  };
  return receiver;
}
