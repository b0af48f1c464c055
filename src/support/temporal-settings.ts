import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';

export interface TemporalSettings {
  namespace: string;
  connection: ClientConnectConfig['connectionOptions'];
}

function loadSettings(): ClientConnectConfig {
  try {
    return loadClientConnectConfig();
  } catch (cause) {
    const where = process.env.TEMPORAL_CONFIG_FILE ?? 'temporal.toml in your configuration folder';
    const advice = `Check the TEMPORAL_ variables, and that ${where} has the [profile.NAME] table in use.`;
    throw new Error(`Temporal's settings cannot be read (${(cause as Error).message}). ${advice}`, { cause });
  }
}

/** Reads Temporal's standard variables and profile. The given address and namespace override them. */
export function temporalSettings(given: { address?: string; namespace?: string }): TemporalSettings {
  const { namespace, connectionOptions } = loadSettings();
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
