import { testReleaseContents } from './release-contents.js';
import { testReleaseUpgrades } from './release-upgrades.js';

testReleaseContents(4);
testReleaseUpgrades();
