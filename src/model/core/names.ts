/** The names that select a thing on the command line: for `a/b/c`, these are `a/b/c`, `a` and `a/b`. */
function namesFor(name: string): string[] {
  const names = [name];
  for (let end = name.indexOf('/'); end !== -1; end = name.indexOf('/', end + 1)) names.push(name.slice(0, end));
  return names;
}

/** Returns the candidates that the wanted names select, and the names that select none. */
export function pickByName<T>(
  candidates: T[],
  nameOf: (candidate: T) => string,
  wanted: string[],
): { picked: T[]; unknown: string[] } {
  const asked = new Set(wanted);
  const unknown = new Set(wanted);
  const picked = candidates.filter((candidate) => {
    const matches = namesFor(nameOf(candidate)).filter((name) => asked.has(name));
    for (const name of matches) unknown.delete(name);
    return matches.length > 0;
  });
  return { picked, unknown: [...unknown] };
}

const NAMES_LISTED = 5;

/** "a, b, c, d, e and 7 more". */
export function listNames(names: string[], most = NAMES_LISTED): string {
  const more = names.length - most;
  return names.slice(0, most).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
