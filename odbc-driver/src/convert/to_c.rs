//! From a result's cells to the application's buffers.

use std::borrow::Cow;
use std::fmt::Write;

use keyway::protocol::MAX_PRECISION;
use keyway::protocol::batch::Cells;
use keyway::{Decimal, Error, Result, SqlState, Type, Value};

use super::datetime::{Date, Moment, Time, Timestamp};
use super::interval::{IntervalStruct, Span};
use super::number::{Number, Numeric};
use super::{CType, Form, Guid, invalid_text, restricted};
use crate::diagnostics::State;
use crate::memory::{Encoding, NULL_DATA, Pointer};

/// Of any number, date or time.
const LONGEST_PRINTED: usize = 48;

/// What a conversion left out.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Nothing,
    Fraction,
    /// The end of text or binary, of which this many bytes were written.
    Tail(usize),
}

impl Loss {
    #[inline]
    fn fraction_unless(exact: bool) -> Loss {
        if exact { Loss::Nothing } else { Loss::Fraction }
    }

    #[inline]
    pub fn warning(self) -> Option<Error> {
        match self {
            Loss::Nothing => None,
            Loss::Fraction => Some(State::FRACTION_TRUNCATED.error("the value's fraction does not fit the C type")),
            Loss::Tail(_) => Some(State::TRUNCATED.error("the value is longer than its buffer")),
        }
    }
}

/// Where one value goes.
#[derive(Clone, Copy)]
pub struct Target {
    pub data: Pointer,
    /// In bytes. It counts only for text and binary.
    pub capacity: usize,
    pub length: Pointer<isize>,
    /// Usually the same place as `length`.
    pub indicator: Pointer<isize>,
}

impl Target {
    #[inline]
    pub fn null(&self) -> Result<Loss> {
        if self.indicator.is_null() {
            return Err(State::INDICATOR_REQUIRED.error("the value is NULL, and there is no indicator to say so"));
        }
        self.indicator.set(NULL_DATA);
        Ok(Loss::Nothing)
    }

    #[inline]
    fn set_length(&self, bytes: usize) {
        if self.indicator != self.length {
            self.indicator.set(0);
        }
        self.length.set(bytes as isize);
    }

    #[inline]
    pub fn fixed<T: Copy>(&self, value: T, exact: bool) -> Loss {
        self.data.cast().set(value);
        self.set_length(size_of::<T>());
        Loss::fraction_unless(exact)
    }

    /// As much of binary, or of encoded text with its terminator, as fits. A piece may end inside a character.
    #[inline(always)]
    pub fn piece(&self, bytes: &[u8], encoding: Option<Encoding>) -> Loss {
        self.set_length(bytes.len());
        let Some(room) = self.capacity.checked_sub(encoding.map_or(0, Encoding::unit)) else { return Loss::Tail(0) };
        let written = bytes.len().min(if encoding == Some(Encoding::Wide) { room & !1 } else { room });
        self.data.copy_from(&bytes[..written]);
        if let Some(encoding) = encoding {
            encoding.terminate(self.data.skip(written));
        }
        if written == bytes.len() { Loss::Nothing } else { Loss::Tail(written) }
    }

    /// From UTF-8.
    #[inline(always)]
    pub fn text(&self, text: &[u8], encoding: Encoding) -> Result<Loss> {
        match encoding {
            Encoding::Narrow => Ok(self.piece(text, Some(Encoding::Narrow))),
            Encoding::Wide if 2 * text.len() + 2 <= self.capacity && self.data.widen_from(text) => {
                encoding.terminate(self.data.skip(2 * text.len()));
                self.set_length(2 * text.len());
                Ok(Loss::Nothing)
            }
            Encoding::Wide => self.any_wide_text(text),
        }
    }

    #[inline(never)]
    fn any_wide_text(&self, text: &[u8]) -> Result<Loss> {
        let (text, wide) = (utf8(text)?, Encoding::Wide);
        // UTF-16 never has more units than UTF-8 has bytes.
        if 2 * text.len() + 2 > self.capacity {
            return Ok(self.piece(&wide.encode(text), Some(wide)));
        }
        let mut units = 0;
        self.data.cast().fill(text.encode_utf16().inspect(|_| units += 1));
        wide.terminate(self.data.skip(2 * units));
        self.set_length(2 * units);
        Ok(Loss::Nothing)
    }

    #[inline(always)]
    pub fn decimal(&self, decimal: Decimal, encoding: Encoding) -> Result<Loss> {
        match decimal.print(&mut [0; LONGEST_PRINTED]) {
            Some(text) if (text.len() + 1) * encoding.unit() <= self.capacity => self.text(text, encoding),
            _ => self.printed(&decimal.into(), encoding),
        }
    }

    /// A number, date or time as text, of which only the digits of a fraction may be cut.
    fn printed(&self, value: &Value, encoding: Encoding) -> Result<Loss> {
        let mut printed = Printed { bytes: [0; _], length: 0 };
        print(value, &mut printed).map_err(|_| restricted(value, "text"))?;
        let (text, room) = (&printed.bytes[..printed.length], self.capacity / encoding.unit());
        // A buffer of no size only asks for the length.
        if text.len() >= room && room > 0 {
            let point = text.iter().position(|byte| *byte == b'.');
            let cuttable = point.filter(|_| !text.iter().any(u8::is_ascii_alphabetic));
            if cuttable.is_none_or(|point| point >= room) {
                let message = format!("{value} does not fit a buffer of {} bytes", self.capacity);
                return Err(SqlState::OUT_OF_RANGE.error(message));
            }
        }
        self.text(text, encoding)
    }
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| SqlState::PROTOCOL_VIOLATION.error("the server sent text that is not UTF-8"))
}

/// Text on the stack.
struct Printed {
    bytes: [u8; LONGEST_PRINTED],
    length: usize,
}

impl Write for Printed {
    #[inline]
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        let end = self.length + text.len();
        self.bytes.get_mut(self.length..end).ok_or(std::fmt::Error)?.copy_from_slice(text.as_bytes());
        self.length = end;
        Ok(())
    }
}

/// Keyway's text form, except where ODBC has its own: a bit is a digit, and binary is bare hexadecimal.
#[inline]
pub(super) fn print(value: &Value, out: &mut impl Write) -> std::fmt::Result {
    match value {
        Value::Boolean(yes) => out.write_str(if *yes { "1" } else { "0" }),
        Value::Binary(bytes) => bytes.iter().try_for_each(|byte| write!(out, "{byte:02X}")),
        _ => value.print(out),
    }
}

/// All of a value as text or, with no encoding, as binary: what [`Loss::Tail`] counts in.
pub fn whole<'a>(value: &'a Value, encoding: Option<Encoding>) -> Cow<'a, [u8]> {
    match (value, encoding) {
        (Value::Binary(bytes), None) => bytes.as_ref().into(),
        (Value::Text(text), _) => encoding.unwrap_or(Encoding::Narrow).encode(text),
        _ => {
            let mut text = String::new();
            _ = print(value, &mut text);
            encoding.unwrap_or(Encoding::Narrow).encode(&text).into_owned().into()
        }
    }
}

/// Converts one cell.
#[inline(always)]
pub fn cell(cells: &Cells, row: usize, form: Form, target: &Target) -> Result<Loss> {
    match (cells.ty, form.ty) {
        _ if cells.is_null(row) => target.null(),
        (Type::Text | Type::Json, CType::Text(encoding)) => target.text(cells.bytes(row)?, encoding),
        (Type::Int, c_type) if c_type.has_bytes_of(Type::Int) => {
            Ok(target.fixed(cells.values.as_chunks::<4>().0[row], true))
        }
        (Type::BigInt | Type::Double, c_type) if c_type.has_bytes_of(cells.ty) => {
            Ok(target.fixed(cells.values.as_chunks::<8>().0[row], true))
        }
        _ => match (cells.value(row)?, form.ty) {
            (Value::Decimal(decimal), CType::Text(encoding)) => target.decimal(decimal, encoding),
            (value, _) => convert(&value, cells.ty, form, target),
        },
    }
}

fn convert(value: &Value, ty: Type, form: Form, target: &Target) -> Result<Loss> {
    let any_length = matches!(value, Value::Text(_) | Value::Binary(_) | Value::Interval(_));
    Ok(match form.ty {
        CType::Text(encoding) if any_length => {
            // Hexadecimal is cut between bytes: after an even number of digits, and the terminator.
            let units = target.capacity / encoding.unit();
            let odd = usize::from(ty == Type::Binary && units > 0 && units.is_multiple_of(2));
            let target = Target { capacity: (units - odd) * encoding.unit(), ..*target };
            target.piece(&whole(value, Some(encoding)), Some(encoding))
        }
        CType::Text(encoding) => target.printed(value, encoding)?,
        CType::Binary if any_length => target.piece(&whole(value, None), None),
        CType::Binary => {
            let own = CType::holding(ty);
            if own.size().is_none_or(|size| size > target.capacity) {
                let message = format!("{ty} does not fit a buffer of {} bytes", target.capacity);
                return Err(SqlState::OUT_OF_RANGE.error(message));
            }
            convert(value, ty, Form::plain(own), target)?
        }
        CType::Bit => Number::of(value)?.bit().map(|(bit, exact)| target.fixed(u8::from(bit), exact))?,
        CType::Integer { bytes, signed } => match (Number::of(value)?.integer(bytes, signed)?, bytes) {
            ((whole, exact), 1) => target.fixed(whole as u8, exact),
            ((whole, exact), 2) => target.fixed(whole as u16, exact),
            ((whole, exact), 4) => target.fixed(whole as u32, exact),
            ((whole, exact), _) => target.fixed(whole as u64, exact),
        },
        CType::Float => target.fixed(Number::of(value)?.real()?, true),
        CType::Double => target.fixed(Number::of(value)?.double(), true),
        CType::Numeric => {
            let (decimal, whole) = Number::of(value)?.decimal()?;
            let own = match (ty, form.scale) {
                (Type::Decimal { precision, .. }, None) => precision.max(decimal.precision()),
                _ => MAX_PRECISION,
            };
            let precision = form.precision.map_or(own, |precision| precision as u8);
            let (numeric, exact) = Numeric::new(decimal, precision, form.scale.map_or(decimal.scale, |n| n as u8))?;
            target.fixed(numeric, whole && exact)
        }
        CType::Date => {
            let moment = Moment::of(value, Type::Date)?;
            target.fixed(Date::new(moment.day())?, moment.fits_days())
        }
        CType::Time => {
            let moment = Moment::of(value, Type::Time)?;
            target.fixed(Time::new(moment.time()), moment.fits_seconds())
        }
        CType::Timestamp => {
            let moment = Moment::of(value, Type::Timestamp)?;
            target.fixed(Timestamp::new(moment)?, moment.fits_nanos())
        }
        CType::Guid => target.fixed(Guid::new(uuid(value)?), true),
        CType::Interval(fields) => {
            let (span, whole) = Span::of(value, fields)?;
            IntervalStruct::new(span, form).map(|(interval, exact)| target.fixed(interval, whole && exact))?
        }
    })
}

pub(super) fn uuid(value: &Value) -> Result<[u8; 16]> {
    match value {
        Value::Uuid(bytes) => Ok(*bytes),
        Value::Text(text) => uuid(&Value::parse(text, Type::Uuid).map_err(|_| invalid_text(text, "a UUID"))?),
        _ => Err(restricted(value, "a UUID")),
    }
}
