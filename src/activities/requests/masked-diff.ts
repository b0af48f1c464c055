import { isJsonObject, isPointerName, isSecretName, type Json, valueAt } from '../../model/core/index.js';
import { canonicalJson, maskerOf, unifiedDiff } from '../../support/index.js';

const PASSWORD_IN_ADDRESS = /(:\/\/[^/:@\s]*:)[^/@\s]+@/g;
/** kubectl and kapp keep a copy of the whole object there, with a Secret's values. */
const COPIES = /^(kubectl\.kubernetes\.io\/last-applied-configuration|kapp\.k14s\.io\/original.*)$/;
/** A chart may put any other text of its values into a Secret, and only its rendering would tell. */
const HARMLESS_VALUES = /^(image|registry|repository|tag|digest|version)$/;

/** `texts`: all text is hidden but that of `HARMLESS_VALUES`. */
type Hiding = 'nothing' | 'texts' | 'all';

type Differ = (name: string, before: Json | undefined, after: Json | undefined) => Promise<string | undefined>;

/**
 * Returns what compares two values, and gives undefined if they are equal. It masks `secrets`, the data of Secrets, and what
 * stands under a name such as `password`. A masked value that changes still shows as changed.
 */
export function maskingDiffer(secrets: string[]): Differ {
  const [whole, maskSecrets] = [new Set(secrets), maskerOf(secrets)];
  const maskText = (text: string): string => maskSecrets(text).replace(PASSWORD_IN_ADDRESS, '$1***@');
  const hasSecret = (value: Json | undefined): boolean =>
    (typeof value === 'string' || typeof value === 'number') &&
    (whole.has(String(value)) || maskText(String(value)) !== String(value));

  function masked(value: Json, other: Json | undefined, side: string, hiding: Hiding): Json {
    if (Array.isArray(value)) return value.map((each, index) => masked(each, valueAt(other, [index]), side, hiding));
    if (isJsonObject(value)) {
      const entries = Object.entries(value).map(([key, each]) => {
        // In a list of environment variables, the name stands beside the value.
        const label = key === 'value' && typeof value.name === 'string' ? value.name : key;
        const isData = value.kind === 'Secret' && (key === 'data' || key === 'stringData');
        const isHidden =
          isData || COPIES.test(key) || (!isPointerName(label) && (hiding === 'all' || isSecretName(label)));
        const isHarmless = typeof each === 'string' && HARMLESS_VALUES.test(key);
        const isValues =
          (key === 'values' && 'chart' in value) ||
          (hiding !== 'nothing' && !isHarmless && !(typeof each === 'string' && isPointerName(label)));
        return [
          maskText(key),
          masked(each, valueAt(other, [key]), side, isHidden ? 'all' : isValues ? 'texts' : 'nothing'),
        ];
      });
      return Object.fromEntries(entries);
    }
    if (value === null || typeof value === 'boolean') return value;
    const isSecret = hiding === 'all' || (hiding === 'texts' && typeof value === 'string');
    // What stood in the place of a secret is one too, even if nothing else says so.
    if (!isSecret && !hasSecret(value) && !hasSecret(other)) return value;
    const inText = maskText(String(value));
    const shown = isSecret || inText === String(value) ? '***' : inText;
    return other === undefined || other === value ? shown : `${shown} (${side})`;
  }
  const side = (value: Json | undefined, other: Json | undefined, label: string): Json | undefined =>
    value === undefined ? undefined : masked(value, other, label, 'nothing');
  return async (name, before, after) =>
    canonicalJson(before ?? null) === canonicalJson(after ?? null)
      ? undefined
      : unifiedDiff(name, side(before, after, 'before'), side(after, before, 'after'));
}
