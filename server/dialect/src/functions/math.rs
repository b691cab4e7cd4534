//! Functions of numbers, and the operators on their bits.

use keyway_protocol::Type::{BigInt, Double, Int, Real, SmallInt};
use keyway_protocol::{Decimal, Value};

use super::{Call, NUMERIC, functions};
use crate::error::{Result, fail};
use crate::value::out_of_range;

functions! {
    "-"(Double) -> Double = |c| Ok((-c.float(0)).into()),
    "-"(Real) -> Real = |c| Ok((-c.float(0) as f32).into()),
    "abs"(Double) -> Double = |c| Ok(c.float(0).abs().into()),
    "abs"(Real) -> Real = |c| Ok((c.float(0).abs() as f32).into()),
    "abs"(SmallInt) -> SmallInt = abs,
    "abs"(Int) -> Int = abs,
    "abs"(BigInt) -> BigInt = abs,
    "abs"(NUMERIC) -> NUMERIC = |c| Ok(Decimal { unscaled: c.decimal(0).unscaled.abs(), ..c.decimal(0) }.into()),
    "sign"(Double) -> Double = |c| Ok(f64::from(i8::from(c.float(0) > 0.0) - i8::from(c.float(0) < 0.0)).into()),
    "sign"(NUMERIC) -> NUMERIC = |c| Ok((c.decimal(0).unscaled.signum() as i32).into()),
    "ceil"(Double) -> Double = |c| Ok(c.float(0).ceil().into()),
    "ceil"(NUMERIC) -> NUMERIC = |c| cut(c, |rest, _| i128::from(rest > 0)),
    "floor"(Double) -> Double = |c| Ok(c.float(0).floor().into()),
    "floor"(NUMERIC) -> NUMERIC = |c| cut(c, |rest, _| -i128::from(rest < 0)),
    "round"(Double) -> Double = |c| Ok(c.float(0).round_ties_even().into()),
    "round"(NUMERIC, BigInt; 1) -> NUMERIC = |c| cut(c, |rest, unit| rest / (unit / 2)),
    "trunc"(Double) -> Double = |c| Ok(c.float(0).trunc().into()),
    "trunc"(NUMERIC, BigInt; 1) -> NUMERIC = |c| cut(c, |_, _| 0),
    "gcd"(Int, Int) -> Int = |c| whole(gcd(c)),
    "gcd"(BigInt, BigInt) -> BigInt = |c| whole(gcd(c)),
    "lcm"(Int, Int) -> Int = lcm,
    "lcm"(BigInt, BigInt) -> BigInt = lcm,
    "width_bucket"(Double, Double, Double, BigInt) -> Int = width_bucket,
    "width_bucket"(NUMERIC, NUMERIC, NUMERIC, BigInt) -> Int = width_bucket,

    "power"(Double, Double) -> Double = power,
    "sqrt"(Double) -> Double = |c| match c.float(0) {
        n if n < 0.0 => fail!(INVALID_POWER, "cannot take the square root of a negative number"),
        n => Ok(n.sqrt().into()),
    },
    "cbrt"(Double) -> Double = |c| Ok(c.float(0).cbrt().into()),
    "exp"(Double) -> Double = |c| in_range(c.float(0).exp(), c.float(0).is_finite()),
    "ln"(Double) -> Double = |c| Ok(positive(c.float(0))?.ln().into()),
    "log"(Double) -> Double = |c| Ok(positive(c.float(0))?.log10().into()),
    "log10"(Double) -> Double = |c| Ok(positive(c.float(0))?.log10().into()),
    "log"(Double, Double) -> Double = |c| match (positive(c.float(0))?, positive(c.float(1))?) {
        (1.0, _) => fail!(DIVISION_BY_ZERO, "division by zero"),
        // PostgreSQL works in decimals here, and finds a whole power exactly.
        (base, n) if base.powf(n.log(base).round()) == n => Ok(n.log(base).round().into()),
        (base, n) => Ok(n.log(base).into()),
    },
    "degrees"(Double) -> Double = |c| Ok((c.float(0) / 1f64.to_radians()).into()),
    "radians"(Double) -> Double = |c| Ok(c.float(0).to_radians().into()),
    "sin"(Double) -> Double = |c| defined(c, f64::sin),
    "cos"(Double) -> Double = |c| defined(c, f64::cos),
    "tan"(Double) -> Double = |c| defined(c, f64::tan),
    "cot"(Double) -> Double = |c| defined(c, |n| 1.0 / n.tan()),
    "asin"(Double) -> Double = |c| defined(c, f64::asin),
    "acos"(Double) -> Double = |c| defined(c, f64::acos),
    "atan"(Double) -> Double = |c| defined(c, f64::atan),
    "atan2"(Double, Double) -> Double = |c| Ok(c.float(0).atan2(c.float(1)).into()),
    "sinh"(Double) -> Double = |c| defined(c, f64::sinh),
    "cosh"(Double) -> Double = |c| defined(c, f64::cosh),
    "tanh"(Double) -> Double = |c| defined(c, f64::tanh),

    "&"(Int, Int) -> Int = |c| Ok((c.int(0) & c.int(1)).into()),
    "&"(BigInt, BigInt) -> BigInt = |c| Ok((c.int(0) & c.int(1)).into()),
    "|"(Int, Int) -> Int = |c| Ok((c.int(0) | c.int(1)).into()),
    "|"(BigInt, BigInt) -> BigInt = |c| Ok((c.int(0) | c.int(1)).into()),
    "#"(Int, Int) -> Int = |c| Ok((c.int(0) ^ c.int(1)).into()),
    "#"(BigInt, BigInt) -> BigInt = |c| Ok((c.int(0) ^ c.int(1)).into()),
    "<<"(SmallInt, Int) -> SmallInt = |c| Ok(((c.int(0) as i32).wrapping_shl(c.int(1) as u32) as i16).into()),
    "<<"(Int, Int) -> Int = |c| Ok((c.int(0) as i32).wrapping_shl(c.int(1) as u32).into()),
    "<<"(BigInt, Int) -> BigInt = |c| Ok(c.int(0).wrapping_shl(c.int(1) as u32).into()),
    ">>"(Int, Int) -> Int = |c| Ok((c.int(0) as i32).wrapping_shr(c.int(1) as u32).into()),
    ">>"(BigInt, Int) -> BigInt = |c| Ok(c.int(0).wrapping_shr(c.int(1) as u32).into()),
}

fn whole(value: i128) -> Result<Value<'static>> {
    Ok(i64::try_from(value).map_err(|_| out_of_range(BigInt))?.into())
}

fn abs(call: Call<'_>) -> Result<Value<'_>> {
    whole(i128::from(call.int(0)).abs())
}

/// Cuts a decimal after so many places. `carry` is given what is cut off and the last kept place's unit.
fn cut(call: Call<'_>, carry: fn(i128, i128) -> i128) -> Result<Value<'_>> {
    let Decimal { unscaled, scale } = call.decimal(0);
    let dropped = i64::from(scale).saturating_sub(call.int(1));
    if dropped <= 0 {
        return Ok(call.decimal(0).into());
    }
    let Some(unit) = 10i128.checked_pow(dropped.min(100) as u32) else { return Ok(0.into()) };
    let kept = unscaled / unit + carry(unscaled % unit, unit);
    let zeros = 10i128.pow((dropped - i64::from(scale)).max(0) as u32);
    let unscaled = kept.checked_mul(zeros).ok_or_else(|| out_of_range(call.returns))?;
    Ok(Decimal { unscaled, scale: call.int(1).max(0) as u8 }.into())
}

fn gcd(call: Call<'_>) -> i128 {
    let (mut a, mut b) = (i128::from(call.int(0)).abs(), i128::from(call.int(1)).abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn lcm(call: Call<'_>) -> Result<Value<'_>> {
    whole((i128::from(call.int(0)) * i128::from(call.int(1))).abs() / gcd(call).max(1))
}

fn width_bucket(call: Call<'_>) -> Result<Value<'_>> {
    let count = call.int(3);
    let invalid = || fail!(INVALID_BUCKET, "width_bucket needs a positive count and two finite bounds that differ");
    let bucket = if call.args[0].exact_number().is_some() {
        let scale = (0..3).map(|index| call.decimal(index).scale).max().unwrap_or(0);
        let at = |index: usize| call.decimal(index).round(scale).map(|n| n.unscaled);
        let from_low = |index| at(index)?.checked_sub(at(1)?);
        let spread = from_low(0).and_then(|offset| offset.checked_mul(count.into())).zip(from_low(2));
        match spread.ok_or_else(|| out_of_range(NUMERIC))? {
            (_, 0) => return invalid(),
            (offset, range) => (offset * range.signum()).div_euclid(range.abs()),
        }
    } else {
        let range = call.float(2) - call.float(1);
        if range == 0.0 || !range.is_finite() || call.float(0).is_nan() {
            return invalid();
        }
        (count as f64 * ((call.float(0) - call.float(1)) / range)).floor() as i128
    };
    if count <= 0 { invalid() } else { whole(bucket.clamp(-1, count.into()) + 1) }
}

fn power(call: Call<'_>) -> Result<Value<'_>> {
    let (base, exponent) = (call.float(0), call.float(1));
    if base == 0.0 && exponent < 0.0 {
        fail!(INVALID_POWER, "zero cannot be raised to a negative power");
    } else if base < 0.0 && exponent.is_finite() && exponent.fract() != 0.0 {
        fail!(INVALID_POWER, "a negative number cannot be raised to a fractional power");
    }
    in_range(base.powf(exponent), base != 0.0 && base.is_finite() && exponent.is_finite())
}

/// Refuses infinity or zero where the true result is neither.
fn in_range(result: f64, ordinary: bool) -> Result<Value<'static>> {
    if ordinary && (result.is_infinite() || result == 0.0) { Err(out_of_range(Double)) } else { Ok(result.into()) }
}

fn positive(value: f64) -> Result<f64> {
    if value <= 0.0 {
        fail!(INVALID_LOGARITHM, "cannot take the logarithm of zero or a negative number");
    }
    Ok(value)
}

fn defined(call: Call<'_>, function: fn(f64) -> f64) -> Result<Value<'_>> {
    match function(call.float(0)) {
        result if result.is_nan() && !call.float(0).is_nan() => {
            fail!(OUT_OF_RANGE, "{} is outside the function's domain", call.args[0])
        }
        result => Ok(result.into()),
    }
}
