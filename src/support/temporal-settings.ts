import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';

export interface TemporalSettings {
  namespace: string;
  connection: ClientConnectConfig['connectionOptions'];
}

/** Temporal's standard variables and profile, under what the caller has given. */
export function temporalSettings(given: { address?: string; namespace?: string }): TemporalSettings {
  const { namespace, connectionOptions } = loadClientConnectConfig();
  return {
    namespace: given.namespace ?? namespace ?? 'default',
    connection: { ...connectionOptions, address: given.address ?? connectionOptions.address },
  };
}

/** A run's page in the Temporal UI. */
export function runUrl(uiUrl: string | undefined, namespace: string, workflowId: string): string | undefined {
  const path = `namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowId)}`;
  return uiUrl && `${uiUrl.replace(/\/$/, '')}/${path}`;
}
