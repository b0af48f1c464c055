const MIB = 1024 * 1024;

/** Input past any of these is refused at once. docs/installation-file.md lists them. */
export const LIMITS = {
  /** Items of one installation, each Kubernetes object counted. */
  items: 250_000,
  /** Dependencies and imports of one installation. */
  edges: 2_000_000,
  /** All the files of one installation, with their aliases expanded. */
  bytes: 256 * MIB,
  /** What placeholders add to one installation, or imports to one spec. */
  substitutedBytes: 64 * MIB,
  /** The parameters of one sub-installation, as JSON. */
  parameterBytes: 4 * MIB,
  /** What identifies one item. With the installation's name, it has to fit an entry of a PostgreSQL index. */
  keyBytes: 2000,
  /** Lists and maps inside each other, in one document or spec. */
  nesting: 200,
  /** Sub-installations inside each other. */
  installationDepth: 32,
  /** The values that YAML aliases add to one file. */
  aliasExpansion: 5_000_000,
  /** The former paths of one item, those that follow from its parents' `movedFrom` included. */
  formerPaths: 1000,
} as const;

/** Not `toLocaleString`, whose first call loads locale data for tens of milliseconds. */
export const formatCount = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ',');
export const formatBytes = (bytes: number): string =>
  bytes < MIB ? `${formatCount(bytes)} bytes` : `${bytes / MIB} MiB`;

export const TOO_MANY_ITEMS = `the installation has over ${formatCount(LIMITS.items)} items, the limit; split it`;
