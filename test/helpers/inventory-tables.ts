/** The tables that are a projection of the log, for comparing them before and after a rebuild. */
export async function inventoryTables(db) {
  return {
    items: await db.selectFrom('items').selectAll().orderBy('installation').orderBy('key').execute(),
    installations: await db.selectFrom('installations').selectAll().orderBy('name').execute(),
  };
}
