import { activityProvider } from './activity/index.js';
import { commandProvider } from './command/index.js';
import type { Provider } from './contract/index.js';
import { forReleases, helmProvider, helmRecordProvider, refusingPostRenderers } from './helm/index.js';
import { kubernetes, kubernetesAwaited, kubernetesHooks } from './kubernetes/index.js';
import { landscaperProvider } from './landscaper/index.js';

export function builtInProviders(options: { allowCommands?: boolean }): Provider[] {
  return [
    commandProvider(options),
    forReleases(kubernetes),
    kubernetesHooks,
    kubernetesAwaited,
    ...(options.allowCommands
      ? [helmProvider, helmRecordProvider]
      : [refusingPostRenderers(helmProvider), refusingPostRenderers(helmRecordProvider)]),
    landscaperProvider,
    activityProvider,
  ];
}
