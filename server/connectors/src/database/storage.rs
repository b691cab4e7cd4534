//! Asks a database's catalog what must be known of a table in order to change it.

use std::os::unix::fs::MetadataExt;

use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Result, SqlState, Type, Value, fold};

use super::network::texts;
use super::sql::relation;
use super::{Client, Dialect};
use crate::SourceColumn;
use crate::change::Storage;
use crate::select::Table;

// Each gives, for each column: its name, and whether it is in the primary key and is numbered by the database.
const POSTGRES: &str = "SELECT a.attname::text, (a.attnum = ANY(k.conkey))::int::text,
        (a.attidentity <> '' OR pg_get_expr(d.adbin, d.adrelid) LIKE 'nextval(%')::int::text, c.relkind::text
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
    LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
    LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
    WHERE c.oid = $1::text::regclass ORDER BY a.attnum";
const MYSQL: &str = "SELECT column_name, IF(column_key = 'PRI', '1', ''), IF(extra LIKE '%auto_increment%', '1', '')
    FROM information_schema.columns WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?";
const SQLITE: &str = "SELECT name, iif(pk > 0, '1', ''), iif(pk > 0 AND type LIKE 'integer', '1', ''), dflt_value
    FROM pragma_table_info(?2, coalesce(?1, 'main'))";

// Copies of a server share its identifiers, but not its start. A view, or a table with policies, may show each
// connection other rows.
const POSTGRES_PLACE: &str = "SELECT oid::text, CASE WHEN relkind IN ('r', 'p') AND NOT relrowsecurity
        THEN concat(current_database(), ' ', pg_postmaster_start_time()) END
    FROM pg_catalog.pg_class WHERE oid = $1::text::regclass";
const MYSQL_PLACE: &str = "SELECT table_schema, table_name, table_type FROM information_schema.tables
    WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?";
const MYSQL_SERVER: &str = "SELECT CONCAT_WS(' ', @@hostname, @@port, UUID_SHORT() >> 24)";
const SQLITE_FILE: &str = "SELECT file FROM pragma_database_list WHERE name = 'main'";

const MYSQL_LASTING: &str = "SELECT t.engine FROM information_schema.tables t
    JOIN information_schema.engines e ON e.engine = t.engine
    WHERE t.table_schema = COALESCE(?, DATABASE()) AND t.table_name = ? AND e.transactions = 'NO'";
const SQLITE_NUMBERED: &str = "SELECT name FROM pragma_table_list(?2)
    WHERE schema = coalesce(?1, 'main') COLLATE NOCASE AND type = 'table' AND NOT wr";

pub async fn storage(client: &mut dyn Client, table: &Table) -> Result<Storage> {
    let whole @ Relation::Table { schema, name } = relation(table)? else {
        return Err(SqlState::READ_ONLY.error("a source with a `query` is read-only"));
    };
    let names = [Value::from(schema.as_deref()), name.as_str().into()];
    let place = |name: &str| table.description.columns.iter().position(|own| own.column.name == name);
    let hidden = |name: &str, ty| SourceColumn::new(Column::new(name, ty));
    let mut storage = resolve(client, whole, schema.as_deref(), name).await?;
    let mut note = |name: &str, is_key: &str, is_numbered: &str| {
        storage.primary_key.extend(place(name).filter(|_| is_key == "1"));
        storage.generated = storage.generated.or(place(name).filter(|_| is_numbered == "1"));
    };
    match client.dialect() {
        Dialect::Postgres => {
            let columns = texts::<4>(client, POSTGRES, &[Dialect::Postgres.relation(whole).into()]).await?;
            columns.iter().for_each(|[name, is_key, is_numbered, _]| note(name, is_key, is_numbered));
            // A primary key does not hold across a table's children, and a row's place always does.
            if columns.first().is_some_and(|[.., kind]| kind == "r" || kind == "p") {
                storage.row_id = vec![hidden("tableoid", Type::BigInt), hidden("ctid", Type::Text)];
            }
        }
        Dialect::MySql => {
            if let Some([engine]) = texts(client, MYSQL_LASTING, &names).await?.pop() {
                let message =
                    format!("the table's engine {engine} cannot undo a change, so Keyway does not write to it");
                return Err(SqlState::NOT_SUPPORTED.error(message));
            }
            let columns = texts(client, MYSQL, &names).await?;
            columns.iter().for_each(|[name, is_key, is_numbered]| note(name, is_key, is_numbered));
        }
        Dialect::Sqlite => {
            let columns = texts::<4>(client, SQLITE, &names).await?;
            columns.iter().for_each(|[name, is_key, is_numbered, _]| note(name, is_key, is_numbered));
            let defaults = columns.into_iter().filter(|[.., default]| !default.is_empty());
            storage.defaults = defaults.filter_map(|[name, .., default]| Some((place(&name)?, default))).collect();
            let is_numbered = !texts::<1>(client, SQLITE_NUMBERED, &names).await?.is_empty();
            let is_free =
                |name: &&str| table.description.columns.iter().all(|own| !own.column.name.eq_ignore_ascii_case(name));
            let name = ["_rowid_", "rowid", "oid"].into_iter().find(is_free).filter(|_| is_numbered);
            storage.row_id.extend(name.map(|name| hidden(name, Type::BigInt)));
            storage.generated.take_if(|_| !is_numbered || storage.primary_key.len() > 1);
        }
        Dialect::Odbc { .. } => {
            // A key of which only a part is found would name too many rows.
            let key = client.primary_key(schema.as_deref(), name).await?;
            storage.primary_key = key.iter().map(|name| place(name)).collect::<Option<_>>().unwrap_or_default();
        }
    }
    Ok(storage)
}

/// Finds which table a name means, and of which database.
async fn resolve(client: &mut dyn Client, whole: &Relation, schema: Option<&str>, name: &str) -> Result<Storage> {
    let (name, database) = match client.dialect() {
        Dialect::Postgres => {
            let found = texts(client, POSTGRES_PLACE, &[Dialect::Postgres.relation(whole).into()]).await?.pop();
            let [oid, database] = found.unwrap_or_default();
            (oid, Some(database).filter(|database| !database.is_empty()))
        }
        Dialect::MySql => {
            // Not every server that speaks the protocol has these.
            let server = texts(client, MYSQL_SERVER, &[]).await.ok().and_then(|mut rows| rows.pop());
            let found = texts(client, MYSQL_PLACE, &[schema.into(), name.into()]).await?.pop();
            let [schema, name, kind] = found.unwrap_or([schema.unwrap_or_default(), name, "VIEW"].map(String::from));
            (format!("{schema:?}.{name:?}"), server.filter(|_| kind != "VIEW").map(|[server]| server))
        }
        Dialect::Sqlite => {
            let [path] = texts(client, SQLITE_FILE, &[]).await?.pop().unwrap_or_default();
            let file = std::fs::metadata(&path).ok().map(|file| format!("{} {}", file.dev(), file.ino()));
            (name.to_ascii_lowercase(), file)
        }
        Dialect::Odbc { .. } => {
            let schema = if schema.is_some() { schema.map(String::from) } else { client.own_schema().await? };
            (fold(&format!("{schema:?}.{name:?}")), None)
        }
    };
    Ok(Storage { name, database, ..Storage::default() })
}
