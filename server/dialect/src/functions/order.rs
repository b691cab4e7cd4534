//! Stand-ins for values that Arrow would compare, sort or join otherwise than PostgreSQL does.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Float64Type, Int64Type};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::utils::normalize_float_zero;
use datafusion::logical_expr::Expr;
use keyway_protocol::{Decimal, Interval, Type, Value};

use super::{Body, Kernel, NUMERIC, Routine, interval};
use crate::value::one_nan;

/// Bytes that are equal just where two values are not distinct, and never NULL. Joining on them keeps
/// DataFusion's joins that match NULLs out of plans: its rules apply that setting to keys they add later.
pub fn identity(value: Expr) -> Expr {
    Kernel::new("identity", Type::Binary, Routine::Identity).call(vec![value])
}

pub(super) const IDENTITY: Body = Body::Arrays(|args, _| {
    let converter = RowConverter::new(vec![SortField::new(args[0].data_type().clone())])?;
    Ok(Arc::new(converter.convert_columns(&[normalize_float_zero(&args[0])])?.try_into_binary()?))
});

/// What a value is sorted by: a month is as long as 30 days, and zero has no sign.
pub fn sort_key(value: Expr, ty: Type) -> Expr {
    let (returns, routine) = match ty {
        Type::Interval => (NUMERIC, Routine::IntervalLength),
        Type::Real | Type::Double => (ty, Routine::UnsignedZero),
        _ => return value,
    };
    Kernel::new("sort_key", returns, routine).call(vec![value])
}

pub(super) const INTERVAL_LENGTH: Body =
    Body::Rows(|c| Ok(Decimal { unscaled: interval::length(c.interval(0)), scale: 0 }.into()));

pub(super) const UNSIGNED_ZERO: Body = Body::Arrays(|args, _| Ok(normalize_float_zero(&args[0])));

/// For a double or an interval, on which DataFusion's `min` and `max` are wrong: a value of the same order, from
/// which [`from_rank`] gets the first back.
pub fn to_rank(value: Expr, ty: Type) -> Expr {
    let (rank, routine) = match ty {
        Type::Double => (Type::BigInt, Routine::DoubleRank),
        _ => (Type::Binary, Routine::IntervalRank),
    };
    Kernel::new("to_rank", rank, routine).call(vec![value])
}

pub(super) const DOUBLE_RANK: Body = Body::Arrays(|args, _| {
    let doubles = args[0].as_primitive::<Float64Type>();
    Ok(Arc::new(doubles.unary::<_, Int64Type>(|n| flip(one_nan(n).to_bits() as i64))))
});

pub(super) const INTERVAL_RANK: Body = Body::Rows(|c| {
    let span = c.interval(0);
    let length = (interval::length(span) ^ i128::MIN).to_be_bytes();
    Ok([&length[..], &span.months.to_be_bytes(), &span.days.to_be_bytes(), &span.nanos.to_be_bytes()].concat().into())
});

pub fn from_rank(rank: Expr, ty: Type) -> Expr {
    Kernel::new("from_rank", ty, Routine::FromRank).call(vec![rank])
}

pub(super) const FROM_RANK: Body = Body::Rows(|c| {
    if c.returns == Type::Double {
        return Ok(f64::from_bits(flip(c.int(0)) as u64).into());
    }
    let parts = c.bytes(0).last_chunk().map_or(0, |parts| i128::from_be_bytes(*parts));
    Ok(Value::Interval(Interval { months: (parts >> 96) as i32, days: (parts >> 64) as i32, nanos: parts as i64 }))
});

/// Turns a double's bits into an integer of the same order, and back.
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}
