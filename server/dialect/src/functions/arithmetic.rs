//! Checked arithmetic on whole arrays of integers, floats and decimals.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Datum, PrimitiveArray, Scalar, new_null_array};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::compute::{binary, try_binary};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, i256};
use datafusion::arrow::error::ArrowError;
use keyway_protocol::{MAX_PRECISION, Type};

use super::Body;
use crate::error::Result;
use crate::value::{one_nan, out_of_range};

/// The scale of a decimal whose own scale would depend on its value, such as a quotient.
pub const FREE_SCALE: u8 = 20;

/// PostgreSQL gives a quotient at least this many significant digits.
pub const QUOTIENT_DIGITS: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// The message is written by [`Arithmetic::apply`], which knows the type.
fn overflow() -> ArrowError {
    ArrowError::ArithmeticOverflow(String::new())
}

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%"][self as usize]
    }

    /// Both operands have the result's type, but decimals keep their own scales.
    pub fn body(self) -> Body {
        Body::Arrays(match self {
            Self::Add => |args, ty| Self::Add.apply(args, ty),
            Self::Subtract => |args, ty| Self::Subtract.apply(args, ty),
            Self::Multiply => |args, ty| Self::Multiply.apply(args, ty),
            Self::Divide => |args, ty| Self::Divide.apply(args, ty),
            Self::Remainder => |args, ty| Self::Remainder.apply(args, ty),
        })
    }

    fn apply(self, args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
        let result = match ty {
            Type::Real => zip::<Float32Type>(args, ty, |a, b| {
                self.floats(a.into(), b.into(), |exact| (exact as f32).into()).map(|result| result as f32)
            }),
            Type::Double => zip::<Float64Type>(args, ty, |a, b| self.floats(a, b, |result| result)),
            Type::Decimal { scale, .. } => self.decimals(args, ty, scale),
            _ => self.integers(args),
        };
        result.map_err(|error| match error {
            ArrowError::ArithmeticOverflow(_) => out_of_range(ty),
            other => other.into(),
        })
    }

    fn integers(self, args: &[ArrayRef]) -> Result<ArrayRef, ArrowError> {
        let operation = [numeric::add, numeric::sub, numeric::mul, numeric::div, numeric::rem][self as usize];
        let datum = |array: &ArrayRef| -> Box<dyn Datum> {
            if array.len() == 1 { Box::new(Scalar::new(array.clone())) } else { Box::new(array.clone()) }
        };
        operation(datum(&args[0]).as_ref(), datum(&args[1]).as_ref())
    }

    fn floats(self, a: f64, b: f64, round: impl Fn(f64) -> f64) -> Result<f64, ArrowError> {
        let (result, may_vanish) = match self {
            Self::Add => (a + b, true),
            Self::Subtract => (a - b, true),
            Self::Multiply => (a * b, a == 0.0 || b == 0.0),
            _ if b == 0.0 && !a.is_nan() => return Err(ArrowError::DivideByZero),
            Self::Divide => (a / b, a == 0.0 || b.is_infinite()),
            Self::Remainder => (a % b, true),
        };
        let result = round(result);
        match (result.is_infinite() && a.is_finite() && b.is_finite()) || (result == 0.0 && !may_vanish) {
            true => Err(overflow()),
            false => Ok(one_nan(result)),
        }
    }

    fn decimals(self, args: &[ArrayRef], ty: Type, scale: u8) -> Result<ArrayRef, ArrowError> {
        let [left, right] = [0, 1].map(|index| match args[index].data_type() {
            DataType::Decimal128(_, scale) => *scale as u8,
            _ => 0,
        });
        let [a_unit, b_unit] = [left, right].map(|own| ten_to(scale.saturating_sub(own)));
        let limit = ten_to(MAX_PRECISION).unsigned_abs();
        let fit = |result: Option<i128>| result.filter(|n| n.unsigned_abs() < limit).ok_or_else(overflow);
        let b_unit = if self == Self::Subtract { -b_unit } else { b_unit };
        let short = |n: i128| i128::from(n as i64);
        // Most decimals fit 64 bits, and then no sum or product has more than 38 digits.
        let are_short = || {
            let fits = |array: &ArrayRef| {
                array.as_primitive::<Decimal128Type>().values().iter().fold(true, |all, n| all & (short(*n) == *n))
            };
            args.iter().all(fits)
        };
        match self {
            Self::Add | Self::Subtract if scale <= 18 && are_short() => {
                zip_surely(args, ty, |a, b| short(a) * short(a_unit) + short(b) * short(b_unit))
            }
            Self::Multiply if left + right == scale && are_short() => zip_surely(args, ty, |a, b| short(a) * short(b)),
            Self::Add | Self::Subtract => zip::<Decimal128Type>(args, ty, |a, b| {
                fit(times(a, a_unit).zip(times(b, b_unit)).and_then(|(a, b)| a.checked_add(b)))
            }),
            Self::Multiply if left + right == scale => zip::<Decimal128Type>(args, ty, |a, b| fit(times(a, b))),
            Self::Multiply => {
                let unit = wide_ten_to(left + right - scale).ok_or_else(overflow)?;
                zip::<Decimal128Type>(args, ty, |a, b| fit(rounded(i256::from_i128(a) * i256::from_i128(b), unit)))
            }
            Self::Divide => zip::<Decimal128Type>(args, ty, |a, b| match b {
                0 => Err(ArrowError::DivideByZero),
                _ => fit(quotient((a, left), (b, right), scale)),
            }),
            Self::Remainder => zip::<Decimal128Type>(args, ty, |a, b| {
                let wide = |n, unit| i256::from_i128(n) * i256::from_i128(unit);
                fit(wide(a, a_unit).checked_rem(wide(b, b_unit)).ok_or(ArrowError::DivideByZero)?.to_i128())
            }),
        }
    }
}

/// Applies `operation` to each pair of values that are not NULL.
fn zip<T: ArrowPrimitiveType>(
    args: &[ArrayRef],
    ty: Type,
    operation: impl Fn(T::Native, T::Native) -> Result<T::Native, ArrowError>,
) -> Result<ArrayRef, ArrowError> {
    let (a, b) = (args[0].as_primitive::<T>(), args[1].as_primitive::<T>());
    let result: PrimitiveArray<T> = match (a.len(), b.len()) {
        (1, rows) if a.is_null(0) => return Ok(new_null_array(&ty.to_arrow(), rows)),
        (rows, 1) if b.is_null(0) => return Ok(new_null_array(&ty.to_arrow(), rows)),
        (1, _) => b.try_unary(|b| operation(a.value(0), b))?,
        (_, 1) => a.try_unary(|a| operation(a, b.value(0)))?,
        _ => try_binary(a, b, operation)?,
    };
    Ok(Arc::new(result.with_data_type(ty.to_arrow())))
}

/// Like [`zip`], for an operation that cannot fail.
fn zip_surely(args: &[ArrayRef], ty: Type, operation: impl Fn(i128, i128) -> i128) -> Result<ArrayRef, ArrowError> {
    let (a, b) = (args[0].as_primitive::<Decimal128Type>(), args[1].as_primitive::<Decimal128Type>());
    let result: PrimitiveArray<Decimal128Type> = match (a.values().as_ref(), b.values().as_ref()) {
        (&[first], _) if a.is_valid(0) => b.unary(|b| operation(first, b)),
        (_, &[second]) if b.is_valid(0) => a.unary(|a| operation(a, second)),
        _ if a.len() == b.len() => binary(a, b, operation)?,
        _ => return zip::<Decimal128Type>(args, ty, |a, b| Ok(operation(a, b))),
    };
    Ok(Arc::new(result.with_data_type(ty.to_arrow())))
}

fn ten_to(power: u8) -> i128 {
    10i128.pow(power.into())
}

fn wide_ten_to(power: u8) -> Option<i256> {
    i256::from_i128(10).checked_pow(power.into())
}

/// Most decimals fit 64 bits, and their product then needs no check.
#[inline]
fn times(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// The quotient, with halves rounded away from zero.
fn rounded(dividend: i256, divisor: i256) -> Option<i128> {
    let half = divisor.checked_abs()? >> 1;
    let away = if dividend.is_negative() { dividend.checked_sub(half) } else { dividend.checked_add(half) };
    away?.checked_div(divisor)?.to_i128()
}

/// Rounds where PostgreSQL does, which depends on the operands' sizes, and pads the result to `scale`.
fn quotient(a: (i128, u8), b: (i128, u8), scale: u8) -> Option<i128> {
    let ((a_weight, a_first), (b_weight, b_first)) = (leading_group(a), leading_group(b));
    let weight = a_weight - b_weight - i32::from(a_first <= b_first);
    let places = (i32::from(QUOTIENT_DIGITS) - 4 * weight).clamp(0, scale.into()) as u8;
    let places = places.max(written_scale(a)).max(written_scale(b)).min(scale);
    let dividend = i256::from_i128(a.0).checked_mul(wide_ten_to((places + b.1).saturating_sub(a.1))?)?;
    let divisor = i256::from_i128(b.0).checked_mul(wide_ten_to(a.1.saturating_sub(places + b.1))?)?;
    times(rounded(dividend, divisor)?, ten_to(scale - places))
}

/// The place and the value of a number's first digit in base 10,000.
fn leading_group((unscaled, scale): (i128, u8)) -> (i32, u128) {
    let size = unscaled.unsigned_abs();
    let Some(log) = size.checked_ilog10() else { return (0, 0) };
    let weight = (log as i32 - i32::from(scale)).div_euclid(4);
    let shift = i32::from(scale) + 4 * weight;
    let unit = 10u128.pow(shift.unsigned_abs());
    (weight, if shift < 0 { size * unit } else { size / unit })
}

/// A number's scale without the zeros that padded it to [`FREE_SCALE`].
fn written_scale((unscaled, scale): (i128, u8)) -> u8 {
    match scale < QUOTIENT_DIGITS {
        true => scale,
        false => (0..scale).find(|kept| unscaled % ten_to(scale - kept) == 0).unwrap_or(scale),
    }
}
