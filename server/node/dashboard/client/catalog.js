// The tablespaces and tables that the user may read.

/** @import { Client } from "./client.js" */

/** @typedef {{ name: string, version: number, is_public: boolean, tables: Table[] }} Tablespace Version 0 is none. */

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {"deployed" | "live" | "view" | "restricted"} kind A policy hides whether a table is deployed or live.
 * @property {number | null} rows
 * @property {number | null} parts Its partitions, or its sources.
 * @property {string[]} key
 */

const TABLESPACES = "SELECT schema_name AS name, version, is_public FROM information_schema.schemata ORDER BY 1";
const TABLES = `SELECT table_schema, table_name, table_type, row_count, partition_count
  FROM information_schema.tables ORDER BY 2`;
const KEYS = `SELECT table_schema, table_name, column_name FROM information_schema.indexes
  WHERE is_key ORDER BY ordinal_position`;
const SOURCES = "SELECT DISTINCT table_schema, table_name FROM information_schema.sources";
const COLUMNS = `SELECT table_schema, table_name, column_name AS name, data_type AS type
  FROM information_schema.columns ORDER BY ordinal_position`;

/**
 * @param {Client} client
 * @param {AbortSignal} signal
 * @returns {Promise<Tablespace[]>}
 */
export async function catalog(client, signal) {
  const [tablespaces, tables, keys, sources] = await Promise.all(
    [TABLESPACES, TABLES, KEYS, SOURCES].map((sql) => client.records(sql, { signal })),
  );
  const [tablesOf, keyOf] = [Map.groupBy(tables, (table) => table.table_schema), byTable(keys)];
  const sourcesOf = byTable(sources);
  /** @type {(row: any) => Table["kind"]} */
  const kind = ({ table_schema, table_name, table_type, row_count, partition_count }) => {
    if (table_type === "VIEW") return "view";
    if (row_count !== null) return "deployed";
    return partition_count === 0 || sourcesOf(table_schema, table_name).length > 0 ? "live" : "restricted";
  };
  /** @type {(row: any) => Table} */
  const table = (row) => ({
    name: row.table_name,
    kind: kind(row),
    rows: row.row_count,
    parts: kind(row) === "restricted" ? null : row.partition_count,
    key: keyOf(row.table_schema, row.table_name).map(({ column_name }) => column_name),
  });
  return tablespaces.map((tablespace) => ({ ...tablespace, tables: (tablesOf.get(tablespace.name) ?? []).map(table) }));
}

/**
 * @param {Client} client
 * @param {AbortSignal} signal
 * @returns {Promise<(tablespace: string, table: string) => { name: string, type: string }[]>}
 */
export async function columns(client, signal) {
  return byTable(await client.records(COLUMNS, { signal }));
}

/**
 * @param {any[]} rows
 * @returns {(tablespace: string, table: string) => any[]}
 */
function byTable(rows) {
  const groups = Map.groupBy(rows, (row) => `${row.table_schema}.${row.table_name}`);
  return (tablespace, table) => groups.get(`${tablespace}.${table}`) ?? [];
}
