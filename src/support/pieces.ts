// Cuts JSON text into pieces that are named by their hash. Where a cut falls depends on the text around it alone, so two
// texts that have a large value in common have its pieces in common too, and a change leaves all other pieces as they are.
import { crc32 } from 'node:zlib';
import { hashText } from './hash.js';

/** Texts by hash. In a text, a NUL and a hash stand for that piece: JSON itself has no NUL. */
export type Pieces = Map<string, string>;

// Sizes are in characters, and a piece inside a value counts as its name. Changing one loses nothing but the sharing
// with what is stored already.
const LEAST_STRING = 2048;
const LEAST_LIST = 4096;
/** Neighbours in a list or map share a piece, which is about this much longer than the least. */
const USUAL_EXTRA = 8192;
const MOST_NEIGHBOURS = 65_536;
const STRING_SLICE = 262_144;
const CHECKSUM_OVER = 1024;
const MOST_JOINED = 400 * 2 ** 20;

const MARK = '\0';
const NAME_LENGTH = 1 + hashText('').length;
const [QUOTE, COMMA, BACKSLASH] = [0x22, 0x2c, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = [0x5b, 0x5d, 0x7b, 0x7d];

/** It differs from `hashText`, so that nothing but a piece can be named as one. */
export const hashOfPiece = (text: string): string => hashText(`piece ${text}`);

/** The hashes of the pieces that a text names itself. */
export function piecesIn(text: string): string[] {
  const hashes = new Set<string>();
  for (let at = text.indexOf(MARK); at >= 0; at = text.indexOf(MARK, at + 1))
    hashes.add(text.slice(at + 1, at + NAME_LENGTH));
  return [...hashes];
}

/** Adds the large values of `json` to `pieces`, and returns what is left of it. Linear in its length. */
export const cutIntoPieces = (json: string, pieces: Pieces): string =>
  json.length < LEAST_STRING ? json : new Cutter(json, pieces).cutAll();

/** Undoes `cutIntoPieces`. Throws if a piece is missing, or if the result would be too large. */
export function joinPieces(text: string, pieces: Pieces, joined: Pieces = new Map()): string {
  let whole = '';
  let from = 0;
  for (let at = text.indexOf(MARK); at >= 0; at = text.indexOf(MARK, from)) {
    const hash = text.slice(at + 1, at + NAME_LENGTH);
    const piece = pieces.get(hash);
    if (piece === undefined) throw new Error(`the piece ${hash} is missing`);
    const inner = joined.get(hash) ?? joinPieces(piece, pieces, joined);
    joined.set(hash, inner);
    if (whole.length + inner.length > MOST_JOINED) throw new Error('the pieces are too large to be joined');
    whole += text.slice(from, at) + inner;
    from = at + NAME_LENGTH;
  }
  return whole + text.slice(from);
}

/** A list or map that has begun. `start` and `group` are places in the JSON, and the others in what is left of it. */
interface Open {
  start: number;
  startLeft: number;
  /** The first entry that is in no piece yet. */
  group: number;
  groupLeft: number;
  entryLeft: number;
}

class Cutter {
  /** The pieces so far that are in no other piece, in order. */
  readonly #cuts: { start: number; end: number; hash: string }[] = [];
  #removed = 0;

  constructor(
    private readonly json: string,
    private readonly pieces: Pieces,
  ) {}

  cutAll(): string {
    const { json } = this;
    const open: Open[] = [];
    for (let at = 0; at < json.length; at++) {
      const code = json.charCodeAt(at);
      if (code === QUOTE) at = this.#passString(at);
      else if (code === COMMA) this.#endEntry(open[open.length - 1] as Open, at);
      else if (code === OPEN_LIST || code === OPEN_MAP) {
        const left = at - this.#removed;
        open.push({ start: at, startLeft: left, group: at + 1, groupLeft: left + 1, entryLeft: left + 1 });
      } else if (code === CLOSE_LIST || code === CLOSE_MAP) {
        const { start, startLeft } = open.pop() as Open;
        if (open.length > 0 && at - this.#removed - startLeft >= LEAST_LIST) this.#cut(start, at + 1);
      }
    }
    return this.#take(0, json.length);
  }

  /** Cuts the string if it is long, and returns the place of its closing quote. */
  #passString(start: number): number {
    const { json } = this;
    const close = closingQuote(json, start);
    if (close - start < LEAST_STRING) return close;
    for (let from = start; from <= close; ) {
      let end = Math.min(close + 1, from + STRING_SLICE);
      // Half of a surrogate pair would not survive as UTF-8.
      if ((json.codePointAt(end - 1) as number) > 0xffff) end++;
      this.#cut(from, end);
      from = end;
    }
    return close;
  }

  /** An entry's own checksum decides whether a group ends with it, so one entry more or less moves no later cut. */
  #endEntry(list: Open, comma: number): void {
    const left = comma + 1 - this.#removed;
    const [size, entrySize] = [left - list.groupLeft, left - list.entryLeft];
    list.entryLeft = left;
    if (size < LEAST_LIST) return;
    const checksum = crc32(this.json.slice(comma - Math.min(entrySize, CHECKSUM_OVER), comma));
    if (size < MOST_NEIGHBOURS && checksum % USUAL_EXTRA >= entrySize) return;
    this.#cut(list.group, comma + 1);
    list.group = comma + 1;
    list.groupLeft = list.entryLeft = comma + 1 - this.#removed;
  }

  #cut(start: number, end: number): void {
    const text = this.#take(start, end);
    const hash = hashOfPiece(text);
    this.pieces.set(hash, text);
    this.#cuts.push({ start, end, hash });
    this.#removed += text.length - NAME_LENGTH;
  }

  /** Returns a part of the JSON, with names in place of the pieces in it. */
  #take(start: number, end: number): string {
    let text = '';
    let from = start;
    for (const inner of this.#cuts.splice(this.#cuts.findLastIndex((cut) => cut.start < start) + 1)) {
      text += this.json.slice(from, inner.start) + MARK + inner.hash;
      from = inner.end;
    }
    return text + this.json.slice(from, end);
  }
}

function closingQuote(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  throw new SyntaxError('a string in the JSON has no end');
}
