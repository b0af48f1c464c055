import { testReleaseContents } from './release-contents.js';

testReleaseContents(3);
