//! The pieces that frames are made of. Numbers are little-endian; text, bytes and lists follow a `u32` count.

use crate::{Column, Decimal, Error, Interval, MAX_PRECISION, Result, SqlState, Type, Value};

/// A type's tag is its place here, plus one. A value has the tag of its type, or 0 for NULL.
const TAGS: [Type; 17] = [
    Type::Boolean,
    Type::TinyInt,
    Type::SmallInt,
    Type::Int,
    Type::BigInt,
    Type::Real,
    Type::Double,
    Type::Decimal { precision: 0, scale: 0 },
    Type::Text,
    Type::Binary,
    Type::Date,
    Type::Time,
    Type::Timestamp,
    Type::TimestampTz,
    Type::Interval,
    Type::Uuid,
    Type::Json,
];

fn tag(ty: Option<Type>) -> u8 {
    let same = |listed: &Type| ty.is_some_and(|ty| std::mem::discriminant(listed) == std::mem::discriminant(&ty));
    TAGS.iter().position(same).map_or(0, |index| index as u8 + 1)
}

pub(crate) fn malformed(what: &str) -> Error {
    SqlState::PROTOCOL_VIOLATION.error(format!("malformed frame: {what}"))
}

/// Appends pieces to a buffer.
pub trait Writer: Sized {
    fn raw(&mut self, bytes: &[u8]);

    fn u8(&mut self, n: u8) {
        self.raw(&[n]);
    }

    fn u32(&mut self, n: u32) {
        self.raw(&n.to_le_bytes());
    }

    fn u64(&mut self, n: u64) {
        self.raw(&n.to_le_bytes());
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.u32(bytes.len() as u32);
        self.raw(bytes);
    }

    fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.u32(items.len() as u32);
        items.iter().for_each(|item| write(self, item));
    }

    /// A tag, followed for a decimal by its precision and scale. Tag 0 is an unknown type.
    fn ty(&mut self, ty: Option<Type>) {
        self.u8(tag(ty));
        if let Some(Type::Decimal { precision, scale }) = ty {
            self.raw(&[precision, scale]);
        }
    }

    /// Name, type, a byte for nullable, and the width plus one (0 if unknown).
    fn column(&mut self, column: &Column) {
        self.text(&column.name);
        self.ty(Some(column.ty));
        self.u8(column.nullable.into());
        self.u32(column.width.map_or(0, |width| width.saturating_add(1)));
    }

    fn value(&mut self, value: &Value) {
        self.u8(tag(value.ty()));
        match value {
            Value::Null => {}
            Value::Boolean(v) => self.u8((*v).into()),
            Value::Int(v) | Value::Date(v) => self.raw(&v.to_le_bytes()),
            Value::BigInt(v) | Value::Time(v) | Value::Timestamp(v) | Value::TimestampTz(v) => self.u64(*v as u64),
            Value::Real(v) => self.u32(v.to_bits()),
            Value::Double(v) => self.u64(v.to_bits()),
            Value::Decimal(v) => {
                self.u8(v.scale);
                self.raw(&v.unscaled.to_le_bytes());
            }
            Value::Text(v) => self.text(v),
            Value::Binary(v) => self.bytes(v),
            Value::Interval(v) => {
                self.u32(v.months as u32);
                self.u32(v.days as u32);
                self.u64(v.nanos as u64);
            }
            Value::Uuid(v) => self.raw(v),
        }
    }

    /// SQLSTATE, message, line and column (0 if there is no position).
    fn error(&mut self, error: &Error) {
        self.text(error.state().as_str());
        self.text(error.message());
        self.u32(error.position().map_or(0, |position| position.line));
        self.u32(error.position().map_or(0, |position| position.column));
    }
}

impl Writer for Vec<u8> {
    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Takes pieces from the front of a buffer, trusting none of it.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn raw(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| malformed("it ends early"))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.raw(N)?.try_into().expect("N bytes were taken"))
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.u32()?;
        self.raw(length as usize)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        std::str::from_utf8(self.bytes()?).map_err(|_| malformed("its text is not UTF-8"))
    }

    pub fn list<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.u32()?).map(|_| read(self)).collect()
    }

    fn tag(&mut self) -> Result<Option<Type>> {
        let listed = |index: u8| TAGS.get(usize::from(index)).copied().ok_or_else(|| malformed("unknown type"));
        self.u8()?.checked_sub(1).map(listed).transpose()
    }

    pub fn ty(&mut self) -> Result<Option<Type>> {
        match self.tag()? {
            Some(Type::Decimal { .. }) => match self.array()? {
                [precision @ 1..=MAX_PRECISION, scale] if scale <= precision => {
                    Ok(Some(Type::Decimal { precision, scale }))
                }
                _ => Err(malformed("impossible precision")),
            },
            ty => Ok(ty),
        }
    }

    pub fn column(&mut self) -> Result<Column> {
        Ok(Column {
            name: self.text()?.into(),
            ty: self.ty()?.ok_or_else(|| malformed("a column has no type"))?,
            nullable: self.u8()? != 0,
            width: self.u32()?.checked_sub(1),
        })
    }

    pub fn value(&mut self) -> Result<Value<'a>> {
        match self.tag()? {
            None => Ok(Value::Null),
            Some(Type::Decimal { .. }) => {
                let scale = self.u8()?;
                self.value_of(Type::Decimal { precision: MAX_PRECISION, scale })
            }
            Some(ty) => self.value_of(ty),
        }
    }

    /// A value without its tag. Those of a fixed size lie in a batch just so.
    #[inline]
    pub fn value_of(&mut self, ty: Type) -> Result<Value<'a>> {
        Ok(match ty {
            Type::Boolean => Value::Boolean(self.u8()? != 0),
            Type::TinyInt => i8::from_le_bytes(self.array()?).into(),
            Type::SmallInt => i16::from_le_bytes(self.array()?).into(),
            Type::Int => Value::Int(self.u32()? as i32),
            Type::BigInt => Value::BigInt(self.u64()? as i64),
            Type::Real => Value::Real(f32::from_bits(self.u32()?)),
            Type::Double => Value::Double(f64::from_bits(self.u64()?)),
            Type::Decimal { scale, .. } => Decimal { unscaled: i128::from_le_bytes(self.array()?), scale }.into(),
            Type::Text | Type::Json => self.text()?.into(),
            Type::Binary => self.bytes()?.into(),
            Type::Date => Value::Date(self.u32()? as i32),
            Type::Time => Value::Time(self.u64()? as i64),
            Type::Timestamp => Value::Timestamp(self.u64()? as i64),
            Type::TimestampTz => Value::TimestampTz(self.u64()? as i64),
            Type::Interval => {
                Interval { months: self.u32()? as i32, days: self.u32()? as i32, nanos: self.u64()? as i64 }.into()
            }
            Type::Uuid => Value::Uuid(self.array()?),
        })
    }

    pub fn error(&mut self) -> Result<Error> {
        let state = SqlState::parse(self.text()?).ok_or_else(|| malformed("not a SQLSTATE"))?;
        Ok(state.error(self.text()?).at(self.u32()?.into(), self.u32()?.into()))
    }
}
