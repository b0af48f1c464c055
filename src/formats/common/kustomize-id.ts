export const INVENTORY_ANNOTATION = 'kustomize.config.k8s.io/Inventory';

/** An object as kustomize's inventory names it. A part that is missing is empty. */
export type ItemId = { group: string; version: string; kind: string; namespace: string; name: string };

export const formatItemId = ({ group, version, kind, namespace, name }: ItemId): string =>
  `${group || '~G'}_${version || '~V'}_${kind || '~K'}|${namespace || '~X'}|${name || '~N'}`;

/** Undefined unless it has at least a kind and a name. */
export function parseItemId(text: string): ItemId | undefined {
  const parts = /^([^_|]*)_([^_|]*)_([^_|]*)\|([^|]*)\|(.*)$/.exec(text)?.slice(1) ?? [];
  const [group = '', version = '', kind, namespace = '', name] = parts.map((part) =>
    /^~[GVKXN]$/.test(part) ? '' : part,
  );
  return kind && name ? { group, version, kind, namespace, name } : undefined;
}
