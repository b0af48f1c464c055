import { BlockList, isIP } from 'node:net';
import { setting } from '../../support/index.js';

const LOOPBACK = ['localhost', '127.0.0.0/8', '::1'];

const either = (name: string): string | undefined => setting(name) ?? setting(name.toLowerCase());

/**
 * Returns the proxy that the environment sets for a server, or undefined. As in kubectl, NO_PROXY may list CIDR ranges.
 */
export function proxyFromEnvironment(server: URL): string | undefined {
  const proxy = either(server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const exempt = [...LOOPBACK, ...(either('NO_PROXY')?.split(',') ?? [])];
  if (!proxy || exempt.some((entry) => covers(entry.trim().toLowerCase(), server))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function covers(entry: string, server: URL): boolean {
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const [network = '', bits] = entry.split('/');
  if (bits && isIP(network) && isIP(network) === isIP(host)) {
    const family = isIP(host) === 4 ? 'ipv4' : 'ipv6';
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const suffix = `.${entry.replace(/^\*?\./, '')}`;
  const names = [host, `${host}:${server.port || 443}`];
  return entry === '*' || names.some((name) => name === entry || name.endsWith(suffix));
}
