import { activityProvider } from './activity/index.js';
import { commandProvider } from './command/index.js';
import type { Provider } from './contract/index.js';
import { helmProvider, helmRecordProvider, refusingPostRenderers, withMembers } from './helm/index.js';
import { kubernetes, kubernetesAwaited, kubernetesHooks } from './kubernetes/index.js';
import { landscaperProvider } from './landscaper/index.js';

export function builtInProviders(options: { allowCommands?: boolean }): Provider[] {
  return [
    commandProvider(options),
    withMembers(kubernetes),
    kubernetesHooks,
    kubernetesAwaited,
    ...(options.allowCommands
      ? [helmProvider, helmRecordProvider]
      : [refusingPostRenderers(helmProvider), refusingPostRenderers(helmRecordProvider)]),
    landscaperProvider,
    activityProvider,
  ];
}
