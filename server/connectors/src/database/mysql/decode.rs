//! Reads MySQL's binary rows into a batch.

use arrow::datatypes::IntervalMonthDayNano;
use chrono::NaiveDate;
use keyway_protocol::{Column, Decimal, Interval, Result, SqlState, Type, Value};
use mysql_common::io::ParseBuf;

use super::fields::{Field, Form};
use super::wire::{Head, Wire, end_of};
use crate::database::network::{Batch, Cursor, Sink, garbled};

pub struct Rows<'a> {
    wire: &'a mut Wire,
    decoders: Vec<(Form, Type)>,
    has_rows: bool,
}

impl<'a> Rows<'a> {
    pub fn new(wire: &'a mut Wire, head: &Head, columns: &[Column]) -> Result<Rows<'a>> {
        let fields = if let Head::Rows(fields) = head { &fields[..] } else { &[] };
        Batch::check_count(fields.len(), columns)?;
        let decoders =
            fields.iter().zip(columns).map(|(field, column)| decoder(field, column)).collect::<Result<_>>()?;
        Ok(Rows { wire, decoders, has_rows: !fields.is_empty() })
    }

    /// Adds rows until the batch is full, or gives false at the end of this one result.
    pub async fn read_result(&mut self, batch: &mut Batch<'_>) -> Result<bool> {
        while self.has_rows {
            let row = self.wire.packet().await?;
            if let Some(status) = end_of(row) {
                self.wire.ended(status);
                break;
            }
            // The bits of NULLs begin at the third of the second byte.
            let (nulls, values) =
                row.split_at_checked(1 + (self.decoders.len() + 2).div_ceil(8)).ok_or_else(garbled)?;
            let mut values = ParseBuf(values);
            for (((form, _), sink), bit) in self.decoders.iter().zip(&mut batch.sinks).zip(10..) {
                match nulls[bit / 8] >> (bit % 8) & 1 {
                    0 => decode(*form, &mut values, sink)?,
                    _ => sink.null(),
                }
            }
            if batch.end_row(row.len()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Decodes straight into the wanted type where it can. As text, any value can be read, a zero date too.
fn decoder(field: &Field, column: &Column) -> Result<(Form, Type)> {
    let Some((_, form, own)) = field.kind() else {
        let message = format!("column {:?} has the type {}, which Keyway cannot read", column.name, field.native());
        return Err(SqlState::NOT_SUPPORTED.error(message));
    };
    Ok(match (form, column.ty) {
        (Form::Signed(_) | Form::Unsigned(_) | Form::Bits, wanted) if wanted.is_integer() => (form, wanted),
        (Form::Decimal, wanted @ Type::Decimal { .. }) => (form, wanted),
        (Form::Decimal, _) | (Form::Uuid, Type::Text) => (Form::Bytes, Type::Text),
        (Form::Moment, Type::Text) if own == Type::Date => (Form::PrintedDate, Type::Text),
        (Form::Moment, Type::Text) => (form, Type::Text),
        (Form::Duration, Type::Interval | Type::Text) => (form, Type::Interval),
        _ => (form, own),
    })
}

impl Cursor for Rows<'_> {
    fn types(&self) -> Vec<Type> {
        self.decoders.iter().map(|(_, ty)| *ty).collect()
    }

    async fn read(&mut self, batch: &mut Batch<'_>) -> Result<bool> {
        if self.read_result(batch).await? {
            return Ok(true);
        }
        while self.wire.more {
            if let Head::Rows(_) = Box::pin(self.wire.head()).await? {
                return Err(SqlState::NOT_SUPPORTED.error("the statement gives more than one result"));
            }
        }
        Ok(false)
    }
}

#[inline]
fn decode(form: Form, row: &mut ParseBuf, sink: &mut Sink) -> Result<()> {
    let bytes = match form {
        Form::Signed(size) | Form::Unsigned(size) => row.checked_eat(size),
        Form::Real => row.checked_eat(4),
        Form::Double => row.checked_eat(8),
        _ => row.checked_eat_lenenc_str(),
    };
    let bytes = bytes.ok_or_else(garbled)?;
    let text = || str::from_utf8(bytes).map_err(|_| garbled());
    match form {
        Form::Signed(size) => sink.integer(((number(bytes) << (64 - 8 * size)) as i64 >> (64 - 8 * size)).into())?,
        Form::Unsigned(_) => sink.integer(number(bytes).into())?,
        Form::Bits => sink.integer(bytes.iter().fold(0, |sum, byte| sum << 8 | i128::from(*byte)))?,
        Form::Real => sink.fixed(f32::from_bits(number(bytes) as u32)),
        Form::Double => sink.fixed(f64::from_bits(number(bytes))),
        Form::Bytes => sink.bytes(bytes),
        Form::Decimal => {
            let text = text()?;
            sink.fixed(unscaled(text, sink.ty).ok_or_else(|| sink.misfit(text))?);
        }
        Form::Uuid => {
            let Value::Uuid(uuid) = Value::parse(text()?, Type::Uuid)? else { return Err(garbled()) };
            sink.bytes(&uuid);
        }
        Form::Moment | Form::PrintedDate => moment(padded(bytes)?, form == Form::Moment, sink)?,
        Form::Duration => {
            let parts: [u8; 12] = padded(bytes)?;
            // No time has more than 35 days.
            let size = i64::from(parts[1]) * Value::MICROS_PER_DAY + clock(&parts[5..]);
            let micros = if parts[0] == 0 { size } else { -size };
            match sink.ty {
                Type::Interval => sink.fixed(IntervalMonthDayNano::new(0, 0, micros * 1000)),
                _ if (0..Value::MICROS_PER_DAY).contains(&micros) => sink.fixed(micros),
                _ => return Err(sink.misfit(Interval { nanos: micros * 1000, ..Interval::default() })),
            }
        }
    }
    Ok(())
}

#[inline]
fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rfold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// The parts that are left off a date or a time are zero.
#[inline]
fn padded<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    let mut parts = [0; N];
    parts.get_mut(..bytes.len()).ok_or_else(garbled)?.copy_from_slice(bytes);
    Ok(parts)
}

/// Hours, minutes, seconds and microseconds.
#[inline]
fn clock(parts: &[u8]) -> i64 {
    parts[..3].iter().fold(0, |sum, part| sum * 60 + i64::from(*part)) * 1_000_000 + number(&parts[3..]) as i64
}

#[inline]
fn moment(parts: [u8; 11], has_time: bool, sink: &mut Sink) -> Result<()> {
    let (year, month, day, time) = (number(&parts[..2]), parts[2], parts[3], clock(&parts[4..]));
    let has_time = has_time && sink.ty != Type::Date;
    let printed = || {
        let time = if has_time { format!(" {}", Value::Time(time)) } else { String::new() };
        format!("{year:04}-{month:02}-{day:02}{time}")
    };
    match (sink.ty, NaiveDate::from_ymd_opt(year as i32, month.into(), day.into())) {
        (Type::Text, _) => sink.bytes(printed().as_bytes()),
        (_, None) => return Err(sink.misfit(printed())),
        (Type::Date, Some(date)) => sink.fixed(date.to_epoch_days()),
        (_, Some(date)) => sink.fixed(i64::from(date.to_epoch_days()) * Value::MICROS_PER_DAY + time),
    }
    Ok(())
}

#[inline]
fn unscaled(text: &str, ty: Type) -> Option<i128> {
    let Type::Decimal { precision, scale } = ty else { return None };
    // Zeros at the end may take a number past 38 digits.
    let short = || text.contains('.').then(|| text.trim_end_matches('0').parse().ok())?;
    let number: Decimal = text.parse().ok().or_else(short)?;
    let (unscaled, is_exact) = if number.scale == scale { (number.unscaled, true) } else { number.floor(scale)? };
    (is_exact && Decimal { unscaled, scale }.precision() <= precision).then_some(unscaled)
}
