import { createSecureContext } from 'node:tls';
import { hasKubeconfig } from './kubeconfig.js';

/** Loads ahead what the first request to a cluster would, if there is a kubeconfig. It reads none, and sends nothing. */
export async function preloadClient(): Promise<void> {
  if (!hasKubeconfig()) return;
  await Promise.all([import('@kubernetes/client-node/dist/config.js'), import('undici')]);
  // The first context parses Node.js's root certificates.
  createSecureContext();
}
