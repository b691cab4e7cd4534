//! Aggregates, each made of those of DataFusion's that cannot go wrong on the types they are given.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate as library;
use datafusion::functions_nested::sort::array_sort_udf;
use datafusion::logical_expr::expr::{AggregateFunction, Sort};
use datafusion::logical_expr::{AggregateUDF, Expr, cast, lit};
use keyway_protocol::{MAX_PRECISION, Type};

use super::call::undefined;
use super::{Target, Typed, Typing, Window, exprs, groupable, sortable, well_named};
use crate::error::{Result, fail};
use crate::functions::arithmetic::{Arithmetic, FREE_SCALE, QUOTIENT_DIGITS};
use crate::functions::convert::decimal;
use crate::functions::{NUMERIC, Routine, float_sum, order};
use crate::steps::case;

pub const AGGREGATES: &[&str] = &[
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "bool_and",
    "bool_or",
    "every",
    "bit_and",
    "bit_or",
    "bit_xor",
    "string_agg",
    "array_agg",
    "json_agg",
    "stddev",
    "stddev_samp",
    "stddev_pop",
    "variance",
    "var_samp",
    "var_pop",
    "corr",
    "covar_samp",
    "covar_pop",
    "grouping",
];

/// The aggregates that are written with `WITHIN GROUP`.
pub const ORDERED_SET_AGGREGATES: &[&str] = &["percentile_cont", "percentile_disc", "mode"];

/// The digits that DataFusion adds to a decimal for its sum.
const SUM_DIGITS: u8 = 10;

/// All that is written of an aggregate's call but its name and its arguments.
#[derive(Clone, Default)]
pub struct Aggregation {
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// Matters only to the aggregates that gather lists.
    pub order: Vec<Sort>,
    pub window: Option<Window>,
}

impl Aggregation {
    fn apply(&self, function: Arc<AggregateUDF>, args: Vec<Expr>) -> Expr {
        self.in_order(function, args, vec![])
    }

    fn in_order(&self, function: Arc<AggregateUDF>, args: Vec<Expr>, order: Vec<Sort>) -> Expr {
        let filter = self.filter.clone().map(well_named).map(Box::new);
        match &self.window {
            Some(window) => window.apply(function.into(), args, filter),
            None => {
                let args = args.into_iter().map(well_named).collect();
                Expr::AggregateFunction(AggregateFunction::new_udf(function, args, self.distinct, filter, order, None))
            }
        }
    }

    fn count(&self, value: Expr) -> Typed {
        Typed::new(self.apply(library::count::count_udaf(), vec![value]), Type::BigInt)
    }

    fn list(&self, value: Expr) -> Expr {
        if !self.distinct {
            return self.in_order(library::array_agg::array_agg_udaf(), vec![value], self.order.clone());
        }
        // DataFusion may give distinct values in the opposite of the order that it is asked for.
        let (ascending, nulls_first) = self.order.first().map_or((true, false), |key| (key.asc, key.nulls_first));
        let order = [if ascending { "ASC" } else { "DESC" }, if nulls_first { "NULLS FIRST" } else { "NULLS LAST" }];
        array_sort_udf().call(vec![
            self.apply(library::array_agg::array_agg_udaf(), vec![value]),
            lit(order[0]),
            lit(order[1]),
        ])
    }

    fn list_without_nulls(&self, value: Expr) -> Expr {
        let filter = self.filter.iter().cloned().chain([value.clone().is_not_null()]).reduce(Expr::and);
        Aggregation { filter, ..self.clone() }.list(value)
    }

    /// The one of some doubles or intervals that `choose` picks by order.
    pub(super) fn by_rank(values: Vec<Typed>, choose: impl FnOnce(Vec<Expr>) -> Expr) -> Result<Typed> {
        let ty = values[0].ty;
        let ranks = values.into_iter().map(|value| order::to_rank(value.expr, ty)).collect();
        Ok(Typed::new(order::from_rank(choose(ranks), ty), ty))
    }
}

impl Typing {
    /// `count(*)` has no arguments. An ordered-set aggregate has the value that it sorts first.
    pub fn aggregate(&self, name: &str, mut args: Vec<Typed>, over: &Aggregation) -> Result<Typed> {
        use Type::*;
        if let (true, [first, ..]) = (over.distinct, &mut args[..]) {
            if name != "count" {
                groupable(first)?;
            }
            first.expr = sortable(first.clone())?;
            if over.order.iter().any(|key| key.expr != first.expr) {
                fail!(INVALID_REFERENCE, "an aggregate of distinct values can be ordered only by them");
            }
        }
        let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
        let summable = |ty: Type| ty.is_number() || ty == Interval;
        let listed = |args, ty, routine| Ok(self.kernel(name, args, ty, routine));
        match (name, &types[..]) {
            ("count", []) => Ok(over.count(lit(1i64))),
            ("count", [_]) => Ok(over.count(args.remove(0).expr)),
            ("sum", &[ty]) if summable(ty) => self.sum(args.remove(0), over),
            ("avg", &[ty]) if summable(ty) => self.average(args.remove(0), over),
            ("min" | "max", &[ty]) if !matches!(ty, Json) => {
                let function = if name == "min" { library::min_max::min_udaf() } else { library::min_max::max_udaf() };
                let value = args.remove(0);
                if !ty.is_float() && ty != Interval {
                    return Ok(Typed { expr: over.apply(function, vec![value.expr]), untyped: false, ..value });
                }
                let value = if ty == Real { self.convert(value, Double)? } else { value };
                self.convert(Aggregation::by_rank(vec![value], |ranks| over.apply(function, ranks))?, ty)
            }
            ("bool_and" | "every" | "bool_or", [Boolean]) => {
                // As integers, since these can move along a window.
                let bits = Typed::new(cast(args.remove(0).expr, DataType::Int8), TinyInt);
                let extreme = self.aggregate(if name == "bool_or" { "max" } else { "min" }, vec![bits], over)?;
                Ok(Typed::boolean(extreme.expr.eq(lit(1i8))))
            }
            ("bit_and" | "bit_or" | "bit_xor", &[ty]) if ty.is_integer() => {
                use library::bit_and_or_xor::{bit_and_udaf, bit_or_udaf, bit_xor_udaf};
                let function = match name {
                    "bit_and" => bit_and_udaf(),
                    "bit_or" => bit_or_udaf(),
                    _ if over.distinct => fail!(NOT_SUPPORTED, "bit_xor(DISTINCT …) is not supported"),
                    _ => bit_xor_udaf(),
                };
                Ok(Typed::new(over.apply(function, exprs(args)), ty))
            }
            ("string_agg", [Text, Text]) if args[1].is_constant() => {
                let (separator, value) = (self.convert(args.remove(1), Text)?, args.remove(0));
                listed(vec![over.list_without_nulls(value.expr), separator.expr], Text, Routine::StringAgg)
            }
            ("string_agg", [Text, Text]) => fail!(NOT_SUPPORTED, "the separator of string_agg must be a constant"),
            ("array_agg" | "json_agg", [Json | TimestampTz]) => {
                listed(vec![over.list(self.json(args.remove(0)).expr)], Json, Routine::JsonAgg)
            }
            ("array_agg" | "json_agg", [_]) => listed(vec![over.list(args.remove(0).expr)], Json, Routine::ArrayAgg),
            ("mode", &[ty]) if groupable(&args[0]).is_ok() => {
                listed(vec![over.list_without_nulls(args.remove(0).expr)], ty, Routine::Mode)
            }
            ("percentile_cont" | "percentile_disc", &[ty, _]) if ty.is_number() || name == "percentile_disc" => {
                let fraction = self.convert(args.remove(1), Double)?.expr;
                let continuous = name == "percentile_cont";
                let value = self.convert(args.remove(0), if continuous { Double } else { ty })?;
                let function = if continuous { Routine::PercentileCont } else { Routine::PercentileDisc };
                listed(vec![over.list_without_nulls(value.expr), fraction], value.ty, function)
            }
            ("grouping", [_, ..]) if over.window.is_none() && types.len() < 32 => {
                Ok(Typed::new(library::grouping::grouping_udaf().call(exprs(args)), Int))
            }
            _ => self.statistic(name, args, over),
        }
    }

    fn statistic(&self, name: &str, args: Vec<Typed>, over: &Aggregation) -> Result<Typed> {
        use library::{correlation, covariance, stddev, variance};
        let function = match (name, args.len()) {
            _ if !args.iter().all(|arg| arg.ty.is_number()) => return Err(undefined(name, &args)),
            ("stddev" | "stddev_samp", 1) => stddev::stddev_udaf(),
            ("stddev_pop", 1) => stddev::stddev_pop_udaf(),
            ("variance" | "var_samp", 1) => variance::var_samp_udaf(),
            ("var_pop", 1) => variance::var_pop_udaf(),
            ("corr", 2) => correlation::corr_udaf(),
            ("covar_samp", 2) => covariance::covar_samp_udaf(),
            ("covar_pop", 2) => covariance::covar_pop_udaf(),
            _ => return Err(undefined(name, &args)),
        };
        if let (false, [value]) = (over.distinct, &args[..])
            && value.ty.digits().is_some()
        {
            return self.exact_spread(name, value, over);
        } else if over.distinct || over.window.as_ref().is_some_and(Window::moves) {
            fail!(NOT_SUPPORTED, "{name} is not supported with DISTINCT, or for floats over a frame whose start moves");
        }

        let doubles = args.into_iter().map(|arg| self.convert(arg, Type::Double)).collect::<Result<_>>()?;
        Ok(Typed::new(over.apply(function, exprs(doubles)), Type::Double))
    }

    /// The variance or the standard deviation of integers or decimals, from exact sums: as doubles, large values that
    /// lie close together would lose all their differences.
    fn exact_spread(&self, name: &str, value: &Typed, over: &Aggregation) -> Result<Typed> {
        // The sum of the squares of such numbers cannot wrap.
        const DIGITS: u8 = 32;
        let (whole, scale) = value.ty.digits().map_or((0, 0), |(whole, scale)| (whole, scale.min(FREE_SCALE + 2)));
        let narrow = self.convert(self.copy(value)?, decimal(whole.min(DIGITS - scale), scale))?;
        let wide = |expr, scale: u8| cast(expr, DataType::Decimal256(DIGITS, scale as i8));
        let (count, value) = (over.count(value.expr.clone()).expr, wide(narrow.expr, scale));
        let sum = |value| over.apply(library::sum::sum_udaf(), vec![value]);
        let spread = wide(count.clone(), 0) * sum(value.clone() * value.clone()) - sum(value.clone()) * sum(value);
        let count = cast(count, DataType::Float64);
        let others = count.clone() - lit(if name.ends_with("_pop") { 0.0 } else { 1.0 });
        let variance =
            case(vec![(others.clone().gt(lit(0.0)), cast(spread, DataType::Float64) / (count * others))], None);
        let variance = Typed::new(variance, Type::Double);
        self.cast(
            if name.starts_with("stddev") { self.call("sqrt", vec![variance])? } else { variance },
            Target::Numeric,
        )
    }

    /// DataFusion's sum wraps, so it is given a type in which it cannot.
    fn sum(&self, value: Typed, over: &Aggregation) -> Result<Typed> {
        let (ty, sum) = (value.ty, |value| over.apply(library::sum::sum_udaf(), vec![value]));
        match ty.digits() {
            Some(_) if ty.is_integer() && ty != Type::BigInt => {
                Ok(Typed::new(sum(self.convert(value, Type::BigInt)?.expr), Type::BigInt))
            }
            Some((whole, scale)) if whole + scale + SUM_DIGITS <= MAX_PRECISION => Ok(Typed::new(
                sum(self.convert(value, decimal(whole, scale))?.expr),
                decimal(whole + SUM_DIGITS, scale),
            )),
            Some((_, scale)) => {
                let wide = sum(cast(value.expr, DataType::Decimal256(MAX_PRECISION, scale as i8)));
                Ok(self.kernel("narrow", vec![wide], decimal(MAX_PRECISION, scale), Routine::NarrowSum))
            }
            None if ty == Type::Interval => {
                let part = |index: i32| {
                    let args = vec![self.copy(&value)?.expr, lit(index)];
                    Ok(self.sum(self.kernel("interval_part", args, decimal(19, 0), Routine::IntervalPart), over)?.expr)
                };
                let parts = (0..3).map(part).collect::<Result<_>>()?;
                Ok(self.kernel("interval_of", parts, ty, Routine::IntervalFromParts))
            }
            None => {
                let value = self.convert(value, Type::Double)?.expr;
                let total = match over.distinct {
                    true => self.kernel("float_sum", vec![over.list(value)], Type::Double, Routine::FloatSum),
                    false => Typed::new(over.apply(float_sum(), vec![value]), Type::Double),
                };
                self.convert(total, ty)
            }
        }
    }

    /// A sum over a count, so that a query that asks for all three computes two.
    fn average(&self, value: Typed, over: &Aggregation) -> Result<Typed> {
        let value = if value.ty == Type::Real { self.convert(value, Type::Double)? } else { value };
        let (count, size) = (over.count(value.expr.clone()), value.ty.digits());
        let sum = self.sum(value, over)?;
        let Some((whole, scale)) = size else { return self.arithmetic(sum, Arithmetic::Divide, count) };
        let places = (MAX_PRECISION - whole).clamp(QUOTIENT_DIGITS, FREE_SCALE).max(scale);
        let sum = if sum.ty == Type::BigInt { self.convert(sum, NUMERIC)? } else { sum };
        let args = vec![sum.expr, self.convert(count, NUMERIC)?.expr];
        Ok(self.kernel("avg", args, decimal(whole, places), Routine::Arithmetic(Arithmetic::Divide)))
    }
}
