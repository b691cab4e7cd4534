//! Decides from a row group's statistics that none of its rows can pass a filter.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, Type, Value};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type as Physical};

use crate::arrays::conform;
use crate::select::Term;

/// What is surely true of some values. The default says nothing.
#[derive(Default)]
pub struct Bounds {
    /// No value is below the first or above the second.
    range: Option<[Value<'static>; 2]>,
    none_null: bool,
    all_null: bool,
}

impl Bounds {
    /// Of a column of type `own` that is read as `read`.
    pub fn of_group(file: &ArrowReaderMetadata, group: usize, name: &str, own: Type, read: Type) -> Option<Bounds> {
        let is_exact = |ty: Type| ty.is_number() && !ty.is_float();
        // Any other change of type may reorder values, or make some NULL.
        if own != read && !(is_exact(own) && is_exact(read) && scale(own) <= scale(read)) || own == Type::Json {
            return None;
        }
        let converter = StatisticsConverter::try_new(name, file.schema(), file.parquet_schema()).ok()?;
        let (leaf, group) = (converter.parquet_column_index()?, file.metadata().row_groups().get(group)?);
        let statistics = group.columns().get(leaf)?.statistics()?;
        // Old writers ordered everything as signed, which is right only for signed integers.
        let is_ordered = match file.metadata().file_metadata().column_order(leaf) {
            ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::SIGNED | SortOrder::UNSIGNED)
                if !statistics.is_min_max_deprecated() =>
            {
                true
            }
            _ => {
                matches!(statistics.physical_type(), Physical::INT32 | Physical::INT64)
                    && group.column(leaf).column_descr().sort_order() == SortOrder::SIGNED
            }
        };
        let value = |array: ArrayRef| {
            let array = conform(&array, own, &Column::new(name, own), false).ok()?;
            Value::from_arrow(&array, 0).map(Value::into_owned)
        };
        let range = || {
            let range =
                [value(converter.row_group_mins([group]).ok()?)?, value(converter.row_group_maxes([group]).ok()?)?];
            compare(&range[0], &range[1])?.is_le().then_some(range)
        };
        let nulls = statistics.null_count_opt();
        Some(Bounds {
            range: is_ordered.then(range).flatten(),
            none_null: nulls == Some(0),
            all_null: nulls == Some(group.num_rows() as u64),
        })
    }

    fn may_hold(&self, comparison: Comparison, value: &Value) -> bool {
        if self.all_null || *value == Value::Null {
            return false;
        }
        let Some([Some(least), Some(most)]) = self.range.as_ref().map(|it| it.each_ref().map(|it| compare(it, value)))
        else {
            return true;
        };
        match comparison {
            Comparison::Equal => least.is_le() && most.is_ge(),
            Comparison::Less => least.is_lt(),
            Comparison::LessOrEqual => least.is_le(),
            Comparison::Greater => most.is_gt(),
            Comparison::GreaterOrEqual => most.is_ge(),
        }
    }
}

fn scale(ty: Type) -> u8 {
    if let Type::Decimal { scale, .. } = ty { scale } else { 0 }
}

/// `None` where the order is not sure. Statistics of floats leave out NaN.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        (Value::Boolean(left), Value::Boolean(right)) => Some(left.cmp(right)),
        (Value::Date(left), Value::Date(right)) => Some(left.cmp(right)),
        (Value::Date(left), Value::Timestamp(right)) => {
            Some(i64::from(*left).checked_mul(Value::MICROS_PER_DAY)?.cmp(right))
        }
        (Value::Uuid(left), Value::Uuid(right)) => Some(left.cmp(right)),
        (Value::Time(left), Value::Time(right))
        | (Value::Timestamp(left), Value::Timestamp(right))
        | (Value::TimestampTz(left), Value::TimestampTz(right)) => Some(left.cmp(right)),
        _ => {
            let (left, right) = (left.exact_number()?, right.exact_number()?);
            let scale = left.scale.max(right.scale);
            Some(left.floor(scale)?.0.cmp(&right.floor(scale)?.0))
        }
    }
}

/// False only if no row within the columns' `bounds` passes the filter.
pub fn may_hold(filter: &Term, bounds: &dyn Fn(usize) -> Bounds, values: &[Value]) -> bool {
    match filter {
        Term::And(terms) => terms.iter().all(|term| may_hold(term, bounds, values)),
        Term::Or(terms) => terms.iter().any(|term| may_hold(term, bounds, values)),
        Term::IsNull(term) => !matches!(bare(term), Term::Column(place) if bounds(*place).none_null),
        Term::Compare(left, comparison, right) => match (bare(left), bare(right)) {
            (Term::Column(place), Term::Slot(slot, _)) => bounds(*place).may_hold(*comparison, &values[*slot]),
            (Term::Slot(slot, _), Term::Column(place)) => bounds(*place).may_hold(comparison.swapped(), &values[*slot]),
            _ => true,
        },
        Term::In(term, list) if let Term::Column(place) = bare(term) => {
            let bounds = bounds(*place);
            list.iter().any(|item| match bare(item) {
                Term::Slot(slot, _) => bounds.may_hold(Comparison::Equal, &values[*slot]),
                _ => true,
            })
        }
        _ => true,
    }
}

/// Widening changes no value.
fn bare(term: &Term) -> &Term {
    if let Term::Widen(inner, _) = term { bare(inner) } else { term }
}
