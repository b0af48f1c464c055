import { stringify } from 'safe-stable-stringify';
import { isJsonObject, type Json, type JsonObject, LIMITS, TOO_MANY_ITEMS } from '../core/index.js';
import { Budget, BudgetError } from './budget.js';
import type { FlatInstallation, FlatItem } from './flat-item.js';
import { declareLevel, type ItemIndex, type Level, LimitError, parseLeniently } from './flatten-declare.js';
import { linkLevel } from './flatten-link.js';
import { installationSchema, SUB_INSTALLATION } from './installation.js';
import { overrideParameters } from './parameters.js';
import { schemaProblems } from './schema-problems.js';

export interface Given {
  /** Values for the top-level parameters. A string is converted to the type of the default. */
  parameters: Record<string, Json>;
  /** The kubeconfig context for items that do not set one. */
  context?: string;
}

/**
 * Validates an installation and flattens its sub-installations into one list of items, in linear time. `types` are the
 * providers' type keys. The providers validate the specs later, and the planner finds unknown dependencies and cycles.
 */
export function flatten(installation: unknown, given: Given, types: string[]): FlatInstallation {
  const { flat, top, known } = declareTop(installation, given, types);
  if (!top || !known) return flat;
  withinLimits(flat, () => {
    linkLevel(top, undefined, { known, context: given.context, items: flat.items, edges: 0, moves: new Map() });
    for (const [name, { source }] of top.exports) {
      if (typeof source !== 'object') continue;
      flat.exports ??= {};
      flat.exports[name] = source;
    }
  });
  return flat;
}

interface Top {
  flat: FlatInstallation;
  /** Undefined if there are no items to link. */
  top?: Level;
  known?: ItemIndex;
}

/** The first step of `flatten`, which validates all but the items' specs and what they refer to. */
export function declareTop(installation: unknown, given: Given, types: string[]): Top {
  const flat: FlatInstallation = { name: '', parameters: {}, items: [], problems: [] };
  const { problems } = flat;
  const refuse = (message: string, ...at: string[]): Top => {
    problems.push({ message, at: [at] });
    return { flat };
  };
  if (!isJsonObject(installation)) return refuse('the installation: expected a map with "name" and "items"');

  const { name, parameters, items, manifests, readWith } = parseLeniently(installationSchema, installation, (error) => {
    const place = { schema: installationSchema, value: installation, at: [], subject: 'the installation' };
    for (const problem of schemaProblems(error, place)) problems.push(problem);
  });
  flat.name = name ?? '';
  flat.parameters = overrideParameters((parameters ?? {}) as JsonObject, given.parameters, (fault) =>
    refuse(fault, 'parameters'),
  );
  if (readWith && stringify(readWith) !== stringify(flat.parameters)) {
    refuse(
      "parameters choose files, which were read with other values; give the run's to readInstallation",
      'parameters',
    );
  }

  if (installation.items === undefined && installation.manifests === undefined) {
    return refuse('the installation: "items" is missing; write "items: []" to ask for nothing');
  }
  if (items && manifests) refuse('the installation has both "items" and "manifests"; keep one', 'manifests');
  if (manifests?.length === 0) refuse('there are no manifests; "items: []" and destroy ask for nothing', 'manifests');
  if (((items ?? manifests)?.length ?? 0) > LIMITS.items) {
    return refuse(TOO_MANY_ITEMS);
  }
  if (manifests && !items) {
    if (!types.includes('kubernetes')) return refuse('this worker has no kubernetes provider', 'manifests');
    flat.items.push(manifestsItem(manifests as Json[], given.context));
    return { flat };
  }

  const known: ItemIndex = {
    types: [...new Set([...types, SUB_INSTALLATION])],
    problems,
    places: new Map(),
    off: new Set(),
    budget: new Budget(),
    innerParameters: [],
  };
  const position = { prefix: '', at: ['items'], depth: 0 };
  const top = withinLimits(flat, () => declareLevel(items ?? [], flat.parameters, position, known));
  if (top && known.innerParameters.length > 0) flat.innerParameters = known.innerParameters;
  return { flat, top, known };
}

function withinLimits<T>(flat: FlatInstallation, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof LimitError || error instanceof BudgetError)) throw error;
    const { message } = error;
    flat.items = [];
    if (!(error instanceof BudgetError && error.isReported)) flat.problems.push({ message, at: [[]] });
    return undefined;
  }
}

function manifestsItem(objects: Json[], context: string | undefined): FlatItem {
  const at = ['manifests'];
  return {
    path: '',
    type: 'kubernetes',
    spec: { objects },
    at,
    specAt: at,
    needs: [],
    imports: {},
    movedFrom: [],
    context,
  };
}
