import { FAILSAFE_SCHEMA, type Schema, Type } from 'js-yaml';

/**
 * How unquoted scalars are read. `kubectl`: as Kubernetes and Helm do, so `yes` is true and `0644` is 420.
 * `core`: YAML 1.2. `text`: numbers and booleans stay as they are written.
 */
export type Dialect = 'kubectl' | 'core' | 'text';

const STANDARD = 'tag:yaml.org,2002:';
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;

const booleans = (truths: string, falsehoods: string): Map<string, boolean> =>
  new Map([
    ...truths.split(' ').map((word) => [word, true] as const),
    ...falsehoods.split(' ').map((word) => [word, false] as const),
  ]);

const CORE_BOOLEANS = booleans('true True TRUE', 'false False FALSE');
const KUBECTL_BOOLEANS = booleans(
  'true True TRUE y Y yes Yes YES on On ON',
  'false False FALSE n N no No NO off Off OFF',
);

function coreNumber(text: string): number | undefined {
  if (NOT_FINITE.test(text)) return Number.NaN;
  const value = FLOAT.test(text) || /^0(o[0-7]+|x[\da-fA-F]+)$/.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}

function kubectlNumber(text: string): number | undefined {
  if (!/^([-+\d]|\.[^_])/.test(text)) return undefined;
  const digits = text.replaceAll('_', '');
  const [, sign, integer] = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0)$/i.exec(digits) ?? [];
  if (integer === undefined) return coreNumber(digits);
  const value = Number(integer.replace(/^0(?=\d)/, '0o'));
  return sign === '-' ? 0 - value : value;
}

/** Flags that the schemas set during a parse. Parsing is synchronous, so all parses can share them and the schemas. */
const seen = { isLossy: false, isRounded: false };
const schemas: Partial<Record<Dialect, Schema>> = {};

export function parseWith<T>(dialect: Dialect, parse: (schema: Schema) => T): { result: T } & typeof seen {
  schemas[dialect] ??= schemaOf(dialect);
  seen.isLossy = false;
  seen.isRounded = false;
  return { result: parse(schemas[dialect]), ...seen };
}

function schemaOf(dialect: Dialect): Schema {
  const typed = (name: string, read: (text: string) => unknown): Type =>
    new Type(STANDARD + name, {
      kind: 'scalar',
      resolve: (text: string | null) => text !== null && read(text) !== undefined,
      construct(text: string) {
        const value = read(text);
        if (String(value) !== text) {
          seen.isLossy = true;
          seen.isRounded ||= /^-?[1-9]\d+$/.test(text);
        }
        return dialect === 'text' ? text : value;
      },
    });
  const number = dialect === 'kubectl' ? kubectlNumber : coreNumber;
  const words = dialect === 'kubectl' ? KUBECTL_BOOLEANS : CORE_BOOLEANS;
  const ignoredTags = (['scalar', 'sequence', 'mapping'] as const).map(
    (kind) =>
      new Type(dialect === 'kubectl' ? '' : STANDARD, {
        kind,
        multi: true,
        construct(value: unknown) {
          seen.isLossy = true;
          return value ?? '';
        },
      }),
  );
  return FAILSAFE_SCHEMA.extend({
    implicit: [NULL, MERGE, typed('bool', (text) => words.get(text)), typed('float', number)],
    explicit: [typed('int', number), BINARY, ...ignoredTags],
  });
}

const NULL = new Type(`${STANDARD}null`, {
  kind: 'scalar',
  resolve: (text: string | null) => text === null || /^(~|null|Null|NULL)$/.test(text),
  construct: () => null,
});

const MERGE = new Type(`${STANDARD}merge`, { kind: 'scalar', resolve: (text: string | null) => text === '<<' });

const BINARY = new Type(`${STANDARD}binary`, {
  kind: 'scalar',
  construct: (text: string | null) => Buffer.from(text ?? '', 'base64').toString(),
});
