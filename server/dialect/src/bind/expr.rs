//! Expressions.

use datafusion::logical_expr::{Expr, Operator};
use keyway_protocol::{Type, Value};
use sqlparser::ast::{self, BinaryOperator, Expr as Sql, UnaryOperator};

use super::logic::comparison;
use super::{Binder, Clause, refuse, start, type_name};
use crate::error::{Result, fail, failure};
use crate::functions::arithmetic::Arithmetic;
use crate::steps::{balanced, case};
use crate::typing::Typed;
use crate::{Parameter, subquery};

fn text(text: &str) -> Typed {
    Typed::literal(&text.into())
}

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &Sql) -> Result<Typed> {
        let bound = self.typing.spend(1).and_then(|_| self.nested(|binder| binder.value(expr)));
        bound.map_err(|failure| if failure.0.position().is_some() { failure } else { failure.at(start(expr)) })
    }

    pub(super) fn exprs<'q>(&mut self, exprs: impl IntoIterator<Item = &'q Sql>) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn value(&mut self, expr: &Sql) -> Result<Typed> {
        match expr {
            Sql::Nested(inner) => self.expr(inner),
            Sql::Identifier(name) => self.keyword(name).unwrap_or_else(|| self.column(&[], name)),
            Sql::CompoundIdentifier(parts) => self.column(&parts[..parts.len() - 1], &parts[parts.len() - 1]),
            Sql::Value(value) => self.literal(&value.value).and_then(|value| self.typing.given(value)),
            Sql::Function(call) => self.call(call),
            Sql::BinaryOp { left, op: BinaryOperator::And, right } => {
                Ok(Typed::boolean(self.term(left)?.and(self.term(right)?)))
            }
            Sql::BinaryOp { left, op: BinaryOperator::Or, right } => {
                Ok(Typed::boolean(self.term(left)?.or(self.term(right)?)))
            }
            Sql::IsDistinctFrom(left, right) => self.compare(left, Operator::IsDistinctFrom, right).map(Typed::boolean),
            Sql::IsNotDistinctFrom(left, right) => {
                self.compare(left, Operator::IsNotDistinctFrom, right).map(Typed::boolean)
            }
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right),
            Sql::UnaryOp { op, expr } => self.unary(*op, expr),
            Sql::Cast {
                kind: ast::CastKind::Cast | ast::CastKind::DoubleColon,
                expr,
                data_type,
                array: false,
                format: None,
            } => {
                let value = self.expr(expr)?;
                self.typing.cast(value, type_name::target(data_type)?)
            }
            Sql::TypedString(typed) => {
                self.typing.cast(self.literal(&typed.value.value)?, type_name::target(&typed.data_type)?)
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Sql::Subquery(query) => {
                let mut rows = self.subquery(query)?;
                if rows.fields.len() > 1 {
                    fail!(SYNTAX, "a subquery that is used as a value must have one column");
                }
                let field = rows.fields.remove(0);
                self.subquery_label = field.label;
                Ok(Typed { expr: self.unique(subquery::scalar(rows.plan)), ..field.value })
            }
            _ => match self.predicate(expr)? {
                Some((predicate, negated)) => Ok(Typed::boolean(if negated { !predicate } else { predicate })),
                None => self.special_form(expr),
            },
        }
    }

    fn literal(&self, value: &ast::Value) -> Result<Typed> {
        use ast::Value::*;
        Ok(match value {
            Null => Typed::literal(&Value::Null),
            Boolean(truth) => Typed::literal(&(*truth).into()),
            Number(digits, false) => Typed::literal(&Value::number(digits)?),
            SingleQuotedString(string) | EscapedStringLiteral(string) | UnicodeStringLiteral(string) => text(string),
            DollarQuotedString(string) => text(&string.value),
            Placeholder(name) => {
                let number = name.strip_prefix('$').and_then(|number| number.parse::<usize>().ok());
                let parameter = |number: usize| Some((number, self.parameters.get(number.checked_sub(1)?)?));
                match number.and_then(parameter).filter(|_| self.around.views.is_empty()) {
                    Some((_, Parameter::Known(value))) => Typed::literal(value),
                    Some((number, Parameter::Open(ty))) => Typed::placeholder(number, *ty),
                    None => fail!(UNKNOWN_PARAMETER, "there is no parameter {name}"),
                }
            }
            _ => fail!(NOT_SUPPORTED, "this kind of literal is not supported"),
        })
    }

    fn binary(&mut self, left: &Sql, operator: &BinaryOperator, right: &Sql) -> Result<Typed> {
        if let Some(operator) = comparison(operator) {
            return self.compare(left, operator, right).map(Typed::boolean);
        }
        use BinaryOperator::*;
        let (left, right, typing) = (self.expr(left)?, self.expr(right)?, &self.typing);
        let matched = match operator {
            Plus => return typing.arithmetic(left, Arithmetic::Add, right),
            Minus => return typing.arithmetic(left, Arithmetic::Subtract, right),
            Multiply => return typing.arithmetic(left, Arithmetic::Multiply, right),
            Divide => return typing.arithmetic(left, Arithmetic::Divide, right),
            Modulo => return typing.arithmetic(left, Arithmetic::Remainder, right),
            StringConcat => return typing.concatenate(left, right),
            PGExp => return typing.call("power", vec![left, right]),
            PGStartsWith => return typing.call("starts_with", vec![left, right]),
            BitwiseAnd | BitwiseOr | PGBitwiseXor | PGBitwiseShiftLeft | PGBitwiseShiftRight | Arrow | LongArrow => {
                return typing.call(&operator.to_string(), vec![left, right]);
            }
            PGRegexMatch | PGRegexNotMatch => typing.call("regexp_like", vec![left, right])?.expr,
            PGRegexIMatch | PGRegexNotIMatch => typing.call("regexp_like", vec![left, right, text("i")])?.expr,
            PGLikeMatch | PGNotLikeMatch => typing.like(left, right, text("\\"), false)?,
            PGILikeMatch | PGNotILikeMatch => typing.like(left, right, text("\\"), true)?,
            _ => fail!(NOT_SUPPORTED, "the operator {operator} is not supported"),
        };
        let negated = matches!(operator, PGRegexNotMatch | PGRegexNotIMatch | PGNotLikeMatch | PGNotILikeMatch);
        Ok(Typed::boolean(if negated { !matched } else { matched }))
    }

    fn unary(&mut self, operator: UnaryOperator, operand: &Sql) -> Result<Typed> {
        match operator {
            UnaryOperator::Not => Ok(Typed::boolean(!self.term(operand)?)),
            UnaryOperator::Minus => {
                let value = self.expr(operand)?;
                self.typing.negate(value)
            }
            UnaryOperator::Plus => match self.expr(operand)? {
                value if value.ty.is_number() => Ok(value),
                value => self.typing.call("+", vec![value]),
            },
            // The parser gives the other prefix operators a precedence that is not PostgreSQL's.
            _ => fail!(NOT_SUPPORTED, "the operator {operator} is not supported"),
        }
    }

    fn case(&mut self, operand: Option<&Sql>, branches: &[ast::CaseWhen], otherwise: Option<&Sql>) -> Result<Typed> {
        let operand = operand
            .map(|operand| self.expr(operand).and_then(|operand| self.typing.adopt(operand, Type::Text)))
            .transpose()?;
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for branch in branches {
            let before = self.typing.spend(0)?;
            conditions.push(match &operand {
                None => self.condition(&branch.condition, Clause { name: "WHEN", ..self.clause })?,
                Some(operand) => {
                    let value = self.expr(&branch.condition)?;
                    self.typing.compare(self.typing.copy(operand)?, Operator::Eq, value)?
                }
            });
            // DataFusion goes through a condition twice, and so through a CASE within it four times.
            self.typing.spend(self.typing.spend(0)? - before)?;
            results.push(self.expr(&branch.result)?);
        }
        results.extend(self.exprs(otherwise)?);
        let results = self.typing.unify(results, "CASE")?;
        let (ty, mut results) = (results[0].ty, results.into_iter().map(|result| result.expr));
        let branches = conditions.into_iter().zip(&mut results).collect();
        Ok(Typed::new(case(branches, results.next()), ty))
    }

    /// A test, and whether it is negated.
    fn predicate(&mut self, expr: &Sql) -> Result<Option<(Expr, bool)>> {
        let mut truth = |operand, test: fn(Expr) -> Expr| {
            self.condition(operand, Clause { name: "IS", ..self.clause }).map(|operand| (test(operand), false))
        };
        Ok(Some(match expr {
            Sql::IsTrue(operand) => truth(operand, Expr::is_true)?,
            Sql::IsFalse(operand) => truth(operand, Expr::is_false)?,
            Sql::IsNotTrue(operand) => truth(operand, Expr::is_not_true)?,
            Sql::IsNotFalse(operand) => truth(operand, Expr::is_not_false)?,
            Sql::IsUnknown(operand) => truth(operand, Expr::is_null)?,
            Sql::IsNotUnknown(operand) => truth(operand, Expr::is_not_null)?,
            Sql::IsNull(operand) | Sql::IsNotNull(operand) => {
                let test = if matches!(expr, Sql::IsNull(_)) { Expr::is_null } else { Expr::is_not_null };
                (balanced(self.row(operand)?.into_iter().map(|field| test(field.expr)).collect(), Operator::And), false)
            }
            Sql::Between { expr, negated, low, high } => {
                let (value, low, high) = (self.row(expr)?, self.row(low)?, self.row(high)?);
                let above = self.typing.compare_rows(self.copies(&value)?, Operator::GtEq, low)?;
                (above.and(self.typing.compare_rows(value, Operator::LtEq, high)?), *negated)
            }
            Sql::InList { expr, list, negated } => match &list[..] {
                [Sql::Subquery(query)] => (self.any_row(expr, Operator::Eq, query)?, *negated),
                _ => (self.in_list(expr, list)?, *negated),
            },
            Sql::InSubquery { expr, subquery, negated } => (self.any_row(expr, Operator::Eq, subquery)?, *negated),
            Sql::AnyOp { left, compare_op, right, .. } => (self.any(left, comparison(compare_op), right)?, false),
            Sql::AllOp { left, compare_op, right } => {
                (self.any(left, comparison(compare_op).and_then(|operator| operator.negate()), right)?, true)
            }
            Sql::Exists { subquery: query, negated } => {
                let rows = self.subquery(query)?;
                (self.unique(subquery::exists(rows.plan)), *negated)
            }
            Sql::Like { negated, any: false, expr: value, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr: value, pattern, escape_char }
            | Sql::SimilarTo { negated, expr: value, pattern, escape_char } => {
                let escape = escape_char.as_ref().map_or(Ok(text("\\")), |escape| self.literal(&escape.value))?;
                let (value, pattern) = (self.expr(value)?, self.expr(pattern)?);
                match expr {
                    Sql::SimilarTo { .. } => (self.typing.similar(value, pattern, escape)?, *negated),
                    _ => (self.typing.like(value, pattern, escape, matches!(expr, Sql::ILike { .. }))?, *negated),
                }
            }
            _ => return Ok(None),
        }))
    }

    /// The functions that have a syntax of their own.
    fn special_form(&mut self, expr: &Sql) -> Result<Typed> {
        const NO_FIELD: ast::CeilFloorKind = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        let (name, args): (_, Vec<&Sql>) = match expr {
            Sql::Ceil { expr, field } if *field == NO_FIELD => ("ceil", vec![expr]),
            Sql::Floor { expr, field } if *field == NO_FIELD => ("floor", vec![expr]),
            Sql::Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            Sql::AtTimeZone { timestamp, time_zone } => ("timezone", vec![time_zone, timestamp]),
            Sql::Array(array) => ("array", array.elem.iter().collect()),
            Sql::Overlay { expr, overlay_what, overlay_from, overlay_for } => (
                "overlay",
                [expr, overlay_what, overlay_from].into_iter().chain(overlay_for).map(Box::as_ref).collect(),
            ),
            Sql::Trim { expr, trim_where, trim_what, trim_characters } => {
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                (super::label::trim(*trim_where), [expr.as_ref()].into_iter().chain(characters).collect())
            }
            Sql::Substring { expr, substring_from, substring_for, shorthand, .. } => {
                let mut args =
                    self.exprs([expr].into_iter().chain(substring_from).chain(substring_for).map(Box::as_ref))?;
                if substring_from.is_none() {
                    args.insert(1, Typed::literal(&1.into()));
                } else if *shorthand {
                    args[1] = self.typing.adopt(args[1].clone(), Type::Int)?;
                }
                return self.typing.call("substring", args);
            }
            Sql::Extract { field, expr, .. } => {
                let args = vec![text(&field_name(field)), self.expr(expr)?];
                return self.typing.call("extract", args);
            }
            Sql::Interval(interval) => {
                let precise = interval.leading_precision.or(interval.fractional_seconds_precision).is_some()
                    && matches!(interval.leading_field, None | Some(ast::DateTimeField::Second));
                refuse(&[(
                    precise || interval.last_field.is_some(),
                    "an interval with a precision or a range of fields",
                )])?;
                let value = self.expr(&interval.value)?;
                use ast::DateTimeField::{Day, Hour, Minute, Month, Second, Year};
                // PostgreSQL would take any other word for an alias.
                if !value.untyped
                    || !matches!(interval.leading_field, None | Some(Year | Month | Day | Hour | Minute | Second))
                {
                    fail!(SYNTAX, "INTERVAL takes a quoted literal, such as INTERVAL '1 day'");
                }
                return self.typing.interval(value, interval.leading_field.as_ref().map(field_name).as_deref());
            }
            Sql::Collate { expr, collation } => {
                let name = collation.0.last().and_then(|name| name.as_ident()).map(|name| name.value.as_str());
                refuse(&[(
                    !matches!(name, Some("C" | "POSIX" | "default" | "ucs_basic")),
                    "a collation other than \"C\"",
                )])?;
                let value = self.expr(expr)?;
                return if value.ty == Type::Text {
                    Ok(value)
                } else {
                    Err(failure!(TYPE_MISMATCH, "only text has a collation"))
                };
            }
            Sql::Tuple(_) => fail!(NOT_SUPPORTED, "a row can only be compared, and is not a value"),
            _ => fail!(NOT_SUPPORTED, "this kind of expression is not supported"),
        };
        let args = self.exprs(args)?;
        match name {
            "array" => self.typing.function("json_build_array", self.typing.unify(args, "ARRAY")?),
            _ => self.typing.call(name, args),
        }
    }
}

fn field_name(field: &ast::DateTimeField) -> String {
    match field {
        ast::DateTimeField::Custom(name) => name.value.clone(),
        known => known.to_string(),
    }
}
