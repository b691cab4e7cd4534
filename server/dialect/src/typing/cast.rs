//! Casts, written and implied, and the one type that several values are brought to.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, cast, lit};
use keyway_protocol::{Column, MAX_PRECISION, Type, Value};

use super::{Typed, Typing};
use crate::error::{Result, fail, failure};
use crate::functions::arithmetic::FREE_SCALE;
use crate::functions::convert::{self, decimal};
use crate::functions::{Kernel, NUMERIC, Routine};

/// What a cast names.
#[derive(Clone, Copy)]
pub enum Target {
    Plain(Type),
    /// `NUMERIC` with no precision, which keeps a number's own.
    Numeric,
    Varchar(u32),
    /// A time or a timestamp with so many places of a second.
    Rounded(Type, u8),
    /// `geometry` or `geography`: text that the function of that name makes.
    Spatial(&'static str),
}

/// The type that holds the values of both, if they are of one kind.
pub fn common(a: Type, b: Type) -> Option<Type> {
    use Type::*;
    let later = |ladder: &[Type]| {
        let rung = |ty| ladder.iter().position(|rung| *rung == ty);
        Some(ladder[rung(a)?.max(rung(b)?)])
    };
    match (a.digits().zip(b.digits()), a.is_number() && b.is_number()) {
        _ if a == b => Some(a),
        (Some((a, b)), _) => later(&[TinyInt, SmallInt, Int, BigInt]).or(Some(decimal(a.0.max(b.0), a.1.max(b.1)))),
        (None, true) => Some(if a == Double || b == Double { Double } else { Real }),
        (None, false) => later(&[Date, Timestamp, TimestampTz]),
    }
}

impl Typing {
    pub fn cast(&self, value: Typed, target: Target) -> Result<Typed> {
        match target {
            Target::Plain(ty) if value.ty != ty && convert::widens(value.ty, ty, self.zone) => {
                Ok(self.kernel(format!("as {ty}"), vec![value.expr], ty, Routine::Widening))
            }
            Target::Plain(ty) => self.convert(value, ty),
            Target::Numeric if value.untyped => self.adopt(value, NUMERIC),
            Target::Numeric => {
                let (whole, scale) = value.ty.digits().unwrap_or((MAX_PRECISION, FREE_SCALE));
                self.cast(value, Target::Plain(decimal(whole, scale)))
            }
            Target::Varchar(width) => {
                let text = self.convert(value, Type::Text)?;
                Ok(Typed { width: Some(width), ..self.call("left", vec![text, Typed::literal(&width.into())])? })
            }
            Target::Spatial(name) => self.call(name, vec![value]),
            Target::Rounded(ty, places) => {
                let args = vec![self.convert(value, ty)?.expr, lit(i32::from(places))];
                Ok(self.kernel("round_seconds", args, ty, Routine::RoundSeconds))
            }
        }
    }

    /// The value in exactly this type. A widening is DataFusion's own cast, which pruning can see through.
    pub fn convert(&self, value: Typed, ty: Type) -> Result<Typed> {
        if let Some(index) = self.undeclared_index(&value) {
            self.parameters.borrow_mut()[index].get_or_insert(ty);
            return Ok(Typed { untyped: false, ..Typed::placeholder(index + 1, Some(ty)) });
        } else if value.ty == ty {
            return Ok(Typed { untyped: false, ..value });
        } else if convert::widens(value.ty, ty, self.zone) {
            let widened = match value.expr {
                Expr::Literal(..) => Kernel::new(format!("as {ty}"), ty, Routine::Widening).call(vec![value.expr]),
                other => cast(other, ty.to_arrow()),
            };
            return Ok(Typed::new(widened, ty));
        }
        let impossible = || failure!(CANNOT_CAST, "{} cannot be cast to {}", value.ty.name(), ty.name());
        convert::body(value.ty, ty).ok_or_else(impossible)?;
        let converted = self.kernel(format!("as {ty}"), vec![value.expr], ty, Routine::CastFrom(value.ty));
        if value.untyped && Kernel::of(&converted.expr).is_some_and(|(_, args)| args[0].as_literal().is_some()) {
            // A literal that is not of its type is an error even where no row reaches it.
            self.constant(&converted, "a literal")?;
        }
        Ok(converted)
    }

    /// The casts that PostgreSQL makes by itself for a value that is stored. Its length is left to be checked.
    pub fn assign(&self, value: Typed, column: &Column) -> Result<Typed> {
        use Type::*;
        let is_akin =
            matches!((value.ty, column.ty), (_, Text) | (Timestamp | TimestampTz | Interval, Time) | (Time, Interval));
        if !value.untyped && !is_akin && common(value.ty, column.ty).is_none() {
            let (name, ty) = (&column.name, column.ty.name());
            fail!(TYPE_MISMATCH, "column {name:?} is of type {ty}, and its value of type {}; cast it", value.ty.name());
        }
        // Text with more places than a decimal column has is rounded, as a number is.
        let value = if self.undeclared_index(&value).is_none() { self.adopt(value, column.ty)? } else { value };
        self.convert(value, column.ty)
    }

    fn undeclared_index(&self, value: &Typed) -> Option<usize> {
        let Expr::Placeholder(placeholder) = &value.expr else { return None };
        let index = placeholder.id[1..].parse::<usize>().ok()? - 1;
        (value.untyped && self.undeclared[index]).then_some(index)
    }

    /// Gives an untyped value the kind of type that its place calls for. A decimal keeps its own digits.
    pub fn adopt(&self, value: Typed, ty: Type) -> Result<Typed> {
        if !value.untyped {
            return Ok(value);
        } else if !matches!(ty, Type::Decimal { .. }) || self.undeclared_index(&value).is_some() {
            return self.convert(value, ty);
        }
        match self.constant(&value, "text that is read as a numeric")? {
            Value::Text(text) => Ok(Typed::literal(&Value::Decimal(text.trim_ascii().parse()?))),
            _ => Ok(Typed::new(lit(ScalarValue::Decimal128(None, 1, 0)), decimal(1, 0))),
        }
    }

    /// The type that all the values can take, with the untyped ones read as its kind.
    pub fn common_type(&self, values: &mut [Typed], place: &str) -> Result<Type> {
        let of_typed = |values: &[Typed]| {
            let mut types = values.iter().filter(|value| !value.untyped).map(|value| value.ty);
            let first = types.next().unwrap_or(Type::Text);
            types.try_fold(first, |a, b| match common(a, b) {
                Some(both) => Ok(both),
                None => fail!(TYPE_MISMATCH, "{place} cannot mix {} and {}", a.name(), b.name()),
            }) as Result<Type>
        };
        let kind = of_typed(values)?;
        for value in values.iter_mut().filter(|value| value.untyped) {
            *value = self.adopt(value.clone(), kind)?;
        }
        of_typed(values)
    }

    /// The values in their common type.
    pub fn unify(&self, mut values: Vec<Typed>, place: &str) -> Result<Vec<Typed>> {
        let ty = self.common_type(&mut values, place)?;
        values.into_iter().map(|value| self.convert(value, ty)).collect()
    }

    pub fn condition(&self, value: Typed, place: &str) -> Result<Expr> {
        if !value.untyped && value.ty != Type::Boolean {
            fail!(TYPE_MISMATCH, "{place} needs a boolean, not {}", value.ty.name());
        }
        Ok(self.convert(value, Type::Boolean)?.expr)
    }
}
