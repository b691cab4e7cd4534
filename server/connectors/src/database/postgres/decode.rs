//! Reads PostgreSQL's rows into a batch.

use arrow::datatypes::IntervalMonthDayNano;
use keyway_protocol::{Result, Type, Value};

use super::types::{Field, Form, marked};
use super::wire::Wire;
use super::{nested, numeric};
use crate::database::network::{Batch, Cursor, Sink, garbled};

/// PostgreSQL counts from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * Value::MICROS_PER_DAY;

pub struct Rows<'a> {
    pub wire: &'a mut Wire,
    pub decoders: Vec<Decoder>,
}

impl Cursor for Rows<'_> {
    fn types(&self) -> Vec<Type> {
        self.decoders.iter().map(|decoder| decoder.ty).collect()
    }

    async fn read(&mut self, batch: &mut Batch<'_>) -> Result<bool> {
        while let Some(mut row) = self.wire.row().await? {
            let bytes = row.len();
            for (decoder, sink) in self.decoders.iter().zip(&mut batch.sinks) {
                let (length, rest) = row.split_first_chunk().ok_or_else(garbled)?;
                row = rest;
                match usize::try_from(i32::from_be_bytes(*length)) {
                    Ok(length) => decoder.decode(row.split_off(..length).ok_or_else(garbled)?, sink)?,
                    Err(_) => sink.null(),
                }
            }
            if batch.end_row(bytes) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub struct Decoder {
    form: Form,
    ty: Type,
}

impl Decoder {
    /// Decodes straight into the wanted type where it can. As text, any value can be read, `infinity` too.
    pub fn new(field: &Field, wanted: Type) -> Decoder {
        use Form::*;
        let (form, ty) = match (&field.form, wanted) {
            (form @ (Integer(_) | Oid), _) if wanted.is_integer() => (form.clone(), wanted),
            (Numeric, Type::Decimal { .. }) => (Numeric, wanted),
            (Numeric, _)
            | (Date | Time | Timestamp | TimestampTz | Interval | Array(..) | Composite(_), Type::Text) => {
                (Printed, Type::Text)
            }
            (form, _) => (form.clone(), form.ty(field.modifier)),
        };
        Decoder { form, ty }
    }

    pub fn is_binary(&self) -> bool {
        !matches!(self.ty, Type::Text | Type::Json)
    }

    #[inline]
    fn decode(&self, bytes: &[u8], sink: &mut Sink) -> Result<()> {
        match &self.form {
            Form::Boolean => sink.bytes(&sized::<1>(bytes)?),
            Form::Integer(Type::SmallInt) => sink.integer(i16::from_be_bytes(sized(bytes)?).into())?,
            Form::Integer(Type::Int) => sink.integer(i32::from_be_bytes(sized(bytes)?).into())?,
            Form::Integer(_) | Form::Money(_) => sink.integer(i64::from_be_bytes(sized(bytes)?).into())?,
            Form::Oid => sink.integer(u32::from_be_bytes(sized(bytes)?).into())?,
            Form::Real => sink.fixed(f32::from_be_bytes(sized(bytes)?)),
            Form::Double => sink.fixed(f64::from_be_bytes(sized(bytes)?)),
            Form::Numeric => numeric::decode(bytes, sink)?,
            Form::Text | Form::Printed | Form::Json | Form::Bytes => sink.bytes(bytes),
            Form::Geography => sink.bytes(&marked(bytes)),
            Form::Padded => sink.bytes(&bytes[..bytes.iter().rposition(|byte| *byte != b' ').map_or(0, |at| at + 1)]),
            Form::Uuid => sink.bytes(&sized::<16>(bytes)?),
            Form::Date => match i32::from_be_bytes(sized(bytes)?) {
                i32::MIN => return Err(sink.misfit("-infinity")),
                day => sink.fixed(day.checked_add(EPOCH_DAYS).ok_or_else(|| sink.misfit("infinity"))?),
            },
            Form::Time => match i64::from_be_bytes(sized(bytes)?) {
                Value::MICROS_PER_DAY => return Err(sink.misfit("24:00:00")),
                micros => sink.fixed(micros),
            },
            Form::Timestamp | Form::TimestampTz => match i64::from_be_bytes(sized(bytes)?) {
                i64::MIN => return Err(sink.misfit("-infinity")),
                i64::MAX => return Err(sink.misfit("infinity")),
                micros => {
                    let day = || Value::Date((micros / Value::MICROS_PER_DAY) as i32 + EPOCH_DAYS);
                    sink.fixed(micros.checked_add(EPOCH_MICROS).ok_or_else(|| sink.misfit(day()))?);
                }
            },
            Form::Interval => {
                let all = i128::from_be_bytes(sized(bytes)?);
                let (micros, days, months) = ((all >> 64) as i64, (all >> 32) as i32, all as i32);
                let too_long = || sink.misfit(format_args!("{} hours", micros / 3_600_000_000));
                let nanos = micros.checked_mul(1000).ok_or_else(too_long)?;
                sink.fixed(IntervalMonthDayNano::new(months, days, nanos));
            }
            Form::Array(..) | Form::Composite(_) => {
                let (text, mut json) = (str::from_utf8(bytes).map_err(|_| garbled())?, Vec::with_capacity(bytes.len()));
                nested::write(&self.form, text, &mut json).ok_or_else(|| sink.misfit(text))?;
                sink.bytes(&json);
            }
        }
        Ok(())
    }
}

#[inline]
fn sized<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| garbled())
}
