import { createReadStream, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import type { Problem } from '../model/core/index.js';
import { InvalidInputError, type Json, type JsonPath, LIMITS, valueAt } from '../model/core/index.js';
import { quote } from '../model/input/index.js';
import { decodeText, describeFailure, displayPath, tooLarge } from './disk.js';
import { type Part, YamlFile } from './yaml-file.js';

/** Ends a reading at once, where any other fault is noted and the reading goes on. */
export class PastLimitError extends InvalidInputError {}

/** One reading of a user's files: what is wrong with them so far, and where each part of the result came from. */
export class Reading {
  readonly problems: Problem[] = [];
  readonly warnings: string[] = [];
  /** The specs whose files could not be read. */
  readonly failed = new Set<Json | undefined>();
  readonly #origins = new WeakMap<object, Part>();
  #bytes = 0;

  problem(message: string, ...parts: Part[]): undefined {
    this.problems.push({ message, where: parts.map((part) => part.where()) });
  }

  warn(message: string, part: Part): void {
    this.warnings.push(`${part.where()}: ${message}`);
  }

  /** Notes what `action` throws as a problem. One that has no place of its own gets `place`. */
  async attempt<T>(action: () => T | Promise<T>, place?: { subject: string; part: Part }): Promise<T | undefined> {
    try {
      return await action();
    } catch (error) {
      if (error instanceof PastLimitError) throw error;
      if (error instanceof InvalidInputError) this.problems.push(...error.problems);
      else if (place) this.problem(`${place.subject}: ${describeFailure(error)}`, place.part);
      else this.problems.push({ message: describeFailure(error) });
      return undefined;
    }
  }

  failure(): InvalidInputError {
    return new InvalidInputError(this.problems);
  }

  /** The entries of an optional list. Taking anything else for an empty list would delete what it declares. */
  list(part: Part): Part[] {
    if (Array.isArray(part.value) || !part.isPresent) return part.children;
    this.problem(`${part.key}: expected a list`, part);
    return [];
  }

  /** Records that `value`, and whatever in it has no origin of its own, was made from `part`. */
  from<T extends Json>(part: Part, value: T): T {
    if (typeof value === 'object' && value !== null) this.#origins.set(value, part);
    return value;
  }

  locate(root: Json, at: JsonPath): string | undefined {
    let value: Json | undefined = root;
    let nearest: Part | undefined;
    for (let depth = 0; typeof value === 'object' && value !== null; depth++) {
      nearest = this.#origins.get(value)?.get(...at.slice(depth)) ?? nearest;
      value = depth < at.length ? valueAt(value, at.slice(depth, depth + 1)) : undefined;
    }
    return nearest?.where();
  }

  /** Counts bytes against the limit on one installation. */
  charge(bytes: number, name: string): void {
    this.#bytes += bytes;
    if (this.#bytes > LIMITS.bytes)
      throw new PastLimitError([{ message: tooLarge(`with ${name}, the input`).message }]);
  }

  async readFile(path: string, stats = statSync(path)): Promise<YamlFile> {
    const name = displayPath(path);
    if (stats.isDirectory()) throw new Error(`${name} is a folder; name a file`);
    // A pipe, as from `<(helm template .)`, has no size to check beforehand.
    if (!stats.isFile()) return this.readStream(createReadStream(path), name);
    this.charge(stats.size, name);
    return this.#decode(readFileSync(path), name, dirname(resolve(path)));
  }

  async readStream(stream: Readable, name: string): Promise<YamlFile> {
    const chunks: Buffer[] = [];
    for await (const chunk of stream) {
      this.charge(chunk.length, name);
      chunks.push(Buffer.from(chunk));
    }
    return this.#decode(Buffer.concat(chunks), name, resolve());
  }

  #decode(bytes: Buffer, name: string, folder: string): YamlFile {
    const file = new YamlFile(decodeText(bytes), folder, (line) => `${name}:${line}`);
    const { size, isRounded } = file.parsed('kubectl');
    this.charge(Math.max(0, size - bytes.length), name);
    const garbled = file.text.indexOf('\uFFFD');
    if (garbled >= 0) {
      const where = file.where(file.text.slice(0, garbled).split('\n').length);
      this.warnings.push(`${where}: a character is not valid UTF-8 and is read as \uFFFD; save the file as UTF-8`);
    }
    if (isRounded) this.warnings.push(`${name}: an integer over 2^53 is rounded; put it in quotes if it is text`);
    return file;
  }

  /**
   * Reports keys that a map has twice. Kubernetes tools take the last, so in their files that is only a warning,
   * unless it shows that a missing `---` or `-` has run two objects together.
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
