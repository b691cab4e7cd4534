//! Numbers of any type as integers, floats and `SQL_NUMERIC_STRUCT`.

use keyway::protocol::MAX_PRECISION;
use keyway::{Decimal, Error, Result, SqlState, Type, Value};

use super::{invalid_text, restricted};

#[derive(Clone, Copy)]
pub enum Number {
    Exact(Decimal),
    Real(f32),
    Double(f64),
    /// Text with more digits than a decimal holds: those that it does hold, and the nearest double.
    Cut(Decimal, f64),
}

impl Number {
    #[inline]
    pub fn of(value: &Value) -> Result<Number> {
        match *value {
            Value::Boolean(yes) => Ok(Number::Exact(Decimal { unscaled: yes.into(), scale: 0 })),
            Value::Real(real) => Ok(Number::Real(real)),
            Value::Double(double) => Ok(Number::Double(double)),
            Value::Text(ref text) => Number::parse(text),
            Value::Interval(interval) => Err(invalid_text(&interval.to_string(), "a number")),
            _ => value.exact_number().map(Number::Exact).ok_or_else(|| restricted(value, "a number")),
        }
    }

    fn parse(text: &str) -> Result<Number> {
        match text.trim_ascii().parse().map(Value::Decimal).or_else(|_| Value::parse(text, Type::Double)) {
            Ok(Value::Double(double)) => Ok(match leading_digits(text.trim_ascii()) {
                Some((decimal, true)) => Number::Exact(decimal),
                Some((decimal, false)) => Number::Cut(decimal, double),
                None => Number::Double(double),
            }),
            Ok(value) => Number::of(&value),
            Err(error) if error.state() == SqlState::OUT_OF_RANGE => Err(error),
            Err(_) => Err(invalid_text(text, "a number")),
        }
    }

    pub fn value(self) -> Value<'static> {
        match self {
            Number::Exact(decimal) => decimal.into(),
            Number::Real(real) => real.into(),
            Number::Double(double) | Number::Cut(_, double) => double.into(),
        }
    }

    #[cold]
    pub fn out_of_range(self, target: impl std::fmt::Display) -> Error {
        SqlState::OUT_OF_RANGE.error(format!("{} does not fit {target}", self.value()))
    }

    /// The whole part if it is within a range, and whether that is all of the number.
    #[inline]
    pub fn whole(self, least: i128, most: i128) -> Result<(i128, bool)> {
        let whole = match self {
            Number::Exact(Decimal { unscaled, scale: 0 }) => Some((unscaled, true)),
            Number::Exact(decimal) => truncate(decimal, 0),
            Number::Cut(decimal, _) => truncate(decimal, 0).map(|(whole, _)| (whole, false)),
            _ => Some(self.double()).filter(|double| double.is_finite()).map(|n| (n as i128, n.fract() == 0.0)),
        };
        let whole = whole.filter(|(whole, _)| (least..=most).contains(whole));
        whole.ok_or_else(|| self.out_of_range(format_args!("the range {least} to {most}")))
    }

    /// Like [`Self::whole`], for an integer of a size.
    #[inline]
    pub fn integer(self, bytes: u8, signed: bool) -> Result<(i128, bool)> {
        let count = 1i128 << (8 * bytes);
        if signed { self.whole(-count / 2, count / 2 - 1) } else { self.whole(0, count - 1) }
    }

    /// Like [`Self::whole`], for a number from 0 to below 2.
    pub fn bit(self) -> Result<(bool, bool)> {
        if self.double() < 0.0 {
            return Err(self.out_of_range("a bit"));
        }
        self.whole(0, 1).map(|(whole, exact)| (whole == 1, exact))
    }

    #[inline]
    pub fn double(self) -> f64 {
        match self {
            Number::Exact(decimal) => decimal.to_f64(),
            Number::Real(real) => real.into(),
            Number::Double(double) | Number::Cut(_, double) => double,
        }
    }

    pub fn real(self) -> Result<f32> {
        let (double, real) = (self.double(), self.double() as f32);
        let lost = real.is_finite() != double.is_finite() || (real == 0.0) != (double == 0.0);
        if lost { Err(self.out_of_range("a real")) } else { Ok(real) }
    }

    /// Also says whether that is all of the number. A float gives the digits that it prints as.
    #[inline]
    pub fn decimal(self) -> Result<(Decimal, bool)> {
        match self {
            Number::Exact(decimal) => Ok((decimal, true)),
            Number::Cut(decimal, _) => Ok((decimal, false)),
            _ => leading_digits(&self.value().to_string()).ok_or_else(|| self.out_of_range("a numeric")),
        }
    }
}

/// As much of a float's text as a decimal holds, and whether that is all. `None` unless the whole part fits.
fn leading_digits(text: &str) -> Option<(Decimal, bool)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.trim_start_matches(['-', '+']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches('0');
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let excess = (scale.max(digits.len() as i64) - i64::from(MAX_PRECISION)).max(0);
    let (kept, dropped) = digits.split_at_checked(digits.len().saturating_sub(excess as usize))?;
    let sign = &mantissa[..mantissa.len() - unsigned.len()];
    let decimal = format!("{sign}0{kept}e{}", excess - scale).parse().ok()?;
    Some((decimal, dropped.bytes().all(|digit| digit == b'0')))
}

/// The unscaled value at another scale, cut towards zero, and whether that lost nothing. `None` on overflow.
pub fn truncate(decimal: Decimal, scale: u8) -> Option<(i128, bool)> {
    if scale == decimal.scale {
        return Some((decimal.unscaled, true));
    }
    let (floor, exact) = decimal.floor(scale)?;
    Some((floor + i128::from(!exact && floor < 0), exact))
}

/// `SQL_NUMERIC_STRUCT`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Numeric {
    precision: u8,
    scale: i8,
    /// 1 if positive, 0 if negative.
    sign: u8,
    magnitude: [u8; 16],
}

impl Numeric {
    /// Also says whether the scale kept every digit.
    pub fn new(decimal: Decimal, precision: u8, scale: u8) -> Result<(Numeric, bool)> {
        let fits = |(unscaled, _): &(i128, bool)| Decimal { unscaled: *unscaled, scale: 0 }.precision() <= precision;
        let (unscaled, exact) = truncate(decimal, scale)
            .filter(fits)
            .ok_or_else(|| Number::Exact(decimal).out_of_range(Type::Decimal { precision, scale }))?;
        let (sign, magnitude) = ((unscaled >= 0).into(), unscaled.unsigned_abs().to_le_bytes());
        Ok((Numeric { precision, scale: scale as i8, sign, magnitude }, exact))
    }

    /// A descriptor's scale, where the application set one, comes before the struct's own.
    pub fn decimal(self, scale: Option<i16>) -> Result<Decimal> {
        let scale = scale.unwrap_or(self.scale.into());
        let decimal = || {
            let magnitude = i128::try_from(u128::from_le_bytes(self.magnitude)).ok()?;
            let magnitude = magnitude.checked_mul(10i128.checked_pow(scale.min(0).unsigned_abs().into())?)?;
            let unscaled = if self.sign == 0 { -magnitude } else { magnitude };
            Some(Decimal { unscaled, scale: scale.max(0).try_into().ok()? })
        };
        decimal()
            .filter(|decimal| decimal.precision() <= MAX_PRECISION)
            .ok_or_else(|| SqlState::OUT_OF_RANGE.error(format!("the numeric needs more than {MAX_PRECISION} digits")))
    }
}
