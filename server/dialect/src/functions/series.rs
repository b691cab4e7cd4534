//! `generate_series` as a list for each row, where its bounds are timestamps or come from another table.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Builder, ListBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};
use keyway_protocol::Value;

use super::{Call, Zone, datetime, interval};
use crate::error::{Result, fail};

/// The most values for one batch of rows.
const MAX_VALUES: usize = 10_000_000;

/// A list of integers or of timestamps' microseconds, from a start, a stop and a step.
pub fn series(args: Vec<Expr>, types: Vec<DataType>, zone: Zone) -> Expr {
    let body = move |args: &[ColumnarValue]| Ok(lists(&ColumnarValue::values_to_arrays(args)?, zone)?.into());
    let list = DataType::new_list(DataType::Int64, true);
    create_udf("generate_series", types, list, Volatility::Immutable, Arc::new(body)).call(args)
}

fn lists(arrays: &[ArrayRef], zone: Zone) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(Int64Builder::new());
    for row in 0..arrays[0].len() {
        let args: Vec<_> = arrays.iter().map(|array| Value::from_arrow(array, row).unwrap_or(Value::Null)).collect();
        let call = Call {
            args: &args,
            returns: keyway_protocol::Type::BigInt,
            zone,
            room: crate::value::Room::beyond(&[], 0),
        };
        let direction = i128::from(call.int(2)) + interval::length(call.interval(2));
        let mut next = Some(call.int(0)).filter(|_| !args.contains(&Value::Null));
        if next.is_some() && direction == 0 {
            fail!(INVALID_PARAMETER, "the step of a series cannot be zero");
        }
        while let Some(value) = next.filter(|&n| if direction > 0 { n <= call.int(1) } else { n >= call.int(1) }) {
            if lists.values().values_slice().len() == MAX_VALUES {
                fail!(LIMIT_EXCEEDED, "this series has more than {MAX_VALUES} values");
            }
            lists.values().append_value(value);
            next = match args[2] {
                Value::Interval(step) => Some(datetime::shift(value, step, zone)?),
                _ => value.checked_add(call.int(2)),
            };
        }
        lists.append(true);
    }
    Ok(Arc::new(lists.finish()))
}
