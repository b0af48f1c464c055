// The program that Helm runs as a post-renderer. Its argument is a file of edits; see post-render.ts.
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { editManifest } from './post-render.js';

const edits = JSON.parse(readFileSync(process.argv[2] as string, 'utf8'));
process.stdout.write(editManifest(await text(process.stdin), edits));
