import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Forwards a loopback port to the server of `url`, and can break its connections as a network does. */
export async function startTcpProxy(url) {
  const links = new Set();
  const sockets = new Set();
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port: Number(new URL(proxy.target).port) });
    const link = { near, far, usedAt: Date.now() };
    links.add(link);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from.setNoDelay());
      const hangUp = () => links.delete(link) && to.end();
      from
        .on('error', () => {})
        .on('end', hangUp)
        .on('close', hangUp);
      from.on('data', (data) => {
        if (from === near && proxy.silenceAt && data.includes(proxy.silenceAt)) {
          proxy.silenceAt = undefined;
          links.delete(link);
        }
        link.usedAt = Date.now();
        if (!links.has(link)) return;
        if (from === near) proxy.requests++;
        if (from === near && proxy.delayMs > 0) setTimeout(() => to.write(data), proxy.delayMs);
        else to.write(data);
      });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const busiest = () => [...links].sort((a, b) => b.usedAt - a.usedAt)[0];
  const proxy = {
    url: Object.assign(new URL(url), { port: server.address().port }).href,
    /** The URL of the server that new connections go to. */
    target: url,
    /** How often the clients have sent something, and how long that is held back. */
    requests: 0,
    delayMs: 0,
    /** The next connection that sends this text goes silent. */
    silenceAt: undefined,
    /** As after a failover: the open connections stay open and carry nothing more. New ones work. */
    silenceAll: () => links.clear(),
    /** These two act on the connection that was used last, and return whether there was one. */
    silenceOne: () => links.delete(busiest()),
    cutOne() {
      const link = busiest();
      link?.near.destroy();
      link?.far.destroy();
      return link !== undefined;
    },
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return proxy;
}
