//! PostgreSQL's binary `numeric`: a sign, and groups of four decimal digits.

use std::fmt;

use keyway_protocol::{Result, Type};

use crate::database::network::{Sink, garbled};

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;

const POWERS: [u128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

struct Numeric<'a> {
    sign: u16,
    /// The power of 10,000 that the first group counts.
    weight: i32,
    /// Neither the first nor the last is zero.
    groups: &'a [[u8; 2]],
}

/// The sink is one of decimals.
#[inline]
pub fn decode(bytes: &[u8], sink: &mut Sink) -> Result<()> {
    let ([_count, weight, sign, _places, groups @ ..], Type::Decimal { precision, scale }) =
        (bytes.as_chunks().0, sink.ty)
    else {
        return Err(garbled());
    };
    let number = Numeric { sign: u16::from_be_bytes(*sign), weight: i16::from_be_bytes(*weight).into(), groups };
    match (number.sign, number.size(scale).filter(|size| *size < POWERS[usize::from(precision)])) {
        (POSITIVE, Some(size)) => sink.fixed(size as i128),
        (NEGATIVE, Some(size)) => sink.fixed(-(size as i128)),
        _ => return Err(sink.misfit(number)),
    }
    Ok(())
}

impl Numeric<'_> {
    /// Its magnitude times 10<sup>scale</sup>, if that is whole.
    #[inline]
    fn size(&self, scale: u8) -> Option<u128> {
        let Some((last, leading)) = self.groups.split_last() else { return Some(0) };
        let append = |sum: u128, factor: u128, digits: u16| sum.checked_mul(factor)?.checked_add(digits.into());
        let sum = leading.iter().try_fold(0, |sum, group| append(sum, 10_000, u16::from_be_bytes(*group)))?;
        let last = u16::from_be_bytes(*last);
        // Each divisor is a constant, and so costs no division.
        let cut = |divisor: u16| append(sum, (10_000 / divisor).into(), last / divisor).filter(|_| last % divisor == 0);
        match 4 * (self.weight - leading.len() as i32) + i32::from(scale) {
            zeros @ 0.. => cut(1)?.checked_mul(*POWERS.get(zeros as usize)?),
            -1 => cut(10),
            -2 => cut(100),
            -3 => cut(1000),
            _ => None,
        }
    }
}

impl fmt::Display for Numeric<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.sign {
            POSITIVE => "",
            NEGATIVE => "-",
            INFINITY => return f.write_str("Infinity"),
            NEGATIVE_INFINITY => return f.write_str("-Infinity"),
            _ => return f.write_str("NaN"),
        };
        let group = |at: i32| usize::try_from(at).ok().and_then(|at| self.groups.get(at)).unwrap_or(&[0; 2]);
        let digits = |at| format!("{:04}", u16::from_be_bytes(*group(at)));
        let whole = String::from_iter((0..=self.weight).map(digits));
        let fraction = String::from_iter((self.weight + 1..self.groups.len() as i32).map(digits));
        let point = if fraction.is_empty() { "" } else { "." };
        write!(f, "{sign}{:0>1}{point}{}", whole.trim_start_matches('0'), fraction.trim_end_matches('0'))
    }
}
