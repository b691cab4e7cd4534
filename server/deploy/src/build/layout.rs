//! A table's key, order and indexes, with their names resolved against its columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::PhysicalExpr;
use keyway_catalog::definition::{self, Located, find_column, sortable_column};
use keyway_catalog::manifest::{Index, KeyPart, TextIndex};
use keyway_connectors::shown;
use keyway_protocol::{Column, Result, Type, Value};

pub(crate) struct Layout {
    pub columns: Vec<Column>,
    pub key: Vec<Key>,
    pub order: Vec<Order>,
    pub indexes: Vec<Index>,
    pub text_indexes: Vec<TextIndex>,
}

pub(crate) enum Key {
    Column(usize),
    Expression { sql: Located<String>, expression: Arc<dyn PhysicalExpr>, ty: Type },
}

pub(crate) struct Order {
    pub column: usize,
    pub descending: bool,
}

impl Layout {
    pub fn new(table: &definition::Table, columns: Vec<Column>) -> Result<Self> {
        let parts = table.key.iter().zip(keyway_engine::key_parts(&table.key, &columns)?);
        let key = parts.map(|(entry, part)| Key::new(entry, part, &columns)).collect::<Result<_>>()?;
        let mut indexes = Vec::new();
        for entry in &table.indexes {
            let found = entry.iter().map(|name| sortable_column(name, &columns).map_err(|why| entry.error(why)));
            let index = Index { columns: found.collect::<Result<_>>()? };
            if indexes.contains(&index) {
                return Err(entry.error("this index is listed twice"));
            }
            indexes.push(index);
        }
        #[cfg(feature = "search")]
        let text_indexes = super::search::resolve(&table.search, &columns)?;
        #[cfg(not(feature = "search"))]
        let text_indexes = match table.search.first() {
            Some(entry) => return Err(entry.error("this program was built without the feature `search`")),
            None => Vec::new(),
        };
        let order = table.order_by.iter().map(|entry| Order::new(entry, &columns).map_err(|why| entry.error(why)));
        Ok(Layout { order: order.collect::<Result<_>>()?, columns, key, indexes, text_indexes })
    }
}

impl Key {
    fn new(sql: &Located<String>, part: KeyPart, columns: &[Column]) -> Result<Self> {
        match part {
            KeyPart::Column(column) => Ok(Key::Column(column)),
            KeyPart::Expression { .. } => keyway_dialect::expression(sql, columns)
                .map(|(expression, ty)| Key::Expression { sql: sql.clone(), expression, ty }),
        }
    }

    pub fn part(&self) -> KeyPart {
        match self {
            Key::Column(column) => KeyPart::Column(*column),
            Key::Expression { sql, ty, .. } => KeyPart::Expression { value: Column::new(sql.as_str(), *ty) },
        }
    }

    /// `place` says where a row of the batch is in the input, in case an expression fails on it.
    pub fn values(&self, batch: &RecordBatch, place: impl Fn(usize) -> Result<String>) -> Result<ArrayRef> {
        let (sql, expression, ty) = match self {
            Key::Column(column) => return Ok(batch.column(*column).clone()),
            Key::Expression { sql, expression, ty } => (sql, expression, ty),
        };
        let evaluate = |rows: usize| {
            let values = expression.evaluate(&batch.slice(0, rows))?.into_array(rows)?;
            Ok(cast_with_options(&values, &ty.to_arrow(), &CastOptions { safe: false, ..CastOptions::default() })?)
        };
        evaluate(batch.num_rows()).or_else(|cause| {
            // An expression fails for a whole batch, so the row to blame ends the shortest start of it that fails.
            let row = Vec::from_iter(1..=batch.num_rows()).partition_point(|rows| evaluate(*rows).is_ok());
            let cause = keyway_dialect::error(evaluate(batch.num_rows().min(row + 1)).err().unwrap_or(cause));
            let error = cause.state().error(format!("{} in the key {sql:?} ({})", cause.message(), sql.place()));
            match row < batch.num_rows() {
                true => Err(error.context(format_args!("{}{}", place(row)?, operands(expression, batch, row)))),
                false => Err(error),
            }
        })
    }
}

/// The values that an expression reads in a row, as they follow the row's place in a message.
fn operands(expression: &Arc<dyn PhysicalExpr>, batch: &RecordBatch, row: usize) -> String {
    let columns = BTreeSet::from_iter(collect_columns(expression).iter().map(|column| column.index()));
    let operands = columns.into_iter().enumerate().map(|(at, column)| {
        let value = match Value::from_arrow(batch.column(column), row).expect("a source gives its columns' types") {
            Value::Null => "NULL".into(),
            value => shown(&value.to_string()),
        };
        let separator = if at == 0 { ':' } else { ',' };
        format!("{separator} column {:?} is {value}", batch.schema_ref().field(column).name())
    });
    operands.collect()
}

impl Order {
    fn new(entry: &str, columns: &[Column]) -> Result<Self, String> {
        let (name, descending) = match entry.trim().rsplit_once(char::is_whitespace) {
            _ if find_column(entry, columns).is_ok() => (entry, false),
            Some((name, word)) if word.eq_ignore_ascii_case("desc") => (name, true),
            Some((name, word)) if word.eq_ignore_ascii_case("asc") => (name, false),
            _ => (entry, false),
        };
        Ok(Order { column: sortable_column(name, columns)?, descending })
    }
}
