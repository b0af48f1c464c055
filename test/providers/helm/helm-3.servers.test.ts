import { testReleaseContents } from './release-contents.js';
import { testReleaseUpgrades } from './release-upgrades.js';

testReleaseContents(3);
testReleaseUpgrades();
