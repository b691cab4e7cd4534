//! What pruning needs to know of a table, be it deployed or live.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_plan::PhysicalExpr;
use keyway_catalog::manifest::{Index, KeyPart};
use keyway_protocol::{Column, Type};

pub(crate) struct Shape {
    pub name: String,
    pub columns: Vec<Column>,
    pub schema: SchemaRef,
    pub key: Vec<KeyPart>,
    pub key_types: Vec<Type>,
    pub indexes: Vec<Index>,
    /// How many partitions or sources it has.
    pub fragments: u32,
    key_expressions: OnceLock<Vec<Option<Arc<dyn PhysicalExpr>>>>,
}

impl Shape {
    pub fn new(name: &str, columns: &[Column], key: &[KeyPart], indexes: &[Index], fragments: usize) -> Shape {
        Shape {
            name: name.into(),
            columns: columns.into(),
            schema: keyway_dialect::schema(columns),
            key: key.into(),
            key_types: key.iter().map(|part| part.column(columns).ty).collect(),
            indexes: indexes.into(),
            fragments: fragments as u32,
            key_expressions: OnceLock::new(),
        }
    }

    /// The key's parts, as a message lists them.
    pub fn key_names(&self) -> String {
        Vec::from_iter(self.key.iter().map(|part| part.column(&self.columns).name.as_str())).join(", ")
    }

    /// For each part of the key that is an expression, that expression over the table's columns.
    pub fn key_expressions(&self) -> &[Option<Arc<dyn PhysicalExpr>>] {
        let compile = |part: &KeyPart| match part {
            KeyPart::Column(_) => None,
            KeyPart::Expression { value } => {
                let (expression, ty) = keyway_dialect::expression(&value.name, &self.columns).ok()?;
                (ty == value.ty).then_some(expression)
            }
        };
        self.key_expressions.get_or_init(|| self.key.iter().map(compile).collect())
    }
}
