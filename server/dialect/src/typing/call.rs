//! Chooses the form of a function that fits its arguments, and types the functions that take any arguments.

use datafusion::functions::core;
use datafusion::logical_expr::{Expr, Operator, lit};
use keyway_protocol::{MAX_PRECISION, Type, Value};

use super::{Aggregation, Target, Typed, Typing, exprs, groupable};
use crate::error::{Failure, Result, failure};
use crate::functions::arithmetic::Arithmetic;
use crate::functions::convert::decimal;
use crate::functions::{self, Function, NUMERIC, Routine, datetime};
use crate::steps::case;

/// The functions that are typed here, and not listed with their parameters.
pub const SPECIAL_FUNCTIONS: &[&str] = &[
    "coalesce",
    "nullif",
    "greatest",
    "least",
    "concat",
    "concat_ws",
    "mod",
    "pi",
    "date",
    "to_json",
    "json_build_array",
];

/// Computed in doubles, though PostgreSQL computes them in decimals when it is given decimals.
const APPROXIMATED: &[&str] = &["power", "sqrt", "exp", "ln", "log", "log10"];

pub(super) fn undefined(name: &str, args: &[Typed]) -> Failure {
    let types: Vec<_> = args.iter().map(Typed::type_name).collect();
    match is_operator(name) {
        true => failure!(UNKNOWN_FUNCTION, "there is no operator {name} for {}", types.join(" and ")),
        false => failure!(UNKNOWN_FUNCTION, "there is no function {name}({})", types.join(", ")),
    }
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic)
}

/// How far an argument is from a parameter's type, if it may be converted unasked.
fn distance(function: &Function, args: &[Typed], index: usize) -> Option<u32> {
    use Type::*;
    let (arg, parameter, operator) = (&args[index], function.parameters[index], is_operator(function.name));
    Some(match (arg.ty, parameter) {
        _ if arg.untyped && operator && args.iter().any(|other| !other.untyped && other.ty == parameter) => 0,
        (_, Text) if arg.untyped => 1,
        (_, Double | TimestampTz) if arg.untyped => 2,
        _ if arg.untyped => 3,
        (Decimal { .. }, NUMERIC) => 0,
        (from, to) if from == to || function.takes_as_it_is(from, to) => 0,
        (TinyInt, SmallInt) | (TinyInt | SmallInt, Int) | (Real, Double) => 1,
        (TinyInt | SmallInt | Int, BigInt) => 2,
        (from, Double) if from.is_number() => 3,
        (from, NUMERIC) if from.is_integer() => 4,
        (Date, Timestamp) => 2 - u32::from(operator),
        (Date, TimestampTz) => 1 + u32::from(operator),
        (Timestamp, TimestampTz) => 3,
        _ => return None,
    })
}

impl Typing {
    /// Calls a listed function or operator.
    pub fn call(&self, name: &str, args: Vec<Typed>) -> Result<Typed> {
        let listed = functions::listed_name(name);
        let takes = |function: &Function| {
            function.parameters.len().checked_sub(args.len()).is_some_and(|n| n <= function.optional)
        };
        let best = functions::all()
            .filter(|function| function.name == listed && takes(function))
            .filter_map(|function| {
                Some(((0..args.len()).map(|index| distance(function, &args, index)).sum::<Option<u32>>()?, function))
            })
            .min_by_key(|(distance, _)| *distance);
        let Some((_, function)) = best else { return Err(undefined(name, &args)) };
        let in_decimals = APPROXIMATED.contains(&listed)
            && !args.iter().any(|arg| arg.ty.is_float())
            && (args.iter().any(|arg| matches!(arg.ty, Type::Decimal { .. })) || (listed, args.len()) == ("log", 2));
        let args = args.into_iter().zip(function.parameters).map(|(arg, &parameter)| match parameter {
            NUMERIC => self.cast(arg, Target::Numeric),
            _ if function.takes_as_it_is(arg.ty, parameter) => Ok(arg),
            _ => self.convert(arg, parameter),
        });
        let args = args.collect::<Result<Vec<_>>>()?;
        let returns =
            if function.returns == NUMERIC { self.decimal_returned(listed, &args)? } else { function.returns };
        let result = self.kernel(listed, exprs(args), returns, Routine::listed(function));
        if in_decimals { self.cast(result, Target::Numeric) } else { Ok(result) }
    }

    fn decimal_returned(&self, name: &str, args: &[Typed]) -> Result<Type> {
        let (whole, scale) = args[0].ty.digits().unwrap_or_default();
        Ok(match (name, args.get(1)) {
            ("extract", _) => match self.constant(&args[0], "the field of EXTRACT")? {
                Value::Text(field) => decimal(18, datetime::field_scale(datetime::unit(&field)?)),
                _ => decimal(18, 6),
            },
            ("abs", _) => args[0].ty,
            ("sign", _) => decimal(1, 0),
            (_, None) => decimal(whole + 1, 0),
            (_, Some(places)) if places.is_constant() => {
                let places = self.count(places.clone(), "the number of places")?.unwrap_or(0);
                let most = scale.max(MAX_PRECISION.saturating_sub(whole + 1));
                decimal(whole + 1, places.clamp(0, most.into()) as u8)
            }
            _ => decimal(whole + 1, scale),
        })
    }

    /// Calls any function of single rows.
    pub fn function(&self, name: &str, mut args: Vec<Typed>) -> Result<Typed> {
        match (name, args.len()) {
            ("coalesce", 1..) => {
                let mut values = self.unify(args, "COALESCE")?;
                let last = values.remove(values.len() - 1);
                let branches = values.into_iter().map(|value| Ok((self.copy(&value)?.expr.is_not_null(), value.expr)));
                let branches = branches.collect::<Result<Vec<_>>>()?;
                Ok(if branches.is_empty() { last } else { Typed::new(case(branches, Some(last.expr)), last.ty) })
            }
            ("nullif", 2) => self.nullif(args.remove(0), args.remove(0)),
            ("greatest" | "least", 1..) => {
                let values = self.unify(args, name)?;
                let (ty, function) = (values[0].ty, if name == "least" { core::least() } else { core::greatest() });
                if ty != Type::Interval {
                    return groupable(&values[0]).map(|()| Typed::new(function.call(exprs(values)), ty));
                }
                Aggregation::by_rank(values, |ranks| function.call(ranks))
            }
            ("concat", 1..) => self.concat_ws([vec![Typed::literal(&"".into())], args].concat()),
            ("concat_ws", 2..) if args[0].ty == Type::Text => self.concat_ws(args),
            ("mod", 2) => self.arithmetic(args.remove(0), Arithmetic::Remainder, args.remove(0)),
            ("pi", 0) => Ok(Typed::literal(&std::f64::consts::PI.into())),
            ("date", 1) => self.cast(args.remove(0), Target::Plain(Type::Date)),
            ("to_json", 1) => Ok(self.json(args.remove(0))),
            ("json_build_array", 0) => Ok(Typed::new(lit("[]"), Type::Json)),
            ("json_build_array", _) => {
                let items = args.into_iter().map(|arg| self.json(arg).expr).collect();
                Ok(self.kernel(name, items, Type::Json, Routine::JsonArray))
            }
            _ => self.call(name, args),
        }
    }

    pub(super) fn json(&self, value: Typed) -> Typed {
        match value.ty {
            Type::Json => value,
            _ => self.kernel("to_json", vec![value.expr], Type::Json, Routine::ToJson),
        }
    }

    /// The result has the type in which `=` takes its left operand.
    fn nullif(&self, value: Typed, other: Typed) -> Result<Typed> {
        let value = match (value.ty.digits(), other.ty) {
            (Some(_), Type::Real | Type::Double) => self.cast(value, Target::Plain(Type::Double))?,
            (Some(_), Type::Decimal { .. }) => self.cast(value, Target::Numeric)?,
            _ => self.adopt(value, other.ty)?,
        };
        let equal = self.compare(self.copy(&value)?, Operator::Eq, other)?;
        Ok(Typed::new(case(vec![(equal, Typed::null(value.ty)?.expr)], Some(value.expr)), value.ty))
    }

    fn concat_ws(&self, args: Vec<Typed>) -> Result<Typed> {
        let text = |arg: Typed| -> Result<Expr> {
            // Here a boolean is `t` or `f`, though its cast is `true` or `false`.
            let target = if arg.ty == Type::Boolean { Target::Varchar(1) } else { Target::Plain(Type::Text) };
            Ok(self.cast(arg, target)?.expr)
        };
        let texts = args.into_iter().map(text).collect::<Result<_>>()?;
        Ok(self.kernel("concat_ws", texts, Type::Text, Routine::ConcatWs))
    }
}
