/** The diff is given up beyond this many changed lines, because computing it would take too long. */
const MOST_EDITS = 5000;
const YAML_STYLE = { sortKeys: true, lineWidth: -1, noRefs: true, skipInvalid: true, quotingType: '"' } as const;

/** Compares two values as YAML. Returns undefined if they are equal. */
export async function unifiedDiff(name: string, before: unknown, after: unknown): Promise<string | undefined> {
  const [{ createTwoFilesPatch, FILE_HEADERS_ONLY }, { dump }] = await Promise.all([import('diff'), import('js-yaml')]);
  const [from = '', to = ''] = [before, after].map((value) => (value === undefined ? '' : dump(value, YAML_STYLE)));
  if (from === to) return undefined;
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: from && to ? MOST_EDITS : undefined };
  const patch = createTwoFilesPatch(name, name, from, to, undefined, undefined, options);
  return patch ?? `${name}: more than ${MOST_EDITS} lines change\n`;
}
