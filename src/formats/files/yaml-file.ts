import {
  cached,
  InvalidInputError,
  isJsonObject,
  type Json,
  type JsonObject,
  type JsonPath,
  valueAt,
} from '../../model/core/index.js';
import {
  type Dialect,
  lineAt,
  type Outline,
  outlineYaml,
  type Parsed,
  parseYaml,
  YamlError,
} from '../../support/yaml/index.js';

/** A YAML or JSON file. It is parsed on demand, at most once for each dialect. */
export class YamlFile {
  readonly #parsed = new Map<Dialect, Parsed>();
  readonly #outlines = new Map<Dialect, Outline[]>();

  constructor(
    readonly text: string,
    /** The folder that relative paths in the file start from. */
    readonly folder: string,
    /** Turns one of its lines into `file:line`. */
    readonly where: (line: number) => string,
    /** Undefined for a pipe, and for text that was embedded or generated. */
    readonly path?: string,
  ) {}

  /** Throws `InvalidInputError`. */
  parsed(dialect: Dialect): Parsed {
    const usual = dialect === 'kubectl' ? undefined : this.parsed('kubectl');
    if (usual && !usual.isLossy && dialect === 'core') return usual;
    try {
      return cached(this.#parsed, dialect, () => parseYaml(this.text, dialect));
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      throw new InvalidInputError([{ message: error.reason, where: [this.where(error.line)] }]);
    }
  }

  /** Returns the file's documents, without the empty ones. */
  documents(dialect: Dialect = 'kubectl'): YamlNode[] {
    return this.parsed(dialect)
      .documents.map((value, index) => new YamlNode(this, dialect, [index], value))
      .filter(({ value }) => value !== null);
  }

  lineOf(dialect: Dialect, [document, ...path]: JsonPath): number {
    const outlines = cached(this.#outlines, dialect, () => outlineYaml(this.text, dialect));
    return lineAt(outlines[document as number] as Outline, path);
  }
}

/** A value in a YAML file, with its location. A missing value has the location of its nearest existing parent. */
export class YamlNode {
  constructor(
    readonly file: YamlFile,
    readonly dialect: Dialect,
    /** The index of the document in the file, then the value's path in that document. */
    readonly path: JsonPath,
    readonly value: Json | undefined,
  ) {}

  get(...steps: JsonPath): YamlNode {
    return new YamlNode(this.file, this.dialect, [...this.path, ...steps], valueAt(this.value, steps));
  }

  /** Returns the value at the same path as another YAML dialect reads it, such as "1.10" instead of 1.1. */
  as(dialect: Dialect): YamlNode {
    return new YamlNode(this.file, dialect, this.path, valueAt(this.file.parsed(dialect).documents, this.path));
  }

  get isPresent(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  get text(): string | undefined {
    return typeof this.value === 'string' && this.value !== '' ? this.value : undefined;
  }

  get map(): JsonObject | undefined {
    return isJsonObject(this.value) ? this.value : undefined;
  }

  /** The entries of a list or the values of a map. */
  get children(): YamlNode[] {
    const steps = Array.isArray(this.value) ? [...this.value.keys()] : Object.keys(this.map ?? {});
    return steps.map((step) => this.get(step));
  }

  get key(): string {
    return String(this.path.at(-1));
  }

  line(): number {
    return this.file.lineOf(this.dialect, this.path);
  }

  where(): string {
    return this.file.where(this.line());
  }
}
