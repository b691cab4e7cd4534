//! Asks a database's catalog what must be known of a table in order to change it.

use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Result, SqlState, Type, Value};

use super::network::texts;
use super::place::place;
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

const SQLITE_KIND: &str = "SELECT type, iif(wr, '1', '') FROM pragma_table_list(?2)
    WHERE schema = coalesce(?1, 'main') COLLATE NOCASE";

pub async fn storage(client: &mut dyn Client, table: &Table) -> Result<Storage> {
    let whole @ Relation::Table { schema, name } = relation(table)? else {
        return Err(SqlState::READ_ONLY.error("a source with a `query` is read-only"));
    };
    let names = [Value::from(schema.as_deref()), name.as_str().into()];
    let mut storage = Storage { place: place(client, whole, schema.as_deref(), name).await?, ..Storage::default() };
    let place = |name: &str| table.description.columns.iter().position(|own| own.column.name == name);
    let hidden = |name: &str, ty| SourceColumn::new(Column::new(name, ty));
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
            let columns = texts(client, MYSQL, &names).await?;
            columns.iter().for_each(|[name, is_key, is_numbered]| note(name, is_key, is_numbered));
        }
        Dialect::Sqlite => {
            let columns = texts::<4>(client, SQLITE, &names).await?;
            columns.iter().for_each(|[name, is_key, is_numbered, _]| note(name, is_key, is_numbered));
            let defaults = columns.into_iter().filter(|[.., default]| !default.is_empty());
            storage.defaults = defaults.filter_map(|[name, .., default]| Some((place(&name)?, default))).collect();
            let [kind, lacks_row_id] = texts(client, SQLITE_KIND, &names).await?.pop().unwrap_or_default();
            let is_numbered = kind == "table" && lacks_row_id.is_empty();
            storage.is_uncounted = kind == "view";
            let is_free =
                |name: &&str| table.description.columns.iter().all(|own| !own.column.name.eq_ignore_ascii_case(name));
            let name = ["_rowid_", "rowid", "oid"].into_iter().find(is_free).filter(|_| is_numbered);
            storage.row_id.extend(name.map(|name| hidden(name, Type::BigInt)));
            storage.generated.take_if(|_| !is_numbered || storage.primary_key.len() > 1);
        }
        Dialect::Odbc { .. } if table.description.is_untyped && storage.place.is_opaque => {
            let message = "SQLite's ODBC driver does not count the changed rows of a view; use a `sqlite:` connection";
            return Err(SqlState::NOT_SUPPORTED.error(message));
        }
        Dialect::Odbc { .. } => {
            // A key of which only a part is found would name too many rows.
            let key = client.primary_key(schema.as_deref(), name).await?;
            storage.primary_key = key.iter().map(|name| place(name)).collect::<Option<_>>().unwrap_or_default();
        }
    }
    Ok(storage)
}
