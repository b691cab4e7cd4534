//! Reads single values out of Arrow arrays.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use super::{Decimal, Interval, Value};

impl<'a> Value<'a> {
    /// One cell of an array, or `None` if the array's type is not one that [`crate::Type::to_arrow`] gives.
    pub fn from_arrow(array: &'a dyn Array, row: usize) -> Option<Value<'a>> {
        fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
            array.as_primitive::<T>().value(row)
        }
        Some(match array.data_type() {
            DataType::Null => Value::Null,
            _ if array.is_null(row) => Value::Null,
            DataType::Boolean => array.as_boolean().value(row).into(),
            DataType::Int8 => at::<Int8Type>(array, row).into(),
            DataType::Int16 => at::<Int16Type>(array, row).into(),
            DataType::Int32 => at::<Int32Type>(array, row).into(),
            DataType::Int64 => at::<Int64Type>(array, row).into(),
            DataType::Float32 => at::<Float32Type>(array, row).into(),
            DataType::Float64 => at::<Float64Type>(array, row).into(),
            DataType::Decimal128(_, scale) => {
                Decimal { unscaled: at::<Decimal128Type>(array, row), scale: u8::try_from(*scale).ok()? }.into()
            }
            DataType::Utf8 => array.as_string::<i32>().value(row).into(),
            DataType::Binary => array.as_binary::<i32>().value(row).into(),
            DataType::Date32 => Value::Date(at::<Date32Type>(array, row)),
            DataType::Time64(TimeUnit::Microsecond) => Value::Time(at::<Time64MicrosecondType>(array, row)),
            DataType::Timestamp(TimeUnit::Microsecond, zone) => {
                let micros = at::<TimestampMicrosecondType>(array, row);
                if zone.is_some() { Value::TimestampTz(micros) } else { Value::Timestamp(micros) }
            }
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                let interval = at::<IntervalMonthDayNanoType>(array, row);
                Interval { months: interval.months, days: interval.days, nanos: interval.nanoseconds }.into()
            }
            DataType::FixedSizeBinary(16) => Value::Uuid(array.as_fixed_size_binary().value(row).try_into().ok()?),
            _ => return None,
        })
    }
}
