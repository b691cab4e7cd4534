//! Arithmetic, concatenation and pattern matching.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Like, lit};
use keyway_protocol::{MAX_PRECISION, Type};

use super::{Target, Typed, Typing, common};
use crate::error::{Result, fail};
use crate::functions::Routine;
use crate::functions::arithmetic::{Arithmetic, FREE_SCALE, QUOTIENT_DIGITS};
use crate::functions::convert::decimal;

impl Typing {
    pub fn arithmetic(&self, left: Typed, operator: Arithmetic, right: Typed) -> Result<Typed> {
        let symbol = operator.symbol();
        if left.untyped && right.untyped {
            fail!(AMBIGUOUS_FUNCTION, "the operands of {symbol} have no types; cast one");
        } else if [&left, &right].iter().any(|operand| !operand.untyped && !operand.ty.is_number()) {
            return self.call(symbol, vec![left, right]);
        }
        let left = self.adopt(left, right.ty)?;
        let right = self.adopt(right, left.ty)?;
        let (ty, operands) = match (common(left.ty, right.ty), left.ty.digits().zip(right.ty.digits())) {
            (Some(Type::Decimal { .. }), Some((a, b))) => {
                (decimal_result(operator, a, b), [decimal(a.0, a.1), decimal(b.0, b.1)])
            }
            (Some(Type::TinyInt), _) => (Type::SmallInt, [Type::SmallInt; 2]),
            (Some(ty), Some(_)) => (ty, [ty; 2]),
            _ if operator == Arithmetic::Remainder => return self.call(symbol, vec![left, right]),
            _ if left.ty == right.ty => (left.ty, [left.ty; 2]),
            _ => (Type::Double, [Type::Double; 2]),
        };
        let args = vec![self.convert(left, operands[0])?.expr, self.convert(right, operands[1])?.expr];
        Ok(self.kernel(symbol, args, ty, Routine::Arithmetic(operator)))
    }

    pub fn negate(&self, value: Typed) -> Result<Typed> {
        if value.untyped {
            fail!(AMBIGUOUS_FUNCTION, "the operand of - has no type; cast it");
        } else if value.ty.digits().is_none() {
            return self.call("-", vec![value]);
        }
        // A sign is part of a literal, and the least integers fit a narrower type than their digits do.
        let may_narrow = matches!(value.ty, Type::BigInt | Type::Decimal { precision: 19, scale: 0 });
        if may_narrow && matches!(value.expr, Expr::Literal(..) | Expr::Placeholder(_)) {
            match self.constant(&value, "a large negative number")?.exact_number().map(|number| -number.unscaled) {
                Some(least) if least == i32::MIN.into() => return Ok(Typed::literal(&i32::MIN.into())),
                Some(least) if least == i64::MIN.into() => return Ok(Typed::literal(&i64::MIN.into())),
                _ => {}
            }
        }
        let zero = lit(ScalarValue::new_zero(&value.ty.to_arrow())?);
        Ok(self.kernel("negate", vec![zero, value.expr], value.ty, Routine::Arithmetic(Arithmetic::Subtract)))
    }

    /// Text joins with the text of anything.
    pub fn concatenate(&self, left: Typed, right: Typed) -> Result<Typed> {
        let has = |ty| left.ty == ty || right.ty == ty;
        let bytes = has(Type::Binary) && (left.untyped || right.untyped);
        if has(Type::Json) {
            fail!(NOT_SUPPORTED, "|| does not take arrays or JSON");
        } else if !has(Type::Text) || bytes {
            return self.call("||", vec![left, right]);
        }
        self.call("||", vec![self.convert(left, Type::Text)?, self.convert(right, Type::Text)?])
    }

    fn texts<const N: usize>(&self, operator: &str, operands: [Typed; N]) -> Result<Vec<Expr>> {
        if let Some(other) = operands.iter().find(|operand| operand.ty != Type::Text) {
            fail!(UNKNOWN_FUNCTION, "{operator} needs text, not {}", other.ty.name());
        }
        operands.into_iter().map(|operand| Ok(self.convert(operand, Type::Text)?.expr)).collect()
    }

    pub fn like(&self, text: Typed, pattern: Typed, escape: Typed, ignore_case: bool) -> Result<Expr> {
        let mut args = self.texts("LIKE", [text, pattern, escape])?;
        let text = Box::new(args.remove(0));
        let pattern = self.kernel("like_pattern", args, Type::Text, Routine::LikePattern);
        Ok(Expr::Like(Like::new(false, text, Box::new(pattern.expr), None, ignore_case)))
    }

    pub fn similar(&self, text: Typed, pattern: Typed, escape: Typed) -> Result<Expr> {
        let args = self.texts("SIMILAR TO", [pattern, escape])?;
        let pattern = self.kernel("similar_pattern", args, Type::Text, Routine::SimilarPattern);
        Ok(self.call("regexp_like", vec![text, pattern])?.expr)
    }

    /// `INTERVAL 'text' unit`.
    pub fn interval(&self, text: Typed, unit: Option<&str>) -> Result<Typed> {
        let Some(unit) = unit else { return self.cast(text, Target::Plain(Type::Interval)) };
        let args = vec![self.convert(text, Type::Text)?.expr, lit(unit)];
        Ok(self.kernel("interval", args, Type::Interval, Routine::QualifiedInterval))
    }
}

/// Each operand is given as its digits before and after the point.
fn decimal_result(operator: Arithmetic, a: (u8, u8), b: (u8, u8)) -> Type {
    let scale = a.1.max(b.1);
    match operator {
        Arithmetic::Add | Arithmetic::Subtract => decimal(a.0.max(b.0) + 1, scale),
        // The places of quotients would soon leave no room before the point.
        Arithmetic::Multiply if scale >= QUOTIENT_DIGITS && a.0 + a.1 + b.0 + b.1 > MAX_PRECISION => {
            decimal(a.0 + b.0, (a.1 + b.1).min(scale.max(FREE_SCALE + 2)))
        }
        Arithmetic::Multiply => decimal(a.0 + b.0, a.1 + b.1),
        Arithmetic::Divide => decimal(a.0 + b.1 + 1, scale.max(FREE_SCALE)),
        Arithmetic::Remainder => decimal(a.0.min(b.0), scale),
    }
}
