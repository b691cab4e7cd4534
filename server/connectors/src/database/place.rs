//! Finds whose rows a table's name stands for, so that two sources which share rows can be told.

use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;

use keyway_catalog::definition::Relation;
use keyway_protocol::{Result, SqlState, Value, fold};
use sqlparser::ast::{Statement, visit_relations};
use sqlparser::dialect::{MySqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;

use super::network::texts;
use super::{Client, Dialect};
use crate::change::Place;

// Copies of a server share its identifiers, but not its start. A view, or a table with policies, may show each
// connection other rows.
const POSTGRES_TABLE: &str = "SELECT oid::text, CASE WHEN relkind IN ('r', 'p') AND NOT relrowsecurity
        THEN concat(current_database(), ' ', extract(epoch FROM pg_postmaster_start_time())) END
    FROM pg_catalog.pg_class WHERE oid = $1::text::regclass";
const POSTGRES_SHOWN: &str = "WITH RECURSIVE shown(id) AS (SELECT $1::text::oid
        UNION SELECT below.id FROM shown, LATERAL (
            SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = shown.id
            UNION ALL SELECT d.refobjid FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d ON d.objid = r.oid
            WHERE r.ev_class = shown.id AND r.ev_type = '1'
                AND d.classid = 'pg_catalog.pg_rewrite'::regclass AND d.refclassid = 'pg_catalog.pg_class'::regclass
        ) below(id))
    SELECT id::text FROM shown";

const MYSQL_TABLE: &str = "SELECT t.table_schema, t.table_name, t.table_type, e.engine FROM information_schema.tables t
    LEFT JOIN information_schema.engines e ON e.engine = t.engine AND e.transactions = 'NO'
    WHERE t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ?";
const MYSQL_VIEW: &str =
    "SELECT view_definition FROM information_schema.views WHERE table_schema = ? AND table_name = ?";
const MYSQL_SERVER: &str = "SELECT CONCAT_WS(' ', @@hostname, @@port, UUID_SHORT() >> 24)";

const SQLITE_TABLE: &str = "SELECT name, type, sql FROM sqlite_schema
    WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE";
const SQLITE_FILE: &str = "SELECT file FROM pragma_database_list WHERE name = 'main'";

/// The tree of a longer one might be too deep for the stack.
const MAX_DEFINITION: usize = 64 << 10;

/// A table or a view, as its catalog names it.
struct Entry {
    name: String,
    /// A view's. It is empty if it is kept from the user.
    definition: Option<String>,
}

pub async fn place(client: &mut dyn Client, whole: &Relation, schema: Option<&str>, name: &str) -> Result<Place> {
    match client.product() {
        Dialect::Postgres => postgres(client, whole).await,
        Dialect::MySql => {
            // Not every server that speaks the protocol has these.
            let server = texts(client, MYSQL_SERVER, &[]).await.ok().and_then(|mut rows| rows.pop());
            let (place, is_table) = follow_views(client, schema, name).await?;
            Ok(Place { database: server.filter(|_| is_table).map(|[server]| server), ..place })
        }
        Dialect::Sqlite => {
            let [path] = texts(client, SQLITE_FILE, &[]).await?.pop().unwrap_or_default();
            let database = std::fs::metadata(&path).ok().map(|file| format!("{} {}", file.dev(), file.ino()));
            Ok(Place { database, ..follow_views(client, schema, name).await?.0 })
        }
        Dialect::Odbc { .. } => {
            let owners = client.table_schemas(schema, name).await?;
            let tables = Vec::from_iter(owners.iter().map(|owner| fold(&format!("{owner:?}.{name:?}"))));
            Ok(match &tables[..] {
                [table] => Place::table(table.clone()),
                _ => {
                    Place { name: format!("{schema:?}.{name:?}"), is_opaque: tables.is_empty(), tables, database: None }
                }
            })
        }
    }
}

async fn postgres(client: &mut dyn Client, whole: &Relation) -> Result<Place> {
    let mark = if client.dialect() == Dialect::Postgres { "$1" } else { "?" };
    let table = [Dialect::Postgres.relation(whole).into()];
    let [name, database] = texts(client, &POSTGRES_TABLE.replace("$1", mark), &table).await?.pop().unwrap_or_default();
    let shown = texts::<1>(client, &POSTGRES_SHOWN.replace("$1", mark), &[name.as_str().into()]).await?;
    let database = Some(database).filter(|database| !database.is_empty());
    Ok(Place { name, database, tables: shown.into_flattened(), is_opaque: false })
}

/// For a catalog that has only the text of a view. Also tells whether the name is a table's.
async fn follow_views(client: &mut dyn Client, schema: Option<&str>, name: &str) -> Result<(Place, bool)> {
    let Some(own) = look_up(client, schema, name).await? else {
        return Ok((Place { is_opaque: true, ..Place::table(format!("{schema:?}.{name:?}")) }, false));
    };
    let (mut place, is_table) = (Place::table(own.name), own.definition.is_none());
    let mut definitions = Vec::from_iter(own.definition);
    while let Some(definition) = definitions.pop() {
        let named = relations(client.product(), &definition);
        place.is_opaque |= named.is_none();
        for (schema, name) in named.unwrap_or_default() {
            match look_up(client, schema.as_deref(), &name).await? {
                Some(entry) if !place.tables.contains(&entry.name) => {
                    place.tables.push(entry.name);
                    definitions.extend(entry.definition);
                }
                Some(_) => {}
                // MySQL writes a table with its schema, so a bare name is a function's or of a `WITH`.
                None => place.is_opaque |= schema.is_some(),
            }
        }
    }
    Ok((place, is_table))
}

async fn look_up(client: &mut dyn Client, schema: Option<&str>, name: &str) -> Result<Option<Entry>> {
    if client.product() == Dialect::Sqlite {
        let found = texts(client, SQLITE_TABLE, &[name.into()]).await?.pop();
        return Ok(found.map(|[name, kind, sql]| Entry { name, definition: (kind == "view").then_some(sql) }));
    }
    let found = texts(client, MYSQL_TABLE, &[Value::from(schema), name.into()]).await?.pop();
    let Some([schema, name, kind, lasting]) = found else { return Ok(None) };
    if !lasting.is_empty() {
        let message = format!("the engine {lasting} of {name:?} cannot undo a change, so Keyway does not write to it");
        return Err(SqlState::NOT_SUPPORTED.error(message));
    }
    let mut definition = None;
    if kind == "VIEW" {
        let found = texts::<1>(client, MYSQL_VIEW, &[schema.as_str().into(), name.as_str().into()]).await?;
        definition = Some(found.into_flattened().concat());
    }
    Ok(Some(Entry { name: format!("{schema:?}.{name:?}"), definition }))
}

/// The schema and name of each table that a view's definition reads. `None` if it is not understood.
fn relations(product: Dialect, definition: &str) -> Option<Vec<(Option<String>, String)>> {
    let statements = match product {
        _ if definition.len() > MAX_DEFINITION => return None,
        Dialect::Sqlite => Parser::parse_sql(&SQLiteDialect {}, definition),
        _ => Parser::parse_sql(&MySqlDialect {}, definition),
    };
    let query = match statements.ok()?.pop()? {
        Statement::CreateView(view) => view.query,
        Statement::Query(query) => query,
        _ => return None,
    };
    let mut named = Vec::new();
    let _ = visit_relations(&query, |relation| {
        let mut parts = relation.0.iter().rev().filter_map(|part| Some(part.as_ident()?.value.clone()));
        named.extend(parts.next().map(|name| (parts.next(), name)));
        ControlFlow::<()>::Continue(())
    });
    Some(named)
}
