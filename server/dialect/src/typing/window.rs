//! Window functions and their frames.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::{Expr, WindowFrame, WindowFunctionDefinition, cast, lit};
use keyway_protocol::{Type, Value};

use super::call::undefined;
use super::{Typed, Typing, common, well_named};
use crate::error::{Result, fail};
use crate::functions::convert::decimal;
use crate::functions::interval;
use crate::steps::case;
use crate::value::scalar;

pub const WINDOW_FUNCTIONS: &[&str] = &[
    "row_number",
    "rank",
    "dense_rank",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

#[derive(Clone)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<Sort>,
    pub frame: WindowFrame,
}

impl Window {
    pub(super) fn apply(&self, function: WindowFunctionDefinition, args: Vec<Expr>, filter: Option<Box<Expr>>) -> Expr {
        let mut call = WindowFunction::new(function, args.into_iter().map(well_named).collect());
        call.params.partition_by = self.partition.clone();
        call.params.order_by = self.order.clone();
        call.params.window_frame = self.frame.clone();
        call.params.filter = filter;
        call.into()
    }

    /// Whether rows leave the frame.
    pub(super) fn moves(&self) -> bool {
        !self.frame.is_ever_expanding()
    }
}

impl Typing {
    pub fn window_function(&self, name: &str, mut args: Vec<Typed>, window: &Window) -> Result<Typed> {
        let apply =
            |function: std::sync::Arc<_>, args| window.apply(WindowFunctionDefinition::WindowUDF(function), args, None);
        let place = |function| Ok(Typed::new(cast(apply(function, vec![]), DataType::Int64), Type::BigInt));
        let share = |function| Ok(Typed::new(apply(function, vec![]), Type::Double));
        let picked = |function, value: Typed, rest: &[Expr]| Typed {
            expr: apply(function, [&[value.expr], rest].concat()),
            untyped: false,
            ..value
        };
        match (name, args.len()) {
            ("row_number", 0) => place(row_number::row_number_udwf()),
            ("rank", 0) => place(rank::rank_udwf()),
            ("dense_rank", 0) => place(rank::dense_rank_udwf()),
            ("percent_rank", 0) => share(rank::percent_rank_udwf()),
            ("cume_dist", 0) => share(cume_dist::cume_dist_udwf()),
            ("ntile", 1) => match self.count(args.remove(0), "the argument of ntile")? {
                None => Typed::null(Type::Int),
                Some(..=0) => fail!(INVALID_NTILE, "the argument of ntile must be greater than zero"),
                Some(n) => Ok(Typed::new(cast(apply(ntile::ntile_udwf(), vec![lit(n)]), DataType::Int32), Type::Int)),
            },
            ("first_value", 1) => Ok(picked(nth_value::first_value_udwf(), args.remove(0), &[])),
            ("last_value", 1) => Ok(picked(nth_value::last_value_udwf(), args.remove(0), &[])),
            ("nth_value", 2) => match self.count(args.remove(1), "the position of nth_value")? {
                None => Typed::null(args[0].ty),
                Some(..=0) => fail!(INVALID_NTH_VALUE, "the position of nth_value must be greater than zero"),
                Some(n) => Ok(picked(nth_value::nth_value_udwf(), args.remove(0), &[lit(n)])),
            },
            ("lag" | "lead", 1..=3) => {
                let offset = if args.len() > 1 { self.count(args.remove(1), "an offset")? } else { Some(1) };
                let mut values = self.unify(args, name)?;
                let Some(offset) = offset.map(|n| n.clamp(-(1 << 40), 1 << 40)) else {
                    return Typed::null(values[0].ty);
                };
                let function = if (name == "lag") == (offset >= 0) { lead_lag::lag_udwf } else { lead_lag::lead_udwf };
                let shifted = picked(function(), values.remove(0), &[lit(offset.abs())]);
                let Some(default) = values.pop() else { return Ok(shifted) };
                let outside = apply(function(), vec![lit(true), lit(offset.abs())]).is_null();
                Ok(Typed::new(case(vec![(outside, default.expr)], Some(shifted.expr)), shifted.ty))
            }
            _ => Err(undefined(name, &args)),
        }
    }

    /// For a `RANGE` frame with offsets: the sort key and the offsets, in types that DataFusion can add.
    pub fn range_offsets(&self, key: Typed, offsets: Vec<Typed>) -> Result<(Typed, Vec<ScalarValue>)> {
        let temporal = matches!(key.ty, Type::Date | Type::Timestamp | Type::TimestampTz);
        let kind = if temporal { Type::Interval } else { key.ty };
        let offsets = offsets.into_iter().map(|offset| self.adopt(offset, kind)).collect::<Result<Vec<_>>>()?;
        let ty = match offsets.iter().try_fold(kind, |ty, offset| common(ty, offset.ty)) {
            Some(Type::Interval) if temporal && (key.ty != Type::TimestampTz || self.zone.is_utc()) => Type::Interval,
            Some(ty) if ty.is_float() => Type::Double,
            // Wide enough that no sum of a key and an offset overflows.
            Some(ty) if ty.is_number() => ty.digits().map_or(ty, |(whole, scale)| decimal(whole + 1, scale)),
            _ => fail!(NOT_SUPPORTED, "a RANGE frame with such an offset is not supported for {}", key.ty.name()),
        };
        let offset = |offset| {
            let value = self.constant(&self.convert(offset, ty)?, "a frame's offset")?;
            let negative = match value {
                Value::Null => return self.missing_offset().and(Ok(ScalarValue::new_zero(&ty.to_arrow())?)),
                Value::Interval(span) => interval::length(span) < 0,
                Value::Double(n) => n.is_nan() || n < 0.0,
                _ => value.exact_number().is_some_and(|n| n.unscaled < 0),
            };
            if negative {
                fail!(INVALID_FRAME_OFFSET, "a frame's offset cannot be negative");
            }
            Ok(scalar(&value).cast_to(&ty.to_arrow())?)
        };
        let key_type = if temporal { common(key.ty, Type::Timestamp).unwrap_or(key.ty) } else { ty };
        Ok((self.convert(key, key_type)?, offsets.into_iter().map(offset).collect::<Result<_>>()?))
    }

    /// The offset of a `ROWS` or `GROUPS` frame.
    pub fn row_offset(&self, offset: Typed) -> Result<ScalarValue> {
        match self.count(offset, "a frame's offset")? {
            None => self.missing_offset().map(|()| 0u64.into()),
            Some(..0) => fail!(INVALID_FRAME_OFFSET, "a frame's offset cannot be negative"),
            Some(count) => Ok((count as u64).min(1 << 40).into()),
        }
    }

    fn missing_offset(&self) -> Result<()> {
        if !self.undeclared.contains(&true) {
            fail!(NULL_NOT_ALLOWED, "a frame's offset cannot be NULL");
        }
        Ok(())
    }
}
