//! The tables of `information_schema`, which show only what their reader may read.

mod access;
mod live;
mod objects;

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, new_null_array};
use datafusion::datasource::MemTable;
use keyway_catalog::Level;
use keyway_catalog::manifest::Manifest;
use keyway_dialect::{Relation, error};
use keyway_protocol::Type::{BigInt, Boolean, Int, Text};
use keyway_protocol::{Column, Result, Type, Value};

use crate::listing::{Rows, Table, arrays};
use crate::procedures::SYSTEM_TABLES;
use crate::scope::Scope;

pub(crate) const NAME: &str = "information_schema";

const TABLES: &[Table] = &[
    Table {
        name: "schemata",
        catalog: "catalog_name",
        columns: &[("schema_name", Text), ("version", BigInt), ("is_public", Boolean)],
        rows: objects::schemata,
    },
    Table {
        name: "tables",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("table_type", Text),
            ("row_count", BigInt),
            ("partition_count", Int),
        ],
        rows: objects::tables,
    },
    Table {
        name: "partitions",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("partition_number", Int),
            ("row_count", BigInt),
            ("data_bytes", BigInt),
            ("holders", Text),
        ],
        rows: objects::partitions,
    },
    Table {
        name: "views",
        catalog: "table_catalog",
        columns: &[("table_schema", Text), ("table_name", Text), ("view_definition", Text)],
        rows: objects::views,
    },
    Table {
        name: "columns",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("column_name", Text),
            ("ordinal_position", Int),
            ("is_nullable", Text),
            ("data_type", Text),
            ("character_maximum_length", Int),
            ("numeric_precision", Int),
            ("numeric_scale", Int),
            ("datetime_precision", Int),
            ("column_default", Text),
            ("is_identity", Text),
        ],
        rows: objects::columns,
    },
    Table {
        name: "indexes",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("index_name", Text),
            ("is_key", Boolean),
            ("ordinal_position", Int),
            ("column_name", Text),
            ("is_unique", Boolean),
            ("is_primary", Boolean),
        ],
        rows: objects::indexes,
    },
    Table {
        name: "functions",
        catalog: "function_catalog",
        columns: &[("function_schema", Text), ("function_name", Text), ("function_definition", Text)],
        rows: objects::functions,
    },
    Table {
        name: "routines",
        catalog: "routine_catalog",
        columns: &[("routine_name", Text), ("routine_type", Text)],
        rows: objects::routines,
    },
    Table {
        name: "connectors",
        catalog: "connector_catalog",
        columns: &[
            ("connector_name", Text),
            ("kind", Text),
            ("name", Text),
            ("is_required", Boolean),
            ("is_secret", Boolean),
            ("meaning", Text),
        ],
        rows: live::connectors,
    },
    Table {
        name: "sources",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("ordinal_position", Int),
            ("source_name", Text),
            ("connection_name", Text),
            ("connector_name", Text),
            ("node", Text),
            ("in_memory", Boolean),
        ],
        rows: live::sources,
    },
    Table {
        name: "gaps",
        catalog: "gap_catalog",
        columns: &[
            ("happened", Type::TimestampTz),
            ("user_name", Text),
            ("missing", Text),
            ("sqlstate", Text),
            ("cause", Text),
        ],
        rows: live::gaps,
    },
    Table {
        name: "catalog_problems",
        catalog: "catalog_name",
        columns: &[("schema_name", Text), ("problem", Text)],
        rows: objects::problems,
    },
];

fn all() -> impl Iterator<Item = &'static Table> {
    TABLES.iter().chain(SYSTEM_TABLES).chain(access::TABLES)
}

pub(crate) fn names() -> Vec<String> {
    all().map(|table| table.name.into()).collect()
}

/// Without `filled` the table has no rows, which is enough to describe a statement.
pub(crate) fn relation(name: &str, scope: &Scope, filled: bool) -> Result<Option<Relation>> {
    let Some(table) = all().find(|table| table.name == name) else { return Ok(None) };
    let columns: Vec<_> =
        [(table.catalog, Text)].iter().chain(table.columns).map(|(name, ty)| Column::new(*name, *ty)).collect();
    let (schema, rows) = (keyway_dialect::schema(&columns), if filled { readable(table, scope) } else { Vec::new() });
    let arrays = [vec![new_null_array(&Text.to_arrow(), rows.len())], arrays(&columns[1..], &rows)?].concat();
    let batch = RecordBatch::try_new(schema.clone(), arrays).map_err(|cause| error(cause.into()))?;
    let provider = Arc::new(MemTable::try_new(schema, vec![vec![batch]]).map_err(error)?);
    Ok(Some(Relation::Table { tablespace: NAME.into(), name: name.into(), columns, provider }))
}

fn row<const N: usize>(manifest: &Manifest, table: &str, rest: [Value<'static>; N]) -> Vec<Value<'static>> {
    [manifest.tablespace.clone().into(), table.to_owned().into()].into_iter().chain(rest).collect()
}

/// Rows that begin with a tablespace and a table are shown only to that table's readers.
fn readable(table: &Table, scope: &Scope) -> Rows {
    let mut rows = (table.rows)(scope);
    if matches!(table.columns, [("table_schema" | "schema_name", _), ("table_name", _), ..]) {
        rows.retain(|row| {
            let found = scope.epoch.tablespace(&scope.user, &row[0].to_string());
            found.is_ok_and(|found| scope.user.may(Level::Read, found.manifest(), Some(&row[1].to_string())))
        });
    }
    rows
}
