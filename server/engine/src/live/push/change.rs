//! Puts a write's conditions and values in a source's terms, and what it reads of the source's rows in the table's.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use keyway_connectors::select::Term;
use keyway_protocol::{Column, Result, Value};

use super::terms::{Fetched, slot_value};
use super::{Divided, Divider, Opened, Pipe, is_true, over};
use crate::expression::is_constant;

/// What a source needs in order to find and change rows by itself.
pub struct Direct {
    /// `None` if no row of the source passes.
    pub filters: Option<Vec<Term>>,
    pub values: Vec<Term>,
    pub slots: Vec<Value<'static>>,
}

impl Opened {
    /// `None` unless every filter and value, over the table's columns, can be sent.
    pub fn direct(&self, filters: &[Expr], values: &[&Expr]) -> Option<Direct> {
        let mut divider = Divider::new(std::slice::from_ref(self));
        let schema = &self.table.shape.schema;
        let divided = divider.scan(self, &Vec::from_iter(0..schema.fields().len()), filters)?;
        // A constant that is an error is left for a read to fail on.
        let is_decided =
            |filter: &Expr| is_constant(filter) && (is_true(filter) || is_true(&filter.clone().is_not_true()));
        divided.filters.iter().all(is_decided).then_some(())?;
        let columns = DFSchema::try_from(schema.clone()).ok()?;
        let term = |value: &&Expr| {
            // A value that is the same for all of the source's rows has yet to be fitted to its column.
            let value = over(value, &columns, &divided.outputs).filter(|value| !is_constant(value))?;
            Some(divider.terms.value(&value)?.0)
        };
        Some(Direct {
            values: values.iter().map(term).collect::<Option<_>>()?,
            filters: divided.filters.iter().all(is_true).then_some(divided.select.filters),
            slots: divider.terms.slots.iter().map(slot_value).collect::<Option<_>>()?,
        })
    }

    /// Gives some of the table's columns and then some of the source's own. Without filters, it checks no keys.
    pub fn pipe(&self, columns: &[usize], own: &[usize], filters: Option<&[Expr]>) -> Result<Pipe> {
        let scans = std::slice::from_ref(self);
        let mut divider = Divider::new(scans);
        let refused = || Pipe::refused(&self.source);
        let mut divided = divider.scan(self, columns, filters.unwrap_or_default()).ok_or_else(refused)?;
        let mut fields = Vec::from_iter(columns.iter().map(|place| self.table.shape.schema.field(*place).clone()));
        for place in own {
            let column = Column { nullable: true, ..self.fragment.table.description.columns[*place].column.clone() };
            fields.push(Field::new(format!("own {place}"), column.ty.to_arrow(), true));
            let fetched = Fetched { term: Term::Column(*place), own: column.ty, column, unreadable: None };
            divided.outputs.push(divider.terms.fetch(fetched));
        }
        let guards = if filters.is_some() { divided.guards } else { Vec::new() };
        Pipe::new(Divided { guards, ..divided }, divider.terms, scans, Arc::new(Schema::new(fields)))?
            .ok_or_else(refused)
    }
}
