import { setting } from '../../support/index.js';
import type { WorkerOptions } from '../options.js';
import { parseUrl, SettingError } from '../setting-error.js';

export const TYPE_PREFIX = 'coppice.';

const NOTIFIED_TYPES = [
  ...['run.started', 'run.awaiting-approval', 'wave.finished', 'item.waiting', 'item.stuck', 'drift.detected'],
  ...['items.retired', 'items.expiring', 'items.expired'],
  ...['succeeded', 'incomplete', 'failed', 'rolled-back', 'cancelled', 'superseded'].map((state) => `run.${state}`),
];

// With the backoff, this many attempts take about a day.
const DEFAULT_ATTEMPTS = 40;

export interface Recipient {
  name: 'webhook' | 'slack';
  url: URL;
  /** The event types that are sent to this target. */
  types: Set<string>;
  /** A delivery has one signature for each of these secrets. */
  secrets: Buffer[];
}

export interface NotificationSettings {
  redisUrl: string;
  targets: Recipient[];
  attempts: number;
  uiUrl?: string;
}

/** Returns undefined if no target is set. Targets come only from the worker's settings, never from a run's input. */
export function notificationSettings(options: WorkerOptions): NotificationSettings | undefined {
  const targets = [
    target('webhook', options.webhookUrl, options.webhookEvents, secretsOf(options)),
    target('slack', options.slackUrl, options.slackEvents, []),
  ].filter((found) => found !== undefined);
  if (targets.length === 0) return undefined;
  const redisUrl = options.redisUrl ?? setting('COPPICE_REDIS_URL');
  if (!redisUrl) throw new SettingError('Notifications go through Redis. Set COPPICE_REDIS_URL.');
  parseUrl('COPPICE_REDIS_URL', redisUrl, ['redis', 'rediss']);
  const attempts = Number(options.deliveryAttempts ?? setting('COPPICE_DELIVERY_ATTEMPTS') ?? DEFAULT_ATTEMPTS);
  if (!Number.isInteger(attempts) || attempts < 1) {
    throw new SettingError('COPPICE_DELIVERY_ATTEMPTS must be a whole number of 1 or more');
  }
  return { redisUrl, targets, attempts, uiUrl: options.uiUrl ?? setting('COPPICE_UI_URL') };
}

function target(
  name: Recipient['name'],
  givenUrl: string | undefined,
  givenEvents: string | undefined,
  secrets: Buffer[],
): Recipient | undefined {
  const [urlVariable, eventsVariable] = [`COPPICE_${name.toUpperCase()}_URL`, `COPPICE_${name.toUpperCase()}_EVENTS`];
  const url = givenUrl ?? setting(urlVariable);
  if (!url) return undefined;
  const patterns = listOf(givenEvents ?? setting(eventsVariable) ?? '*');
  const types = new Set(patterns.flatMap((pattern) => typesMatching(eventsVariable, pattern)));
  return { name, url: parseUrl(urlVariable, url, ['http', 'https']), types, secrets };
}

const listOf = (text: string): string[] => text.match(/[^,\s]+/g) ?? [];

function typesMatching(variable: string, pattern: string): string[] {
  const bare = pattern.startsWith(TYPE_PREFIX) ? pattern.slice(TYPE_PREFIX.length) : pattern;
  const types = NOTIFIED_TYPES.filter((type) =>
    bare.endsWith('*') ? type.startsWith(bare.slice(0, -1)) : type === bare,
  );
  if (types.length > 0) return types;
  throw new SettingError(`${variable}: "${pattern}" matches no event. The types are ${NOTIFIED_TYPES.join(', ')}.`);
}

function secretsOf({ webhookSecret = setting('COPPICE_WEBHOOK_SECRET') ?? '' }: WorkerOptions): Buffer[] {
  return listOf(webhookSecret).map((secret) => {
    const [, base64] = /^(?:whsec_)?([A-Za-z0-9+/]{2,}={0,2})$/.exec(secret) ?? [];
    if (base64) return Buffer.from(base64, 'base64');
    throw new SettingError(
      'COPPICE_WEBHOOK_SECRET must be whsec_ and base64. Make one with: echo "whsec_$(openssl rand -base64 32)"',
    );
  });
}
