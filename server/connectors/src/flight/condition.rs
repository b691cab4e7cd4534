//! Finds, among a select's terms, those that an outside connector can be sent.

use arrow::datatypes::{DataType, Field, TimeUnit};
use keyway_protocol::key::Comparison;
use keyway_protocol::{Result, Type, Value};

use super::messages::{Bound, type_of};
use crate::filter::{Test, exactly};
use crate::select::Term;

/// A field that has this key in its metadata is never filtered on.
const NO_FILTER: &str = "keyway:no_filter";

pub struct Condition {
    pub column: String,
    pub test: Test,
    pub slots: Vec<usize>,
    ty: Type,
    /// Whether the column's type holds every value that the slots may have.
    pub always_fits: bool,
}

/// The type of a column that may be filtered on: one whose values are read unchanged, and whose order and text are
/// the same in every language. Floats are not, for NaN and -0.
pub fn filtered_type(field: &Field) -> Option<Type> {
    use DataType::*;
    let is_plain = matches!(
        field.data_type(),
        Boolean | Int8 | Int16 | Int32 | Int64 | Decimal128(_, 0..) | Utf8 | LargeUtf8 | Utf8View | Date32
    ) || matches!(field.data_type(), Timestamp(TimeUnit::Microsecond, _));
    type_of(field).filter(|ty| is_plain && *ty != Type::Json && !field.metadata().contains_key(NO_FILTER))
}

impl Condition {
    pub fn of(term: &Term, fields: &[Field]) -> Option<Condition> {
        let (column, test, slots) = parts(term)?;
        let (field, mut always_fits) = (&fields[column], true);
        let ty = filtered_type(field)?;
        let slot = |slot: &Term| {
            let Term::Slot(number, own) = slot.unwidened() else { return None };
            always_fits &= holds(ty, *own);
            (ty == *own || ty.digits().and(own.digits()).is_some()).then_some(*number)
        };
        let slots = slots.into_iter().map(slot).collect::<Option<_>>()?;
        Some(Condition { column: field.name().clone(), test, slots, ty, always_fits })
    }

    /// `None` if no row can pass. An error if a value does not fit the column.
    pub fn bind(&self, values: &[Value]) -> Result<Option<Bound>> {
        let values = self.slots.iter().map(|slot| &values[*slot]).filter(|value| **value != Value::Null);
        let values = values.map(|value| Ok(exactly(value, self.ty)?.to_string())).collect::<Result<Vec<_>>>()?;
        Ok(self.test.takes(values.len()).then(|| Bound { column: self.column.clone(), test: self.test, values }))
    }
}

/// A term's column, its test, and what stands for its values.
fn parts(term: &Term) -> Option<(usize, Test, Vec<&Term>)> {
    let column = |term: &Term| if let Term::Column(place) = term.unwidened() { Some(*place) } else { None };
    let test = |comparison: Comparison| Test::ALL.into_iter().find(|test| test.comparison() == Some(comparison));
    match term {
        Term::Compare(left, comparison, right) => match column(left) {
            Some(place) => Some((place, test(*comparison)?, vec![right])),
            None => Some((column(right)?, test(comparison.swapped())?, vec![left])),
        },
        Term::In(value, list) => Some((column(value)?, Test::In, list.iter().collect())),
        Term::IsNull(value) => Some((column(value)?, Test::IsNull, Vec::new())),
        Term::Not(negated) => match parts(negated)? {
            (place, Test::Equal, slots) => Some((place, Test::NotEqual, slots)),
            (place, Test::IsNull, slots) => Some((place, Test::IsNotNull, slots)),
            _ => None,
        },
        // The planner spells a short list out.
        Term::Or(terms) => {
            let each = terms.iter().map(parts).collect::<Option<Vec<_>>>()?;
            let first = each.first()?.0;
            let is_list = each.iter().all(|(place, test, _)| *place == first && matches!(test, Test::Equal | Test::In));
            is_list.then(|| (first, Test::In, each.into_iter().flat_map(|(.., slots)| slots).collect()))
        }
        _ => None,
    }
}

/// Whether a type has every value of another.
fn holds(ty: Type, other: Type) -> bool {
    // An integer has only some of the numbers with its most digits.
    let has_all = |(whole, scale), (needed, places)| needed + u8::from(ty.is_integer()) <= whole && places <= scale;
    ty == other || ty.digits().zip(other.digits()).is_some_and(|(own, other)| has_all(own, other))
}
