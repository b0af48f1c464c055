import { activityProvider } from './activity/index.js';
import { commandProvider } from './command/index.js';
import type { Provider } from './contract/index.js';
import { helmProvider, helmRecordProvider, withMembers } from './helm/index.js';
import { kubernetes, kubernetesAwaited, kubernetesHooks } from './kubernetes/index.js';
import { landscaperProvider } from './landscaper/index.js';

export function builtInProviders(options: { allowCommands?: boolean }): Provider[] {
  return [
    commandProvider(options),
    withMembers(kubernetes),
    kubernetesHooks,
    kubernetesAwaited,
    helmProvider,
    helmRecordProvider,
    landscaperProvider,
    activityProvider,
  ];
}
