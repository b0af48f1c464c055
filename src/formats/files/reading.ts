import { createReadStream, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { InvalidInputError, type Json, type JsonPath, LIMITS, type Problem, valueAt } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import { decodeText, describeReadError, displayPath, tooLarge } from './disk.js';
import { ENCRYPTED, isEncrypted } from './sops.js';
import { YamlFile, type YamlNode } from './yaml-file.js';

/** The input exceeds a limit. This stops reading at once, whereas other problems are collected and reading goes on. */
export class PastLimitError extends InvalidInputError {}

/** The state of reading a user's files: the problems and warnings so far, and the file and line behind each value. */
export class Reading {
  readonly problems: Problem[] = [];
  readonly warnings: string[] = [];
  /** The specs whose files could not be read. */
  readonly failed = new Set<Json | undefined>();
  /** For each YAML file that the input comes from, whether it has content. */
  readonly files = new Map<string, boolean>();
  /** The environment that was selected for a helmfile, by the flag or by helmfile's variable. */
  environment?: string;
  readonly #origins = new WeakMap<object, YamlNode>();
  #bytes = 0;

  /** `onNotice` is told when a program has to be installed first. */
  constructor(readonly onNotice?: (text: string) => void) {}

  problem(message: string, ...nodes: YamlNode[]): undefined {
    this.problems.push({ message, where: nodes.map((node) => node.where()) });
  }

  warn(message: string, node: YamlNode): void {
    this.warnings.push(`${node.where()}: ${message}`);
  }

  /**
   * Runs `action`. If it throws, records a problem (at `place`, unless the error has a location) and returns undefined.
   */
  async attempt<T>(action: () => T | Promise<T>, place?: { subject: string; node: YamlNode }): Promise<T | undefined> {
    try {
      return await action();
    } catch (error) {
      if (error instanceof PastLimitError) throw error;
      if (error instanceof InvalidInputError) this.problems.push(...error.problems);
      else if (place) this.problem(`${place.subject}: ${describeReadError(error)}`, place.node);
      else this.problems.push({ message: describeReadError(error) });
      return undefined;
    }
  }

  failure(): InvalidInputError {
    return new InvalidInputError(this.problems);
  }

  /**
   * Returns the entries of an optional list. Any other value is an error, since reading it as empty would prune its
   * items.
   */
  list(node: YamlNode): YamlNode[] {
    if (Array.isArray(node.value) || !node.isPresent) return node.children;
    this.problem(`${node.key}: expected a list`, node);
    return [];
  }

  /** Records that `value` was made from `node`, so that errors about it or its fields can name the file and line. */
  from<T extends Json>(node: YamlNode, value: T): T {
    if (typeof value === 'object' && value !== null) this.#origins.set(value, node);
    return value;
  }

  locate(root: Json, at: JsonPath): string | undefined {
    let value: Json | undefined = root;
    let nearest: YamlNode | undefined;
    for (let depth = 0; typeof value === 'object' && value !== null; depth++) {
      nearest = this.#origins.get(value)?.get(...at.slice(depth)) ?? nearest;
      value = depth < at.length ? valueAt(value, at.slice(depth, depth + 1)) : undefined;
    }
    return nearest?.where();
  }

  /** Adds to the size of the input, and throws once it exceeds the limit. */
  charge(bytes: number, name: string): void {
    this.#bytes += bytes;
    if (this.#bytes > LIMITS.bytes)
      throw new PastLimitError([{ message: tooLarge(`with ${name}, the input`).message }]);
  }

  /** Notes whether a file has anything but comments and separators. */
  noteFile(name: string, text: string): void {
    this.files.set(name, /^[ \t]*(?!(---|\.\.\.)[ \t]*(#.*)?$)[^\s#]/m.test(text));
  }

  async readFile(path: string, stats = statSync(path)): Promise<YamlFile> {
    const name = displayPath(path);
    if (stats.isDirectory()) throw new Error(`${name} is a folder; name a file`);
    // A pipe, as from `<(helm template .)`, has no size to check beforehand.
    if (!stats.isFile()) return this.readStream(createReadStream(path), name);
    this.charge(stats.size, name);
    return this.#decode(readFileSync(path), name, resolve(path));
  }

  async readStream(stream: Readable, name: string): Promise<YamlFile> {
    const chunks: Buffer[] = [];
    for await (const chunk of stream) {
      this.charge(chunk.length, name);
      chunks.push(Buffer.from(chunk));
    }
    return this.#decode(Buffer.concat(chunks), name);
  }

  #decode(bytes: Buffer, name: string, path?: string): YamlFile {
    const file = new YamlFile(decodeText(bytes), path ? dirname(path) : resolve(), (line) => `${name}:${line}`, path);
    const { size, isRounded } = file.parsed('kubectl');
    this.charge(Math.max(0, size - bytes.length), name);
    this.noteFile(name, file.text);
    if (file.documents().some(({ value }) => isEncrypted(value))) throw new Error(`${name} ${ENCRYPTED}`);
    const garbled = file.text.indexOf('\uFFFD');
    if (garbled >= 0) {
      const where = file.where(file.text.slice(0, garbled).split('\n').length);
      this.warnings.push(`${where}: a character is not valid UTF-8 and is read as \uFFFD; save the file as UTF-8`);
    }
    if (isRounded) this.warnings.push(`${name}: an integer over 2^53 is rounded; put it in quotes if it is text`);
    return file;
  }

  /**
   * Reports duplicate map keys. In Kubernetes files the last one wins, so it is only a warning. A duplicate `metadata` or
   * `items` is still an error: it means that a missing `---` or `-` has merged two objects.
   */
  checkRepeatedKeys(file: YamlFile, dialect: 'kubectl' | 'core'): void {
    for (const { key, lines } of file.parsed(dialect).repeated) {
      const where = lines.map((line) => file.where(line));
      const fault = `the key ${quote(key)} is repeated`;
      if (dialect === 'core') this.problems.push({ message: `${fault}; remove one`, where });
      else if (key === 'metadata' || key === 'items') {
        this.problems.push({ message: `${fault}; is a "---" or "-" missing between two objects?`, where });
      } else this.warnings.push(`${where.join(' and ')}: ${fault}, and the last one counts`);
    }
  }
}
