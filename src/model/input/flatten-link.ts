import { formatCount, isJsonObject, type Json, type JsonPath, LIMITS, valueAt } from '../core/index.js';
import type { Budget } from './budget.js';
import type { FlatItem, Need } from './flat-item.js';
import {
  below,
  complainer,
  type Export,
  type ItemIndex,
  type Level,
  LimitError,
  subjectOf,
  type WrittenItem,
} from './flatten-declare.js';
import { durationMs } from './options.js';
import { type Complain, substituteParameters } from './parameters.js';
import { didYouMean, quote } from './schema-problems.js';
import { leadsToSecret } from './secret-objects.js';
import { LATER } from './template.js';

/** A resolved import: the source of its value, or the default of an optional import that no item exports. */
type Imported = { source: Export['source'] } | { fallback: Json };

interface Parent {
  item: FlatItem;
  imports: Map<string, Imported>;
}

/** The state that `linkLevel` shares across levels. */
export interface LevelLinking {
  known: ItemIndex;
  context: string | undefined;
  items: FlatItem[];
  edges: number;
  /** For each former path, the item whose `movedFrom` names it. */
  moves: Map<string, WrittenItem>;
}

const TYPES_WITH_CONTEXT = ['kubernetes', 'helm'];

/**
 * The second step of `flatten`: resolves dependencies and imports, applies inherited settings and fills in parameters.
 */
export function linkLevel(level: Level, parent: Parent | undefined, linking: LevelLinking): void {
  const { known } = linking;
  const above = parent?.item;
  const prefix = above ? `${above.path}/` : '';
  for (const declared of level.items) {
    const { path, type, at, fields, children } = declared;
    const item: FlatItem = {
      path,
      type,
      spec: null,
      at,
      specAt: below(at, type),
      parent: above?.path,
      needs: dependenciesOf(declared, prefix, known),
      imports: {},
      // Children derive their id from the parent's, so installations that share a sub-installation share its children.
      id: fields.id ?? (above?.id && `${above.id}/${fields.name}`),
      movedFrom: formerPaths(declared, above, linking),
      deleteFirst: pathsDeletedFirst(declared, above, known),
      context: children?.context ?? above?.context ?? linking.context,
      onOrphan: fields.onOrphan ?? above?.onOrphan,
      attempts: fields.attempts ?? above?.attempts,
      timeoutMs: fields.timeout === undefined ? above?.timeoutMs : durationMs(fields.timeout),
      graceMs: fields.grace === undefined ? above?.graceMs : durationMs(String(fields.grace)),
    };
    const imports = resolveImports(declared, item, level, parent, known);
    linking.items.push(item);
    linking.edges += item.needs.length;
    if (linking.edges > LIMITS.edges) {
      throw new LimitError(`the installation has over ${formatCount(LIMITS.edges)} edges, the limit; split it`);
    }
    if (children) linkLevel(children, { item, imports }, linking);
    else fillSpec(item, declared.spec, level, imports, complainer(known.problems, path, item.specAt), known.budget);
  }
}

function isOff(path: string, { off }: ItemIndex): boolean {
  if (off.size === 0) return false;
  for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) {
    if (off.has(path.slice(0, end))) return true;
  }
  return false;
}

const isDeclared = (path: string, known: ItemIndex): boolean => known.places.has(path) && !known.off.has(path);

function dependenciesOf({ fields, at }: WrittenItem, prefix: string, known: ItemIndex): Need[] {
  const needs = (fields.dependsOn ?? []).map((entry, index): Need => {
    const place = below(at, 'dependsOn', index);
    if (typeof entry === 'string') return { path: prefix + entry, at: place };
    return { path: prefix + entry.name, ...(entry.optional && { optional: true }), at: place };
  });
  const isEdge = ({ path, optional }: Need): boolean => (optional ? isDeclared(path, known) : !isOff(path, known));
  return needs.every(isEdge) ? needs : needs.filter(isEdge);
}

const NO_IMPORTS = new Map<string, Imported>();

/** Fills in `item.imports` and adds a dependency on each exporter. A sibling's export wins over the parent's import. */
function resolveImports(
  { fields, at }: WrittenItem,
  item: FlatItem,
  level: Level,
  parent: Parent | undefined,
  { problems }: ItemIndex,
): Map<string, Imported> {
  if (!fields.imports) return NO_IMPORTS;
  const imports = new Map<string, Imported>();
  for (const [index, entry] of fields.imports.entries()) {
    const { name, optional, default: fallback } = typeof entry === 'string' ? { name: entry } : entry;
    const isOptional = optional ?? fallback !== undefined;
    const place = [...at, 'imports', index];
    const inherited = parent?.imports.get(name);
    const exported = level.exports.get(name);
    // An item may import a name from its parent and export its own value under it.
    const sibling = inherited && (exported?.by === item.path || exported?.source === 'off') ? undefined : exported;
    let found = sibling ?? inherited;
    if (!found && !isOptional) {
      const hint = didYouMean(name, level.exports.keys()) || didYouMean(name, parent?.imports.keys() ?? []);
      const fault = `imports ${quote(name)}, which no sibling exports${parent ? ' and its parent does not import' : ''}`;
      complainer(problems, item.path, place)(fault + hint, []);
      found = { source: 'faulty' };
    }
    if (!found || (isOptional && 'source' in found && found.source === 'off')) found = { fallback: '' };
    if ('fallback' in found && fallback !== undefined) found = { fallback: fallback as Json };
    imports.set(name, found);
    if (!('source' in found) || typeof found.source === 'string') continue;
    item.imports[name] = found.source;
    if (sibling)
      item.needs.push({ path: sibling.by, ...(isOptional && { optional: true }), why: `imports ${name}`, at: place });
  }
  return imports;
}

function fillSpec(
  item: FlatItem,
  spec: Json,
  level: Level,
  imports: Map<string, Imported>,
  report: Complain,
  budget: Budget,
): void {
  let isFaulty = false;
  const complain: Complain = (fault, at) => {
    isFaulty = true;
    report(fault, at);
  };
  let rest = spec;
  if (TYPES_WITH_CONTEXT.includes(item.type) && isJsonObject(spec) && spec.context !== undefined) {
    const { context: written, ...others } = spec;
    const context = valueAt(substituteParameters({ context: written }, level.parameters, complain, undefined, budget), [
      'context',
    ]);
    if (typeof context === 'string' && context !== '') item.context = context;
    else complain('context: expected the name of a kubeconfig context', ['context']);
    rest = others;
  }
  const refuseAsArgument = (secret: string, at: JsonPath): void => {
    if (item.type !== 'command' || (at[0] !== 'apply' && at[0] !== 'delete')) return;
    complain(`has ${secret} in an argument, which every user of the machine can read; put it under "env"`, at);
  };
  const resolve = ([first, ...part]: JsonPath, at: JsonPath): Json | typeof LATER => {
    const name = String(first);
    const found = imports.get(name);
    if (found && 'fallback' in found) return valueAt(found.fallback, part) ?? '';
    if (!found) {
      complain(`uses the import ${quote(name)}${didYouMean(name, imports.keys()) || '; list it under "imports"'}`, at);
    } else if (found.source === 'off') {
      const advice = 'switch this item off too, or make the import optional';
      complain(`uses the import ${quote(name)}, whose exporter is switched off; ${advice}`, at);
    } else if (found.source !== 'faulty' && leadsToSecret([...found.source.path, ...part])) {
      refuseAsArgument(`the import ${quote(name)}, a Secret's value,`, at);
    }
    return LATER;
  };
  const resolveSecret = (name: string, at: JsonPath): typeof LATER => {
    item.usesSecrets = true;
    refuseAsArgument(`the secret ${quote(name)}`, at);
    if (item.type === 'activity') {
      complain(`uses the secret ${quote(name)}, which Temporal's history would keep; let the service read it`, at);
    }
    return LATER;
  };
  const fill = (again: boolean): Json =>
    substituteParameters(rest, level.parameters, complain, { resolve, resolveSecret, again }, budget);
  const hasImports = imports.size > 0 && Object.keys(item.imports).length > 0;
  item.spec = fill(hasImports);
  // Secrets are filled in later too, so text that only looks like a placeholder has to be escaped after all.
  if (item.usesSecrets && !hasImports && !isFaulty) item.spec = fill(true);
}

/** Resolves `deleteFirst`. A name may be a sibling's, that of an object of the item itself, or a path from the top. */
function pathsDeletedFirst(
  { path, at, fields }: WrittenItem,
  parent: FlatItem | undefined,
  known: LevelLinking['known'],
): string[] | undefined {
  if (!fields.deleteFirst) return parent?.deleteFirst;
  const complain = complainer(known.problems, path, [...at, 'deleteFirst']);
  const own = fields.deleteFirst.flatMap((name, index) => {
    const nearest = name.startsWith('/') ? name.slice(1) : [parent?.path, name].filter(Boolean).join('/');
    if (isDeclared(nearest, known)) complain(`deleteFirst names ${quote(name)}, which is still declared`, [index]);
    if (name.startsWith('/')) return [nearest];
    return [nearest, `${path}/${name}`, name].filter((meant) => !isDeclared(meant, known));
  });
  return [...new Set([...own, ...(parent?.deleteFirst ?? [])])];
}

/**
 * Resolves `movedFrom`. A path is tried relative to the item's parent, then to the top level. `/path` means the top
 * level only.
 */
function formerPaths(declared: WrittenItem, parent: FlatItem | undefined, { known, moves }: LevelLinking): string[] {
  const { path, at, fields } = declared;
  if (fields.movedFrom === undefined && !parent?.movedFrom.length) return [];
  const complain = complainer(known.problems, path, [...at, 'movedFrom']);
  const inherited = parent?.movedFrom.map((former) => `${former}/${fields.name}`) ?? [];
  const parents = parent ? [parent.path, ...parent.movedFrom] : [];
  const own = [fields.movedFrom ?? []].flat().flatMap((former) => {
    const meant = former.startsWith('/')
      ? [former.slice(1)]
      : [...parents.map((above) => `${above}/${former}`), former];
    const free = meant.filter((candidate) => !isDeclared(candidate, known));
    const [nearest] = free;
    const other = nearest === undefined ? undefined : moves.get(nearest);
    if (nearest === undefined) complain(`movedFrom names ${quote(former)}, which is still declared`, []);
    else if (other && other !== declared) {
      const message = `${subjectOf(path)}: ${quote(other.path)} has moved from ${quote(former)} too; only one item can`;
      known.problems.push({ message, at: [other.at, at].map((place) => [...place, 'movedFrom']) });
    } else moves.set(nearest, declared);
    return free;
  });
  const all = [...new Set([...own, ...inherited])];
  if (all.length <= LIMITS.formerPaths) return all;
  complain(`has over ${formatCount(LIMITS.formerPaths)} former paths, the limit; remove the old movedFrom entries`, []);
  return [];
}
