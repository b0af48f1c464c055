export type { Dialect } from './dialects.js';
export { lineAt, type Outline } from './outline.js';
export { outlineYaml, type Parsed, parseDocuments, parseYaml, YamlError } from './parse.js';
