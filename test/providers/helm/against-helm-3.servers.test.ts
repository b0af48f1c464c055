import { useServers } from '../../helpers/servers.js';
import { testAgainstHelm } from './against-helm.js';

useServers({ helm: 3 });
testAgainstHelm();
