//! Comparisons of values and of rows, and what may be sorted and grouped.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, cast};
use keyway_protocol::{MAX_PRECISION, Type, Value};

use super::{Typed, Typing, common, exprs};
use crate::error::{Result, fail};
use crate::functions::order::{identity, sort_key};
use crate::steps::balanced;

/// What to sort or partition by, for a value.
pub fn sortable(value: Typed) -> Result<Expr> {
    if value.ty == Type::Json {
        fail!(UNKNOWN_FUNCTION, "JSON cannot be compared; cast it to text");
    }
    Ok(sort_key(value.expr, value.ty))
}

/// Checks that equal values of the type fall into one group.
pub fn groupable(value: &Typed) -> Result<()> {
    match value.ty {
        Type::Json => sortable(value.clone()).map(drop),
        Type::Interval => {
            fail!(NOT_SUPPORTED, "intervals cannot be grouped or made distinct; use EXTRACT(EPOCH FROM …)")
        }
        _ => Ok(()),
    }
}

/// Whether no decimal of 38 digits holds every value of both types.
fn too_wide(a: Type, b: Type) -> Option<DataType> {
    let (a, b) = a.digits().zip(b.digits())?;
    let (whole, scale) = (a.0.max(b.0), a.1.max(b.1));
    (whole + scale > MAX_PRECISION).then_some(DataType::Decimal256(whole + scale, scale as i8))
}

/// A literal midnight, such as a date plus some months, as its date: then the other side needs no cast.
fn as_date(value: Typed) -> Typed {
    const DAY: i64 = 86_400_000_000;
    match value.expr.as_literal() {
        Some(ScalarValue::TimestampMicrosecond(Some(micros), None)) if micros % DAY == 0 => {
            Typed::literal(&Value::Date((micros / DAY) as i32))
        }
        _ => value,
    }
}

impl Typing {
    /// Neither side is ever narrowed.
    pub fn compare(&self, left: Typed, operator: Operator, right: Typed) -> Result<Expr> {
        let left = self.adopt(left, right.ty)?;
        let right = self.adopt(right, left.ty)?;
        let (left, right) = match (left.ty, right.ty) {
            (Type::Date, _) => (left, as_date(right)),
            (_, Type::Date) => (as_date(left), right),
            _ => (left, right),
        };
        let ty = match common(left.ty, right.ty) {
            None | Some(Type::Json) => {
                fail!(UNKNOWN_FUNCTION, "there is no operator {} {operator} {}", left.ty.name(), right.ty.name())
            }
            Some(Type::Real) if left.ty != right.ty => Type::Double,
            Some(ty) => ty,
        };
        let joins = operator == Operator::IsNotDistinctFrom && !left.is_constant() && !right.is_constant();
        let wide = too_wide(left.ty, right.ty);
        let operand = |value: Typed| -> Result<Expr> {
            Ok(match &wide {
                Some(wide) => cast(value.expr, wide.clone()),
                None if ty == Type::Interval => sort_key(value.expr, ty),
                None => self.convert(value, ty)?.expr,
            })
        };
        let (left, right) = (operand(left)?, operand(right)?);
        Ok(if joins { identity(left).eq(identity(right)) } else { binary_expr(left, operator, right) })
    }

    /// Compares two rows field by field.
    pub fn compare_rows(&self, left: Vec<Typed>, operator: Operator, right: Vec<Typed>) -> Result<Expr> {
        use Operator::*;
        if left.len() != right.len() {
            fail!(SYNTAX, "a row of {} values is compared with one of {}", left.len(), right.len());
        }
        let mut pairs = left.into_iter().zip(right);
        let strictly = match operator {
            Lt | LtEq => Lt,
            Gt | GtEq => Gt,
            _ => {
                let each = pairs.map(|(a, b)| self.compare(a, operator, b)).collect::<Result<_>>()?;
                return Ok(balanced(each, if matches!(operator, Eq | IsNotDistinctFrom) { And } else { Or }));
            }
        };
        if pairs.len() > 100 {
            fail!(TOO_COMPLEX, "rows of more than 100 values cannot be ordered");
        }
        let Some((a, b)) = pairs.next_back() else { fail!(SYNTAX, "a row needs a value") };
        pairs.try_rfold(self.compare(a, operator, b)?, |rest, (a, b)| {
            let decided = self.compare(self.copy(&a)?, strictly, self.copy(&b)?)?;
            Ok(decided.or(self.compare(a, Eq, b)?.and(rest)))
        })
    }

    /// Several constants take one type with the value, as in PostgreSQL. Other items are compared one by one.
    pub fn in_list(&self, value: Typed, list: Vec<Typed>) -> Result<Expr> {
        let (constants, mut others): (Vec<_>, Vec<_>) = list.into_iter().partition(Typed::is_constant);
        let mut all = [vec![value.clone()], constants].concat();
        let types: Vec<_> = all.iter().filter(|value| !value.untyped).map(|value| value.ty).collect();
        let mut terms = Vec::new();
        if all.len() > 2 && types.iter().all(|ty| common(*ty, types[0]).is_some()) {
            let ty = self.common_type(&mut all, "IN")?;
            // DataFusion's IN compares the bits of floats and the fields of intervals.
            let plain = !ty.is_float() && !matches!(ty, Type::Interval | Type::Json);
            if plain && all.iter().all(|value| too_wide(value.ty, ty).is_none()) {
                let mut list = exprs(self.unify(std::mem::take(&mut all), "IN")?);
                terms.push(list.remove(0).in_list(list, false));
            } else if ty.is_float() {
                all = self.unify(all, "IN")?;
            }
        }
        others.extend(all.into_iter().skip(1));
        for item in others {
            terms.push(self.compare(self.copy(&value)?, Operator::Eq, item)?);
        }
        Ok(balanced(terms, Operator::Or))
    }
}
