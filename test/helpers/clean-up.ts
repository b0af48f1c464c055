import { removeFoldersAfterAll } from './file-folders.js';

removeFoldersAfterAll();
