//! What PostgreSQL's catalog says of tables, columns and types.

use futures::future::BoxFuture;
use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Result, Value};
use postgres_protocol::Oid;

use super::types::Field;
use super::types::Form;
use super::{Session, parsed};
use crate::database::Dialect;
use crate::database::network::{garbled, suggest_table, texts};
use crate::{Comparing, Converted, Description, SourceColumn};

const UNPADDED: Converted = Converted { column: ("", "::text"), value: Some(("", "::bpchar")) };
const UNDEFINED_TABLE: &str = "42P01";

/// A partition's rows are in its parent, and so it is left out.
pub const TABLES: &str = "SELECT c.relname::text
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = coalesce($1::text, current_schema()) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
        AND NOT c.relispartition
    ORDER BY c.relname";

/// For each field: its type's name, whether it is never NULL, and how its collation compares. `to_jsonb` reaches
/// columns that older versions lack.
const FIELDS: &str = "SELECT format_type(f.type, nullif(f.modifier, -1)), a.attnotnull::text, CASE
        WHEN c.oid IS NULL OR getdatabaseencoding() <> 'UTF8' OR to_jsonb(c) ->> 'collisdeterministic' = 'false' THEN ''
        WHEN c.collprovider = 'c' AND c.collcollate IN ('C', 'POSIX') OR c.collname = 'ucs_basic' THEN 'order'
        WHEN c.collprovider = 'd' AND d.datcollate IN ('C', 'POSIX')
            AND coalesce(to_jsonb(d) ->> 'datlocprovider', 'c') = 'c' THEN 'order'
        ELSE 'equality' END
    FROM unnest($1::oid[], $2::int4[], $3::oid[], $4::int2[]) WITH ORDINALITY f(type, modifier, origin, number, place)
    JOIN pg_catalog.pg_database d ON d.datname = current_database()
    LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = f.origin AND a.attnum = f.number
    LEFT JOIN pg_catalog.pg_collation c ON c.oid = a.attcollation
    ORDER BY f.place";

/// Of a table that was analysed, with its partitions or children.
const ROWS: &str = "SELECT max(reltuples)::int8::text FROM (
        SELECT reltuples FROM pg_catalog.pg_class WHERE oid = $1::oid AND reltuples > 0
        UNION ALL SELECT sum(reltuples) FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class ON oid = inhrelid
        WHERE inhparent = $1::oid AND reltuples > 0) estimates";

const TYPE: &str = "SELECT t.typtype::text, t.typbasetype::text, item.oid::text, item.typdelim::text, t.typname::text
    FROM pg_catalog.pg_type t
    LEFT JOIN pg_catalog.pg_type item ON item.oid = t.typelem AND t.typoutput = 'pg_catalog.array_out'::regproc
    WHERE t.oid = $1::oid";

const ATTRIBUTES: &str = "SELECT attname::text, atttypid::text
    FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON attrelid = t.typrelid
    WHERE t.oid = $1::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

const MONEY_SCALE: &str = "SELECT scale(0::money::numeric)::text";

impl Session {
    pub async fn description(&mut self, relation: &Relation) -> Result<Description> {
        let (sql, is_table) = match relation {
            Relation::Query(query) => (query.clone(), false),
            table => (format!("SELECT * FROM {}", Dialect::Postgres.relation(table)), true),
        };
        self.wire.state.clear();
        let fields = match self.prepare(String::new(), &sql).await {
            Err(error) if self.wire.state == UNDEFINED_TABLE => return Err(suggest_table(self, relation, error).await),
            prepared => prepared?.fields,
        };
        let Some(first) = fields.first() else { return Ok(Description::default()) };
        let array = |part: fn(&Field) -> i64| {
            let items = Vec::from_iter(fields.iter().map(|field| part(field).to_string()));
            Value::from(format!("{{{}}}", items.join(",")))
        };
        let values = [
            array(|field| field.oid.into()),
            array(|field| field.modifier.into()),
            array(|field| field.origin.0.into()),
            array(|field| field.origin.1.into()),
        ];
        let column = |(field, [native, not_null, collation]): (&Field, [String; 3])| {
            // In a query, an outer join may bring NULL.
            let nullable = !(is_table && not_null == "true");
            let (ty, width) = (field.form.ty(field.modifier), field.form.width(field.modifier));
            let column = SourceColumn::new(Column { name: field.name.clone(), ty, nullable, width });
            let converted = matches!(field.form, Form::Padded).then_some(UNPADDED);
            SourceColumn {
                native: native.to_lowercase(),
                comparing: comparing(&field.form, &collation),
                converted,
                places: field.form.places(field.modifier),
                ..column
            }
        };
        let columns = fields.iter().zip(texts(self, FIELDS, &values).await?).map(column).collect();
        let rows = if is_table { texts(self, ROWS, &[first.origin.0.into()]).await?.pop() } else { None };
        Ok(Description { columns, rows: rows.and_then(|[rows]| rows.parse().ok()), ..Description::default() })
    }

    pub fn form(&mut self, oid: Oid) -> BoxFuture<'_, Result<Form>> {
        Box::pin(async move {
            if let Some(form) = Form::of(oid).or_else(|| self.forms.get(&oid).cloned()) {
                return Ok(form);
            }
            let [kind, base, item, delimiter, name] = texts(self, TYPE, &[oid.into()]).await?.pop().unwrap_or_default();
            let form = match (&*kind, delimiter.chars().next()) {
                _ if oid == Form::MONEY => {
                    let [scale] = texts(self, MONEY_SCALE, &[]).await?.pop().ok_or_else(garbled)?;
                    Form::Money(parsed(&scale)?)
                }
                ("d", _) => self.form(parsed(&base)?).await?,
                ("b", None) if name == "geography" => Form::Geography,
                ("c", _) => {
                    let mut attributes = Vec::new();
                    for [name, oid] in texts(self, ATTRIBUTES, &[oid.into()]).await? {
                        attributes.push((name, self.form(parsed(&oid)?).await?));
                    }
                    Form::Composite(attributes.into())
                }
                (_, Some(delimiter)) => Form::Array(self.form(parsed(&item)?).await?.into(), delimiter),
                _ => Form::Printed,
            };
            if !form.can_change() {
                self.forms.insert(oid, form.clone());
            }
            Ok(form)
        })
    }
}

fn comparing(form: &Form, collation: &str) -> Comparing {
    use Form::*;
    match (form, collation) {
        (Boolean | Integer(_) | Real | Double | Numeric | Bytes | Uuid, _) => Comparing::Alike,
        (Date | Time | Timestamp | TimestampTz, _) | (Text | Padded, "order") => Comparing::Alike,
        (Text | Padded, "equality") => Comparing::EqualAlike,
        _ => Comparing::Unknown,
    }
}
