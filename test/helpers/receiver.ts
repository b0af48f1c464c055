import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

export const newWebhookSecret = () => `whsec_${randomBytes(32).toString('base64')}`;

/** Takes webhooks and Slack messages on loopback. Set `answer` to give another status and headers than a plain 200. */
export async function startReceiver() {
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { path: request.url, headers: request.headers, body: await text(request), at: Date.now() };
    const [status, headers] = (await receiver.answer(seen)) ?? [200];
    requests.push({ ...seen, status });
    response.writeHead(status, headers).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const taken = (path) => requests.filter((request) => request.path === path && request.status === 200);
  const url = `http://127.0.0.1:${server.address().port}`;
  const receiver = {
    requests,
    secret: newWebhookSecret(),
    webhookUrl: `${url}/webhook`,
    slackUrl: `${url}/slack`,
    answer: (_request) => undefined,
    /** The events that it has taken, once each and in the log's order. Throws where a signature is wrong. */
    events(installation?) {
      const verified = taken('/webhook').map(({ body, headers }) => new Webhook(receiver.secret).verify(body, headers));
      return [...new Map(verified.map((event) => [event.id, event])).values()]
        .filter(({ subject }) => installation === undefined || subject === installation)
        .sort((a, b) => a.sequence - b.sequence);
    },
    types: (installation) => receiver.events(installation).map(({ type }) => type.replace('coppice.', '')),
    slackMessages: () => taken('/slack').map(({ body }) => JSON.parse(body)),
    stop: () => server.close().closeAllConnections(),
  };
  return receiver;
}
