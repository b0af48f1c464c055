// A deploy item can export a field of a live object, which has no value while the input is read. Templates get a token
// in its place. At the end each token becomes `${{ imports.NAME }}`, and a "checks" item exports the field under that name.
import { isJsonObject, type Json, type JsonObject } from '../../model/core/index.js';
import type { Rendered } from '../go-template/index.js';

/** The number of the value, then what templates did to it: `d` for b64dec, `e` for b64enc and `s` for quoting. */
const TOKEN = /coppicelive(\d+)x([des]*)z/g;
const STEPS: Record<string, string> = { d: 'b64dec', e: 'b64enc', s: 'string' };

export const hasLiveValue = (value: Json): boolean => JSON.stringify(value).search(TOKEN) >= 0;

const encode = (text: string): string => Buffer.from(text).toString('base64');
const withStep = (token: string, step: string): string => token.replace(/z$/, `${step}z`);

/** Texts that a template is tried with, to see whether it computes with a value: a number, and one with punctuation. */
const PROBES = ['7391', 'https://A1.b-c_d:8/e,f@g=h'];

/** `tested`: the tokens with whose value empty the output would differ, as it does with `if` and `default`. */
type WithTokens = Rendered & { tested?: string[] };

/**
 * Renders a template whose input may have tokens. Returns undefined if the template does anything with a live value but
 * print it, quote it, or apply b64dec or b64enc. `words` are the texts that the template may compare a value with.
 */
export async function renderWithTokens(
  render: (input: Json) => Promise<Rendered>,
  input: Json,
  words: string[],
): Promise<WithTokens | undefined> {
  const json = JSON.stringify(input);
  const tokens = [...new Set(json.match(TOKEN))];
  if (tokens.length === 0) return render(input);
  const renderWith = (textOf: (token: string) => string): Promise<Rendered> =>
    render(JSON.parse(json.replace(TOKEN, textOf)));

  // The template gets the base64 of a token that says "decoded", so all three forms can be recognised in its output.
  const decoded = (token: string): string => withStep(token, 'd');
  const { text: output, lines } = await renderWith((token) => encode(decoded(token)));
  const withTexts = (textsOf: (token: string) => [plain: string, given: string, encoded: string]): string => {
    const texts = new Map<string, string>();
    for (const token of tokens) {
      const [plain, given, encoded] = textsOf(token);
      texts
        .set(encode(encode(decoded(token))), encoded)
        .set(encode(decoded(token)), given)
        .set(decoded(token), plain);
    }
    const anyForm = new RegExp([...texts.keys()].join('|').replaceAll('+', '\\+'), 'g');
    return output.replace(anyForm, (form) => texts.get(form) ?? form);
  };

  const unquoted = (text: string): string => text.replace(/["']/g, '');
  const passesThrough = async (probeOf: (token: string) => string): Promise<boolean> => {
    const given = (token: string): string =>
      output.includes(decoded(token)) ? encode(probeOf(token)) : probeOf(token);
    const expected = withTexts((token) => [probeOf(token), given(token), encode(given(token))]);
    return unquoted((await renderWith(given)).text) === unquoted(expected);
  };
  for (const probe of [...PROBES, ...words]) if (!(await passesThrough(() => probe))) return undefined;
  // A template that fails on an empty value, as `required` does, tests it too.
  const takesEmpty = (empty: string[]): Promise<boolean> =>
    passesThrough((token) => (empty.includes(token) ? '' : (PROBES[0] as string))).catch(() => false);
  const tested: string[] = [];
  if (!(await takesEmpty(tokens))) {
    for (const token of tokens) if (!(await takesEmpty([token]))) tested.push(token);
    // With `or`, no single value decides.
    if (tested.length === 0) tested.push(...tokens);
  }
  const text = withTexts((token) => [decoded(token), token, withStep(token, 'e')]);
  return {
    text: text.replace(/(?<=["'])coppicelive\d+x[des]*z(?=["'])/g, (token) => withStep(token, 's')),
    lines,
    tested,
  };
}

interface Source {
  /** The "checks" item that reads the value. */
  item: JsonObject;
  key: string;
  /** Which field of which object to read. */
  field: JsonObject;
}

/** The live values of one conversion. */
export class LiveValues {
  readonly #sources: Source[] = [];
  /** For each token in use, the name of its Coppice export. */
  readonly #names = new Map<string, string>();
  readonly #tested = new Set<string>();
  readonly #published = new Map<JsonObject, Map<string, string>>();

  /** Returns the token for a field that `item` can read. */
  add(source: Source): string {
    return `coppicelive${this.#sources.push(source) - 1}xz`;
  }

  /** Has the run check that these values are not empty, false or 0, since a template was rendered as if they were not. */
  requireNonEmpty(tokens: string[]): void {
    for (const token of tokens) this.#tested.add(token);
  }

  /** Makes a root Installation's export one of the Coppice installation too, if it is a live value. */
  publish(item: JsonObject, name: string, value: Json): void {
    if (typeof value !== 'string' || value.replace(TOKEN, '') !== '' || value.match(TOKEN)?.length !== 1) return;
    this.#published.set(item, (this.#published.get(item) ?? new Map()).set(name.replace(/[^\w-]/g, '-'), value));
  }

  /** Replaces the tokens in these items, and adds the imports and exports that carry each value to its users. */
  connect(items: JsonObject[]): void {
    if (this.#sources.length === 0) return;
    const used = new Map<JsonObject, Set<string>>();
    const replaceIn = (item: JsonObject): Set<string> => {
      const names = new Set(childrenOf(item).flatMap((child) => [...replaceIn(child)]));
      const fill = (text: string): string =>
        // A dollar sign before a placeholder has to be doubled.
        text.replace(new RegExp(`(\\$*)(${TOKEN.source})`, 'g'), (_, dollars, token) => {
          names.add(this.#nameOf(token));
          return `${dollars}${dollars}\${{ imports.${this.#nameOf(token)} }}`;
        });
      if (item.installation) item.name = replaceStrings(item.name ?? null, fill);
      else replaceStrings(item, fill);
      used.set(item, names);
      return names;
    };
    const published = [...this.#published].map(([item, exports]) => {
      return [item, [...exports].map(([name, token]) => [name, this.#nameOf(token, name)])] as const;
    });
    for (const item of items) replaceIn(item);
    for (const token of this.#tested) this.#nameOf(token);

    /** Returns the names that are produced in the item. It exports all of them, and imports the others that it uses. */
    const link = (item: JsonObject): string[] => {
      const own = (item.landscaper as { read?: { name: string }[] } | undefined)?.read?.map(({ name }) => name) ?? [];
      const produced = [...own, ...childrenOf(item).flatMap(link)];
      const imports = [...(used.get(item) ?? [])].filter((name) => !produced.includes(name));
      if (produced.length > 0) item.exports = Object.fromEntries(produced.map((name) => [name, name]));
      if (imports.length > 0) item.imports = imports;
      return produced;
    };
    for (const item of items) link(item);
    for (const [item, exports] of published) {
      const own = exports.filter(([, source = '']) => Object.hasOwn((item.exports ?? {}) as JsonObject, source));
      if (own.length > 0) item.exports = { ...(item.exports as JsonObject), ...Object.fromEntries(own) };
    }
  }

  /** Returns the name that a token is exported under. The first call adds the field to the item that reads it. */
  #nameOf(token: string, preferred?: string): string {
    const known = this.#names.get(token);
    if (known) return known;
    const [, number, steps = ''] = new RegExp(TOKEN.source).exec(token) ?? [];
    const source = this.#sources[Number(number)];
    if (!source) throw new Error(`the text ${token} is reserved; change it`);
    const base = (preferred ?? source.key).replace(/[^\w-]/g, '-').replace(/^(?![a-z0-9])/i, 'x');
    const taken = new Set(this.#names.values());
    let name = base;
    for (let count = 2; taken.has(name); count++) name = `${base}-${count}`;
    this.#names.set(token, name);
    const spec = source.item.landscaper as { read?: Json[] };
    spec.read = [
      ...(spec.read ?? []),
      {
        name,
        field: source.field,
        steps: [...steps].map((step) => STEPS[step] as string),
        ...(this.#tested.has(token) && { nonEmpty: true }),
      },
    ];
    return name;
  }
}

const childrenOf = (item: JsonObject): JsonObject[] =>
  (item.installation as { items?: JsonObject[] } | undefined)?.items ?? [];

/** Changes lists and maps in place, since `Reading` knows their origins by identity. */
function replaceStrings(value: Json, change: (text: string) => string): Json {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) for (const [index, entry] of value.entries()) value[index] = replaceStrings(entry, change);
  if (!isJsonObject(value)) return value;
  for (const [key, entry] of Object.entries(value)) {
    const newKey = change(key);
    if (newKey !== key) delete value[key];
    value[newKey] = replaceStrings(entry, change);
  }
  return value;
}
