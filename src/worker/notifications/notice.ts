import type { JsonObject } from '../../model/core/index.js';
import type { OutboxEvent } from '../../store/index.js';
import { commandLine, hashOf, runUrl } from '../../support/index.js';
import { TYPE_PREFIX } from './settings.js';

// CloudEvents compares sequences as text.
const SEQUENCE_DIGITS = 12;

/** A CloudEvent. Like the log that it comes from, it holds names and reasons, never a spec or a value. */
export interface Notice {
  specversion: '1.0';
  id: string;
  source: string;
  type: string;
  subject: string;
  time: string;
  sequence: string;
  datacontenttype: 'application/json';
  data: {
    installation: string;
    workflowId?: string;
    item?: string;
    reason?: string;
    url?: string;
    /** What a person can run to let the run go on. */
    command?: string;
    details?: JsonObject;
  };
}

export interface Origin {
  storeId: string;
  namespace: string;
  uiUrl?: string;
}

export function noticeOf(event: OutboxEvent, { storeId, namespace, uiUrl }: Origin): Notice {
  const { seq, at, type, installation, workflowId, items: [item] = [], reason, details } = event;
  const url = workflowId && runUrl(uiUrl, namespace, workflowId);
  return {
    specversion: '1.0',
    // With the time, since a store that is restored from a backup gives out the same numbers again.
    id: `evt_${hashOf([storeId, seq, at])}`,
    source: `urn:uuid:${storeId}`,
    type: `${TYPE_PREFIX}${type}`,
    subject: installation,
    time: new Date(at).toISOString(),
    sequence: String(seq).padStart(SEQUENCE_DIGITS, '0'),
    datacontenttype: 'application/json',
    data: { installation, workflowId, item, reason, url, command: commandFor(event), details },
  };
}

function commandFor({ type, installation, items = [] }: OutboxEvent): string | undefined {
  if (type === 'item.stuck') return commandLine('resume', [installation, ...items]);
  return type === 'run.awaiting-approval' ? commandLine('approve', [installation]) : undefined;
}
