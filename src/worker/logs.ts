import { IllegalStateError, type Logger, type LogLevel, type LogMetadata } from '@temporalio/common';
import { Runtime } from '@temporalio/worker';
import { destination, type Level, pino, stdTimeFunctions } from 'pino';
import type { LogEvent } from '../model/run/index.js';
import type { ProviderError } from '../providers/contract/index.js';
import { printable, setting } from '../support/index.js';
import { SettingError } from './setting-error.js';

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];
const NAMES_A_LINE = 20;

/** The messages of Temporal's SDK that are routine for Coppice, which logs the outcome of a run itself. */
const ROUTINE =
  /Query not found when attempting to respond|TMPRL1103.*warning|^Workflow failed$|^Worker state changed|^No Nexus/i;

/** Only plain values and errors' messages pass: a failure's details or a driver's error can contain whole rows. */
function fieldsOf({ taskToken, ...meta }: LogMetadata): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(meta).flatMap(([name, value]): [string, unknown][] => {
      if (value instanceof Error) return [[name, describeError(value)]];
      const isPlain = [value].flat().every((part) => typeof part !== 'object');
      return isPlain ? [[name, value]] : [];
    }),
  );
}

export function describeError(error: Error & { code?: string }): string {
  const own = error.message || error.code || error.name;
  return error.cause instanceof Error ? `${own}: ${describeError(error.cause)}` : own;
}

function jsonLogger(): Logger {
  const level = setting('COPPICE_LOG_LEVEL')?.toLowerCase() ?? 'info';
  if (!LEVELS.includes(level)) throw new SettingError(`COPPICE_LOG_LEVEL must be one of ${LEVELS.join(', ')}`);
  const lines = pino(
    {
      level,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      hooks: { streamWrite: (line) => `${printable(line.trimEnd())}\n` },
    },
    destination({ fd: 2, sync: true }),
  );
  const log = (given: LogLevel, message: string, meta: LogMetadata = {}): void => {
    const level = ROUTINE.test(message) ? 'debug' : (given.toLowerCase() as Level);
    if (lines.isLevelEnabled(level)) lines[level](fieldsOf(meta), '%s', message);
  };
  const at = (level: LogLevel) => (message: string, meta?: LogMetadata) => log(level, message, meta);
  return { log, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}

/** Where the SDK exports its metrics, on loopback. Like the SDK's runtime, it is one for the process. */
let exporter: string | undefined;
let ownLogger: Logger | undefined;

/** The SDK's metrics in Prometheus's text format. Empty if the program has set up the SDK itself. */
export const sdkMetrics = async (): Promise<string> =>
  exporter ? (await fetch(`http://${exporter}/metrics`)).text() : '';

/** JSON lines on standard error, for the SDK and its core too. A program that has set up the SDK keeps its logger. */
export function workerLogger(metricsPort?: number): Logger {
  // The SDK's runtime ends with its last worker, and remembers its options for the next.
  const { logger: earlier = ownLogger } = Runtime.defaultOptions;
  if (earlier !== ownLogger) return Runtime.instance().logger;
  try {
    const own = jsonLogger();
    const logging = { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } as const;
    const metrics = metricsPort ? { prometheus: { bindAddress: `127.0.0.1:${metricsPort}` } } : undefined;
    const { logger } = Runtime.install({ logger: own, telemetryOptions: { logging, metrics } });
    ownLogger = own;
    exporter = metrics?.prometheus.bindAddress;
    return logger;
  } catch (error) {
    if (error instanceof IllegalStateError) return Runtime.instance().logger;
    throw error;
  }
}

export function logEvent(logger: Logger, { type, change, details, items, ...fields }: LogEvent): void {
  const isTrouble = type === 'item.waiting' || type === 'item.stuck' || type === 'item.failed' || type === 'run.failed';
  const level = isTrouble ? 'WARN' : type.startsWith('items.') ? 'DEBUG' : 'INFO';
  logger.log(level, type, { ...details, ...fields, items: items?.slice(0, NAMES_A_LINE), count: items?.length });
}

/** Logs where a provider has thrown. The message is left to the step's reason, in which secrets are masked. */
export function logTrace(logger: Logger, { provider, item, cause }: ProviderError, isCustom: boolean): void {
  if (!(cause instanceof Error) || !cause.stack?.includes(cause.message)) return;
  const lines = cause.stack.replace(cause.message, '').split('\n');
  const stack = lines.filter((line) => /^ {4}at .*:\d+:\d+\)?$/.test(line)).map((line) => line.trim());
  logger.log(isCustom ? 'WARN' : 'DEBUG', 'a provider threw an error', { provider, item, stack });
}
