//! Gives types to SQLite's columns, which may hold anything, and says how far their comparisons can be trusted.

use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, MAX_PRECISION, Type};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, OptionalExtension, Result, Statement};

use super::exact;
use crate::database::Dialect;
use crate::{Comparing, Description, SourceColumn};

/// The rows from which a column without a known type gets one.
const SAMPLE: usize = 1000;

/// An ordinary table: one that converts what it stores by its columns' declared types.
struct Stored {
    strict: bool,
    has_rowid: bool,
    utf8: bool,
}

pub fn tables(connection: &Connection, schema: &str) -> Result<Vec<String>> {
    connection.execute_batch(&format!("SELECT 1 FROM {}.sqlite_schema LIMIT 0", Dialect::Sqlite.name(schema)))?;
    let sql = "SELECT name FROM pragma_table_list WHERE schema = ? COLLATE NOCASE AND type <> 'shadow' \
               AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name";
    connection.prepare(sql)?.query([schema])?.map(|row| row.get(0)).collect()
}

pub fn relation(connection: &Connection, relation: &Relation) -> Result<Description> {
    // Preparing alone would not notice that another program has changed a table.
    connection.execute_batch("SELECT 1 FROM sqlite_schema LIMIT 0")?;
    let from = Dialect::Sqlite.relation(relation);
    let (statement, stored) = match relation {
        Relation::Query(sql) => {
            let mut statements = Batch::new(connection, sql);
            // A script gives no rows.
            (statements.next()?.filter(|_| matches!(statements.next(), Ok(None))), None)
        }
        Relation::Table { schema, name } => {
            (Some(connection.prepare(&format!("SELECT * FROM {from}"))?), stored(connection, schema.as_deref(), name)?)
        }
    };
    let columns = statement.map(|mut statement| columns(&mut statement, stored.as_ref())).transpose()?;
    let rows = stored.filter(|table| table.has_rowid).and_then(|_| guess_rows(connection, &from));
    let columns = columns.unwrap_or_default();
    Ok(Description {
        is_untyped: !columns.iter().all(|column| column.native.ends_with(" strict")),
        columns,
        rows,
        dialect: Some(Dialect::Sqlite),
        ..Description::default()
    })
}

fn stored(connection: &Connection, schema: Option<&str>, name: &str) -> Result<Option<Stored>> {
    let sql = "SELECT strict, NOT wr, (SELECT encoding = 'UTF-8' FROM pragma_encoding) FROM pragma_table_list(?) \
               WHERE schema = ? COLLATE NOCASE AND type = 'table'";
    let table = |row: &rusqlite::Row| Ok(Stored { strict: row.get(0)?, has_rowid: row.get(1)?, utf8: row.get(2)? });
    connection.query_row(sql, [name, schema.unwrap_or("main")], table).optional()
}

/// The span of the row ids, which two seeks give. Sparse ids are capped by what the file has room for.
fn guess_rows(connection: &Connection, table: &str) -> Option<u64> {
    let sql = format!(
        "SELECT CAST(coalesce(min((SELECT max(_rowid_) FROM {table}) - (SELECT min(_rowid_) FROM {table}) + 1, \
         page_count * page_size / 8), 0) AS INTEGER) FROM pragma_page_count, pragma_page_size"
    );
    connection.query_row(&sql, [], |row| row.get::<_, i64>(0)).ok()?.try_into().ok()
}

fn columns(statement: &mut Statement, table: Option<&Stored>) -> Result<Vec<SourceColumn>> {
    let (mut columns, mut untyped) = (Vec::<SourceColumn>::new(), Vec::<(usize, Option<Type>)>::new());
    for (place, declared) in statement.columns().enumerate() {
        let native = declared.decl_type().unwrap_or_default().to_lowercase();
        let made = exact::parse(&native);
        let ty = made.map(|(ty, _)| ty).or_else(|| declared_type(&native));
        untyped.extend(ty.is_none().then_some((place, None)));
        let mut column =
            SourceColumn { native, ..SourceColumn::new(Column::new(declared.name(), ty.unwrap_or(Type::Text))) };
        if let Some(table) = table
            && let Some((_, _, _, _, collation, not_null, _, is_numbered)) = statement.column_metadata(place)?
        {
            let collation = collation.unwrap_or_default().to_string_lossy().to_lowercase();
            column.comparing = ty.map_or(Comparing::Unknown, |ty| comparing(ty, &collation, table));
            column.column.nullable = !not_null;
            if let Some((ty, width)) = made.filter(|_| table.utf8) {
                (column.comparing, column.column.width) = (exact::comparing(ty), width);
            }
            column.native += if table.strict || made.is_some() || is_numbered { " strict" } else { "" };
        }
        columns.push(column);
    }
    if !untyped.is_empty() && statement.readonly() {
        sample(statement, &mut untyped)?;
        untyped.into_iter().for_each(|(place, ty)| columns[place].column.ty = ty.unwrap_or(Type::Text));
    }
    Ok(columns)
}

fn declared_type(declared: &str) -> Option<Type> {
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    let (name, size) = declared.split_once('(').unwrap_or((declared, ""));
    Some(match name.trim() {
        // They hold "int" by chance.
        "interval" | "point" => return None,
        // SQLite's own rules of affinity, in its order, so that each of these types implies that affinity.
        _ if has(&["int"]) => Type::BigInt,
        _ if has(&["char", "clob", "text"]) => Type::Text,
        _ if has(&["blob"]) => Type::Binary,
        _ if has(&["real", "floa", "doub"]) => Type::Double,
        "decimal" | "numeric" => {
            let size = size.strip_suffix(')')?;
            let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
            let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse::<u8>().ok()?);
            (scale.max(1)..=MAX_PRECISION).contains(&precision).then_some(Type::Decimal { precision, scale })?
        }
        "bool" | "boolean" => Type::Boolean,
        "date" => Type::Date,
        "time" => Type::Time,
        "timestamp" | "timestamptz" | "timestamp with time zone" if has(&["tz", "with time"]) => Type::TimestampTz,
        "datetime" | "timestamp" | "timestamp without time zone" => Type::Timestamp,
        "uuid" => Type::Uuid,
        "json" => Type::Json,
        _ => return None,
    })
}

/// Affinity has converted every value that reads as an integer, a double or text, and the rest are errors when read.
/// The other types have several spellings for one value.
fn comparing(ty: Type, collation: &str, table: &Stored) -> Comparing {
    match (ty, collation) {
        // To compare with a collation that only the file's own application has is an error.
        (_, known) if !["binary", "nocase", "rtrim"].contains(&known) => Comparing::Unknown,
        (Type::BigInt | Type::Double, _) => Comparing::Alike,
        (Type::Binary, _) if table.strict => Comparing::Alike,
        // UTF-16 has another order, and SQLite changes some characters on the way to it.
        (Type::Text, "binary") if table.utf8 => Comparing::Alike,
        (Type::Text, _) if table.utf8 => Comparing::Loosely,
        _ => Comparing::Unknown,
    }
}

/// Widens the type of each of some columns until it holds their first values.
fn sample(statement: &mut Statement, columns: &mut [(usize, Option<Type>)]) -> Result<()> {
    let mut rows = statement.raw_query();
    for _ in 0..SAMPLE {
        let Some(row) = rows.next()? else { break };
        for (place, ty) in &mut *columns {
            *ty = Some(match (row.get_ref(*place)?, *ty) {
                (ValueRef::Null, _) => continue,
                (ValueRef::Blob(_), _) | (_, Some(Type::Binary)) => Type::Binary,
                (ValueRef::Text(_), _) | (_, Some(Type::Text)) => Type::Text,
                (ValueRef::Real(_), _) | (_, Some(Type::Double)) => Type::Double,
                (ValueRef::Integer(_), _) => Type::BigInt,
            });
        }
    }
    Ok(())
}
