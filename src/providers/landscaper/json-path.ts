import { query } from 'jsonpath-rfc9535';
import parse from 'jsonpath-rfc9535/parser';
import type { Json } from '../../model/core/index.js';

const QUOTED_OR_FIELD = /'[^']*'|"[^"]*"|[=<>]\s*-?[\d.]+|(\.\.?)((?:\\.|[^.[\]()\\\s=!<>*&|])+)/g;

/** Kubernetes' JSONPath may have braces, lack the root, and have any character in a field's name, as in `{.data.tls\.crt}`. */
function asStandard(text: string): string {
  const rooted = text
    .replace(/^\{(.*)\}$/s, '$1')
    .replace(/^\$?(?![.[$]|$)/, '.')
    .replace(/^\$?/, '$');
  return rooted.replace(QUOTED_OR_FIELD, (whole, dots?: string, name = '') =>
    dots ? `${dots === '..' ? dots : ''}[${JSON.stringify(name.replace(/\\(.)/g, '$1'))}]` : whole,
  );
}

export function isJsonPath(text: string): boolean {
  // kubectl's `range` would be read as a field of that name.
  if (/^\{?range\s/.test(text)) return false;
  try {
    return Boolean(parse(asStandard(text)));
  } catch {
    return false;
  }
}

export const select = (jsonPath: string, root: Json): Json[] => query(root, asStandard(jsonPath)) as Json[];
