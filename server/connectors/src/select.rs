//! The little that a source may be asked to do. Everything here has Keyway's meaning.

use std::sync::Arc;

use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, Type, Value};

use crate::{Description, Leaf};

/// The years 1 to 9999, in days from 1970.
const ORDINARY_DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

/// Its terms are over the columns of `from`.
#[derive(Clone, Debug)]
pub struct Select {
    pub from: Input,
    /// A row must pass them all.
    pub filters: Vec<Term>,
    /// The engine checks these itself. A source may skip rows that fail one, and may ignore them.
    pub hints: Vec<Term>,
    /// With this, each output is one of its terms or an aggregate.
    pub group: Option<Vec<Term>>,
    /// Each with the column that it is read into. There may be none, and then the batches only count rows.
    pub outputs: Vec<(Term, Column)>,
    pub order: Vec<Order>,
    pub limit: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Input {
    Table(Arc<Table>),
    /// The columns of the left, then those of the right. `on` is over them all.
    Join {
        kind: JoinKind,
        left: Box<Input>,
        right: Box<Input>,
        on: Vec<Term>,
    },
}

#[derive(Debug)]
pub struct Table {
    pub leaf: Leaf,
    pub description: Description,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
}

#[derive(Clone, Debug)]
pub struct Order {
    pub term: Term,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Column(usize),
    /// One of the values that the select is run with. It may be NULL.
    Slot(usize, Type),
    /// A number as a type that holds it exactly, a date as a timestamp, or any other value as its own type.
    Widen(Box<Term>, Type),
    Compare(Box<Term>, Comparison, Box<Term>),
    In(Box<Term>, Vec<Term>),
    /// The pattern's escape is the backslash.
    Like(Box<Term>, Box<Term>),
    IsNull(Box<Term>),
    Not(Box<Term>),
    And(Vec<Term>),
    Or(Vec<Term>),
    /// Exact, and of the given type. Overflow is an error.
    Arithmetic(Box<Term>, Arithmetic, Box<Term>, Type),
    /// The remainder of an integer, never negative.
    Shard(Box<Term>, u32),
    Case(Vec<(Term, Term)>, Option<Box<Term>>),
    /// Without a term, the count of rows.
    Aggregate(Aggregate, Option<Box<Term>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Count,
    /// Of integers or decimals, and exact.
    Sum,
    Min,
    Max,
}

/// Some columns of one table.
pub struct Plain<'a> {
    pub table: &'a Arc<Table>,
    /// By their places among the table's, each with the column that it is read into.
    pub columns: Vec<(usize, Column)>,
    pub hints: &'a [Term],
    pub limit: Option<u64>,
}

/// Whether a slot may have this value. Some database would refuse or misread any other.
pub fn is_ordinary(value: &Value) -> bool {
    match value {
        Value::Text(text) => !text.contains('\0'),
        Value::Real(number) => number.is_finite(),
        Value::Double(number) => number.is_finite(),
        Value::Date(days) => ORDINARY_DAYS.contains(&(*days).into()),
        Value::Timestamp(micros) | Value::TimestampTz(micros) => {
            ORDINARY_DAYS.contains(&micros.div_euclid(Value::MICROS_PER_DAY))
        }
        _ => true,
    }
}

impl Input {
    /// How many columns it has.
    pub fn width(&self) -> usize {
        match self {
            Input::Table(table) => table.description.columns.len(),
            Input::Join { left, right, .. } => left.width() + right.width(),
        }
    }
}

impl Term {
    pub fn unwidened(&self) -> &Term {
        if let Term::Widen(value, _) = self { value.unwidened() } else { self }
    }

    /// Makes room for so many columns before those that it names.
    pub fn shift(&mut self, by: usize) {
        let inner: Vec<&mut Term> = match self {
            Term::Column(place) => return *place += by,
            Term::Slot(..) => return,
            Term::Widen(term, _) | Term::IsNull(term) | Term::Not(term) | Term::Shard(term, _) => vec![term],
            Term::Compare(left, _, right) | Term::Like(left, right) | Term::Arithmetic(left, _, right, _) => {
                vec![left, right]
            }
            Term::In(value, list) => list.iter_mut().chain([&mut **value]).collect(),
            Term::And(terms) | Term::Or(terms) => terms.iter_mut().collect(),
            Term::Case(branches, otherwise) => {
                branches.iter_mut().flat_map(|(when, then)| [when, then]).chain(otherwise.as_deref_mut()).collect()
            }
            Term::Aggregate(_, value) => value.as_deref_mut().into_iter().collect(),
        };
        inner.into_iter().for_each(|term| term.shift(by));
    }
}

impl Select {
    pub fn of(from: Input, outputs: Vec<(Term, Column)>) -> Select {
        Select { from, filters: Vec::new(), hints: Vec::new(), group: None, outputs, order: Vec::new(), limit: None }
    }

    /// The select, if all that it asks for is columns of a table, with hints and a limit.
    pub fn plain(&self) -> Option<Plain<'_>> {
        let (Input::Table(table), [], None, []) = (&self.from, &*self.filters, &self.group, &*self.order) else {
            return None;
        };
        let column = |(term, column): &(Term, Column)| match term {
            Term::Column(place) => Some((*place, column.clone())),
            _ => None,
        };
        let columns = self.outputs.iter().map(column).collect::<Option<_>>()?;
        Some(Plain { table, columns, hints: &self.hints, limit: self.limit })
    }

    pub fn columns(&self) -> Vec<Column> {
        self.outputs.iter().map(|(_, column)| column.clone()).collect()
    }
}
