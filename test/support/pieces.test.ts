import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { canonicalJson, cutIntoPieces, hashOfPiece, joinPieces, piecesIn } from '../../src/support/index.js';

const noise = (seed, length) =>
  createHash('shake256', { outputLength: length }).update(`${seed}`).digest('base64').slice(0, length);
const objectOf = (name, size) => ({ kind: 'ConfigMap', metadata: { name }, data: { text: noise(name, size) } });
const objectsOf = (count, size) => Array.from({ length: count }, (_, index) => objectOf(`map-${index}`, size));

function cut(json) {
  const pieces = new Map();
  return { top: cutIntoPieces(json, pieces), pieces };
}

/** How many characters of `after` are in pieces that `before` does not have. */
function newIn(before, after) {
  const [old, { top, pieces }] = [cut(before), cut(after)];
  return [...pieces].reduce((sum, [hash, text]) => sum + (old.pieces.has(hash) ? 0 : text.length), top.length);
}

describe('pieces', () => {
  test('join to the text that was cut, also by way of UTF-8', () => {
    const unit = fc.constantFrom('a', '"', '\\', '\\"', ',', ']', '{', '\0', '😀', '\ud83d', 'ü');
    const long = fc
      .tuple(fc.string({ unit, minLength: 1, maxLength: 5 }), fc.constantFrom(1, 700, 3000, 140_000))
      .map(([text, times]) => text.repeat(times));
    const many = fc
      .tuple(fc.jsonValue({ maxDepth: 1 }), fc.nat(3000))
      .map(([value, times]) => Array(times).fill(value));
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        long,
        many,
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(fc.oneof(fc.string(), long), tie('value'), { maxKeys: 3 }),
      ),
    }));
    const stored = (text) => Buffer.from(text).toString();
    const property = fc.property(value, (each) => {
      const json = JSON.stringify(each);
      const { top, pieces } = cut(json);
      const read = new Map([...pieces.values()].map((text) => [hashOfPiece(stored(text)), stored(text)]));
      expect(joinPieces(stored(top), read) === json).toBe(true);
      expect(new Set([top, ...pieces.values()].flatMap(piecesIn))).toEqual(new Set(pieces.keys()));
    });
    fc.assert(property, { seed: 16, numRuns: 100 });
  });

  test.each([
    [20_000, 100],
    [1000, 5000],
    [10, 500_000],
  ])('of %i objects of %i bytes, only those around a change are new', (count, size) => {
    const objects = objectsOf(count, size);
    const json = (manifests) => JSON.stringify({ installation: { manifests } });
    const changed = objects.with(count / 2, objectOf('other', size));
    for (const after of [changed, objects.slice(1), [objectOf('first', size), ...objects]]) {
      expect(newIn(json(objects), json(after))).toBeLessThan(size + 60_000);
    }
  });

  test('a spec shares its large values with the input, whatever the order of its keys', () => {
    const object = objectOf('large', 100_000);
    expect(newIn(JSON.stringify({ manifests: [object] }), canonicalJson({ spec: { object } }))).toBeLessThan(200);
  });

  test('a small text stays whole', () => {
    const json = JSON.stringify(objectsOf(10, 200));
    expect(cut(json)).toEqual({ top: json, pieces: new Map() });
  });

  test('a missing piece is an error, and so are a few pieces that would join to gigabytes', () => {
    const { top } = cut(JSON.stringify(objectsOf(1, 5000)));
    expect(() => joinPieces(top, new Map())).toThrow('is missing');
    const pieces = new Map();
    let text = '1,';
    for (let level = 0; level < 40; level++) {
      pieces.set(hashOfPiece(text), text);
      text = `\0${hashOfPiece(text)}`.repeat(2);
    }
    expect(() => joinPieces(text, pieces)).toThrow('too large');
  });
});
