//! Exact decimal numbers of up to 38 digits.

use std::fmt;
use std::str::FromStr;

use crate::{Error, MAX_PRECISION, Result, SqlState};

/// `unscaled` × 10<sup>-scale</sup>. Equality minds the scale: 1.0 is not 1.00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decimal {
    pub unscaled: i128,
    pub scale: u8,
}

impl Decimal {
    /// The fewest digits that hold the number at its scale.
    #[inline]
    pub fn precision(self) -> u8 {
        let size = self.unscaled.unsigned_abs();
        let log = u64::try_from(size).map_or_else(|_| size.ilog10(), |size| (size | 1).ilog10());
        (log as u8 + 1).max(self.scale)
    }

    /// The unscaled value at another scale, rounded down, and whether that lost nothing. `None` on overflow.
    pub fn floor(self, scale: u8) -> Option<(i128, bool)> {
        Some(match 10i128.checked_pow(scale.abs_diff(self.scale).into()) {
            factor if scale >= self.scale => (self.unscaled.checked_mul(factor?)?, true),
            Some(factor) => (self.unscaled.div_euclid(factor), self.unscaled % factor == 0),
            // Every digit is dropped.
            None => (self.unscaled.signum().min(0), self.unscaled == 0),
        })
    }

    /// The number at another scale, with halves rounded away from zero. `None` on overflow.
    pub fn round(self, scale: u8) -> Option<Decimal> {
        let unscaled = match 10i128.checked_pow(scale.abs_diff(self.scale).into()) {
            factor if scale >= self.scale => self.unscaled.checked_mul(factor?)?,
            Some(factor) => self.unscaled / factor + (self.unscaled % factor) / (factor / 2),
            None => 0,
        };
        Some(Decimal { unscaled, scale })
    }

    /// Writes the number's text at the end of `buffer`, if it fits, and gives that part.
    #[inline]
    pub fn print(self, buffer: &mut [u8]) -> Option<&[u8]> {
        let (size, scale) = (self.unscaled.unsigned_abs(), usize::from(self.scale));
        let (sign, whole) = (usize::from(self.unscaled < 0), (usize::from(self.precision()) - scale).max(1));
        let start = buffer.len().checked_sub(sign + whole + usize::from(scale > 0) + scale)?;
        let (before, after) = buffer[start..].split_at_mut(sign + whole);
        let mut rest = size;
        if let [point, fraction @ ..] = after {
            (*point, rest) = (b'.', last_digits(size, fraction));
        }
        before[0] = b'-';
        last_digits(rest, &mut before[sign..]);
        Some(&buffer[start..])
    }

    #[inline]
    pub(super) fn write(self, f: &mut impl fmt::Write) -> fmt::Result {
        ascii(f, self.print(&mut [0; "-0.".len() + u8::MAX as usize]))
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        // Both operands are exact here, so the one division rounds correctly.
        if self.unscaled.unsigned_abs() < 1 << 53 && self.scale <= 22 {
            self.unscaled as f64 / 10u128.pow(self.scale.into()) as f64
        } else {
            self.to_string().parse().expect("a decimal's text is a number")
        }
    }
}

#[inline]
pub(super) fn ascii(f: &mut impl fmt::Write, text: Option<&[u8]>) -> fmt::Result {
    f.write_str(text.and_then(|text| std::str::from_utf8(text).ok()).ok_or(fmt::Error)?)
}

/// Fills `out` with the last digits of a number, and gives the number without them.
#[inline(always)]
pub(super) fn last_digits(mut number: u128, out: &mut [u8]) -> u128 {
    // Dividing 128 bits takes many times as long.
    let Ok(mut short) = u64::try_from(number) else {
        out.iter_mut().rev().for_each(|digit| (*digit, number) = (b'0' + (number % 10) as u8, number / 10));
        return number;
    };
    let (odd, pairs) = out.as_rchunks_mut();
    for pair in pairs.iter_mut().rev() {
        let two = (short % 100) as u8;
        (*pair, short) = ([b'0' + two / 10, b'0' + two % 10], short / 100);
    }
    if let [digit] = odd {
        (*digit, short) = (b'0' + (short % 10) as u8, short / 10);
    }
    short.into()
}

impl FromStr for Decimal {
    type Err = Error;

    /// Reads a sign, digits, a point and an exponent, and keeps the scale that is written.
    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        Decimal::short(text).map_or_else(|| Decimal::any(text), Ok)
    }
}

impl Decimal {
    /// The commonest form, in one pass: a few digits, and perhaps a minus sign and a point.
    #[inline]
    fn short(text: &str) -> Option<Decimal> {
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let (mut size, mut scale) = (0i64, None);
        for (place, &byte) in Some(digits).filter(|it| (1..=18).contains(&it.len()))?.iter().enumerate() {
            match byte {
                b'0'..=b'9' => size = size * 10 + i64::from(byte - b'0'),
                b'.' if scale.is_none() && place > 0 => scale = Some((digits.len() - place - 1) as u8),
                _ => return None,
            }
        }
        Some(Decimal {
            unscaled: if digits.len() < text.len() { -size } else { size }.into(),
            scale: scale.unwrap_or(0),
        })
    }

    fn any(text: &str) -> Result<Self> {
        let invalid = || SqlState::INVALID_TEXT.error(format!("{text:?} is not a number"));
        let too_long = || SqlState::OUT_OF_RANGE.error(format!("{text} needs more than {MAX_PRECISION} digits"));
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().map_err(|_| invalid())?),
            None => (text, 0),
        };
        let digits = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let mut digits = whole.bytes().chain(fraction.bytes());
        if whole.len() + fraction.len() == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
            return Err(invalid());
        }
        let scale = fraction.len() as i64 - i64::from(exponent);
        let decimal = digits
            .try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
            .and_then(|sum| sum.checked_mul(10i128.checked_pow(u32::try_from((-scale).max(0)).ok()?)?))
            .and_then(|size| {
                let unscaled = if mantissa.starts_with('-') { -size } else { size };
                Some(Decimal { unscaled, scale: u8::try_from(scale.max(0)).ok()? })
            });
        decimal.filter(|decimal| decimal.precision() <= MAX_PRECISION).ok_or_else(too_long)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f)
    }
}
