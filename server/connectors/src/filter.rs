//! The simplest of conditions: one column tested against bound values.

use std::cmp::Ordering;
use std::fmt;

use arrow::array::{ArrayRef, BooleanArray};
use keyway_protocol::key::{Comparison, encode};
use keyway_protocol::{Column, Result, Type, Value};
use serde::{Deserialize, Serialize};

use crate::cells::{Builder, Notation};
use crate::select::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Test {
    #[serde(rename = "=")]
    Equal,
    #[serde(rename = "<>")]
    NotEqual,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    LessOrEqual,
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    GreaterOrEqual,
    #[serde(rename = "in")]
    In,
    #[serde(rename = "is null")]
    IsNull,
    #[serde(rename = "is not null")]
    IsNotNull,
}

#[derive(Clone, Debug)]
pub struct Filter {
    /// By its place.
    pub column: usize,
    pub test: Test,
    /// Of the column's type.
    pub values: Vec<Value<'static>>,
}

impl Test {
    pub const ALL: [Test; 9] = {
        use Test::*;
        [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, In, IsNull, IsNotNull]
    };

    pub fn comparison(self) -> Option<Comparison> {
        Some(match self {
            Test::Equal => Comparison::Equal,
            Test::Less => Comparison::Less,
            Test::LessOrEqual => Comparison::LessOrEqual,
            Test::Greater => Comparison::Greater,
            Test::GreaterOrEqual => Comparison::GreaterOrEqual,
            _ => return None,
        })
    }

    /// Whether it is made with so many values.
    pub fn takes(self, values: usize) -> bool {
        match self {
            Test::In => values > 0,
            Test::IsNull | Test::IsNotNull => values == 0,
            _ => values == 1,
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Filter {
    /// Its values are added to `slots`. `ty` is the column's.
    pub fn term(&self, ty: Type, slots: &mut Vec<Value<'static>>) -> Term {
        let (column, first) = (Box::new(Term::Column(self.column)), slots.len());
        slots.extend(self.values.iter().cloned());
        let compare = |column, comparison| Term::Compare(column, comparison, Term::Slot(first, ty).into());
        match (self.test, self.test.comparison()) {
            (_, Some(comparison)) => compare(column, comparison),
            (Test::NotEqual, _) => Term::Not(compare(column, Comparison::Equal).into()),
            (Test::In, _) => Term::In(column, (first..slots.len()).map(|slot| Term::Slot(slot, ty)).collect()),
            (Test::IsNull, _) => Term::IsNull(column),
            _ => Term::Not(Term::IsNull(column).into()),
        }
    }

    /// Which of the column's values pass, in the order that keys have.
    pub fn passing(&self, column: &ArrayRef) -> BooleanArray {
        let mut keys = Vec::from_iter(self.values.iter().filter(|value| **value != Value::Null).map(key));
        keys.sort();
        let mut own = Vec::new();
        let passes = |row| {
            let value = Value::from_arrow(column, row).expect("a connector gives Keyway's types");
            if value == Value::Null {
                return self.test == Test::IsNull;
            }
            own.clear();
            encode(&value, &mut own);
            let is = |holds: fn(Ordering) -> bool| keys.first().is_some_and(|key| holds(own.cmp(key)));
            match self.test {
                Test::Equal | Test::In => keys.binary_search(&own).is_ok(),
                Test::NotEqual => is(Ordering::is_ne),
                Test::Less => is(Ordering::is_lt),
                Test::LessOrEqual => is(Ordering::is_le),
                Test::Greater => is(Ordering::is_gt),
                Test::GreaterOrEqual => is(Ordering::is_ge),
                Test::IsNull => false,
                Test::IsNotNull => true,
            }
        };
        Vec::from_iter((0..column.len()).map(passes)).into()
    }
}

/// Bytes that sort as the value does, with NULL first.
pub(crate) fn key(value: &Value) -> Vec<u8> {
    let mut key = Vec::new();
    encode(value, &mut key);
    key
}

/// A value as a type, or an error if that would change it.
pub(crate) fn exactly(value: &Value, ty: Type) -> Result<Value<'static>> {
    if value.ty().is_none_or(|own| own == ty) {
        return Ok(value.clone().into_owned());
    }
    let (column, notation) = (Column::new("value", ty), Notation::plain(false));
    let mut builder = Builder::new(&column, &notation, 1);
    builder.push_value(value)?;
    Ok(Value::from_arrow(&builder.finish(), 0).expect("a builder makes Keyway's types").into_owned())
}
