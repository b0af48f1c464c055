// Changes to a SQLite database as text: one line of JSON for each table. They hold rows and never SQL, so reading a store
// from a cluster runs nothing that the cluster supplies. SQLite itself writes and reads the JSON, which is much faster
// than passing each row through JavaScript.
import type Sqlite from 'libsql';

interface Table {
  name: string;
  columns: string[];
  /** The primary key, or `rowid` for a table that has none. */
  key: string[];
  /** The columns that hold bytes. They are written in hex. */
  binary: Set<string>;
}

/** These are not recorded: locks have expired by the time that another job can take the turn, and the rest concern one job. */
const LOCAL_TABLES = ['attempts', 'starts', 'workers'];

const id = (name: string): string => `"${name}"`;
const keyOf = ({ key }: Table, row: string): string => `json_array(${key.map((name) => `${row}.${id(name)}`).join()})`;

/** The query for the ids of a table's rows that have been written since the last `take`. */
export const writtenRows = (table: string): string => `select written from changed where name = '${table}'`;

/** Records, writes out and applies the changes to the tables that the database has when this is constructed. */
export class Changes {
  readonly #tables: Map<string, Table>;

  constructor(private readonly sqlite: Sqlite.Database) {
    const names = tableNames(sqlite).filter((name) => !LOCAL_TABLES.includes(name));
    this.#tables = new Map(names.map((name) => [name, describe(sqlite, name)]));
  }

  /** From now on, triggers note each row that is written or deleted. A rollback takes their notes back too. */
  track(): void {
    this.sqlite.exec('create temp table if not exists changed (name text not null, written integer, dropped text)');
    for (const table of this.#tables.values()) {
      const [before, after] = [keyOf(table, 'old'), keyOf(table, 'new')];
      const notes = {
        insert: 'new.rowid, null',
        update: `new.rowid, nullif(${before}, ${after})`,
        delete: `null, ${before}`,
      };
      for (const [event, note] of Object.entries(notes)) {
        this.sqlite.exec(`create temp trigger ${id(`${table.name}_${event}`)} after ${event} on main.${id(table.name)}
          begin insert into changed values ('${table.name}', ${note}); end`);
      }
    }
  }

  /** Returns the changes since the last call, which are empty if there were none. */
  take(): string {
    const lines = (this.sqlite.prepare('select distinct name from changed').all() as { name: string }[]).map(
      ({ name }) => {
        const notes = `from changed where name = '${name}' and dropped is not null`;
        const dropped = this.#text(`select json_group_array(json(dropped)) as text ${notes}`);
        return this.#line(this.#table(name), `where rowid in (${writtenRows(name)})`, dropped);
      },
    );
    this.forget();
    return lines.join('');
  }

  forget(): void {
    this.sqlite.exec('delete from changed');
  }

  /** Returns the changes that fill an empty database with all rows of this one. */
  all(): string {
    return [...this.#tables.values()].map((table) => this.#line(table, '', '[]')).join('');
  }

  /** `existing` says what becomes of a change whose row is there already. */
  apply(changes: string, existing: 'replace' | 'ignore' = 'replace'): void {
    for (const line of changes.split('\n').filter(Boolean)) {
      const { name, columns, key, binary } = this.#table(JSON.parse(line).table);
      const values = columns.map((column, at) => (binary.has(column) ? `unhex(value ->> ${at})` : `value ->> ${at}`));
      const keys = `select ${key.map((_, at) => `value ->> ${at}`).join()} from json_each(?, '$.drop')`;
      this.sqlite.prepare(`delete from ${id(name)} where (${key.map(id).join()}) in (${keys})`).run(line);
      const rows = `select ${values.join()} from json_each(?, '$.put')`;
      this.sqlite.prepare(`insert or ${existing} into ${id(name)} (${columns.map(id).join()}) ${rows}`).run(line);
    }
  }

  #line({ name, columns, binary }: Table, where: string, dropped: string): string {
    const row = columns.map((column) => (binary.has(column) ? `hex(${id(column)})` : id(column))).join();
    const put = this.#text(`select json_group_array(json_array(${row})) as text from ${id(name)} ${where}`);
    return `{"table":"${name}","drop":${dropped},"put":${put}}\n`;
  }

  #table(name: string): Table {
    const table = this.#tables.get(name);
    if (!table) throw new Error(`the store has no table ${name}`);
    return table;
  }

  #text(query: string): string {
    return (this.sqlite.prepare(query).get() as { text: string }).text;
  }
}

export function dropTables(sqlite: Sqlite.Database): void {
  for (const name of tableNames(sqlite)) sqlite.exec(`drop table ${id(name)}`);
}

function tableNames(sqlite: Sqlite.Database): string[] {
  const rows = sqlite.prepare("select name from main.sqlite_master where type = 'table'").all();
  return (rows as { name: string }[]).map(({ name }) => name);
}

function describe(sqlite: Sqlite.Database, name: string): Table {
  const found = sqlite.prepare(`pragma table_info(${id(name)})`).all() as { name: string; type: string; pk: number }[];
  const columns = found.map((column) => column.name);
  const key = found.filter(({ pk }) => pk > 0).map((column) => column.name);
  const binary = new Set(found.filter(({ type }) => type === 'bytea').map((column) => column.name));
  return key.length > 0
    ? { name, columns, key, binary }
    : { name, columns: ['rowid', ...columns], key: ['rowid'], binary };
}
