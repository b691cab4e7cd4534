//! Takes values out of a query wherever that cannot change its meaning, so that one plan serves a whole shape.
//!
//! Only operands in `WHERE` and `ON` are lifted, parameters that are operands in the select list, and what a search or
//! a spatial function is asked. Anywhere else a value may be an ordinal, a count or part of a type.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use sqlparser::ast::*;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::slot::parameter_index;

/// Functions whose type and meaning do not depend on an argument's value.
const PLAIN_FUNCTIONS: [&str; 5] = ["abs", "coalesce", "concat", "lower", "upper"];

pub(crate) fn lift(query: &mut Query, tokens: &[TokenWithSpan], lifted: &mut [bool]) {
    let is_slot = |token: &&TokenWithSpan| {
        matches!(token.token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_))
    };
    let mut slots = BTreeMap::new();
    for (slot, token) in tokens.iter().filter(is_slot).enumerate() {
        // An escape may put several values in one place; those stay as they are.
        slots.entry(token.span.start).and_modify(|slot| *slot = None).or_insert(Some(slot));
    }
    _ = VisitMut::visit(query, &mut Lifter { slots, lifted, literals: false });
}

struct Lifter<'a> {
    slots: BTreeMap<Location, Option<usize>>,
    lifted: &'a mut [bool],
    /// Whether literals are lifted here, as well as parameters.
    literals: bool,
}

impl VisitorMut for Lifter<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        self.literals = true;
        select.selection.iter_mut().for_each(|filter| self.expression(filter));
        select.from.iter_mut().for_each(|from| self.joins(from));
        self.literals = false;
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
                self.expression(expr);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr {
            let asked = match name.to_string().to_lowercase().as_str() {
                // The language stays, as it chooses the index.
                "search" | "search_rank" => 2,
                name if name.starts_with("st_") => usize::MAX,
                _ => 0,
            };
            self.literals = true;
            self.operands(arguments(list).take(asked));
            self.literals = false;
        }
        ControlFlow::Continue(())
    }
}

fn arguments(list: &mut FunctionArgumentList) -> impl Iterator<Item = &mut Expr> {
    list.args.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    })
}

impl Lifter<'_> {
    fn joins(&mut self, from: &mut TableWithJoins) {
        use JoinOperator::*;
        for join in &mut from.joins {
            if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) =
                &mut join.join_operator
                && let JoinConstraint::On(condition) = on
            {
                self.expression(condition);
            }
        }
    }

    fn expression(&mut self, expr: &mut Expr) {
        match expr {
            Expr::BinaryOp { left, right, .. }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right)
            | Expr::Like { expr: left, pattern: right, escape_char: None, .. }
            | Expr::ILike { expr: left, pattern: right, escape_char: None, .. } => self.operands([&mut **left, right]),
            Expr::Between { expr, low, high, .. } => self.operands([&mut **expr, low, high]),
            Expr::InList { expr, list, .. } => self.operands(list.iter_mut().chain([&mut **expr])),
            Expr::Tuple(list) => self.operands(list),
            Expr::UnaryOp { expr, .. }
            | Expr::Nested(expr)
            | Expr::IsNull(expr)
            | Expr::IsNotNull(expr)
            | Expr::Cast { expr, .. } => self.operands([&mut **expr]),
            Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
                if PLAIN_FUNCTIONS.contains(&name.to_string().to_lowercase().as_str()) =>
            {
                self.operands(arguments(list));
            }
            _ => {}
        }
    }

    fn operands<'e>(&mut self, operands: impl IntoIterator<Item = &'e mut Expr>) {
        for operand in operands {
            match operand {
                Expr::Value(value) => _ = self.value(value),
                Expr::TypedString(TypedString {
                    data_type: ty @ (DataType::Date | DataType::Timestamp(..) | DataType::Uuid),
                    value,
                    ..
                }) => {
                    if self.value(value) {
                        let (expr, data_type) = (Box::new(Expr::Value(value.clone())), ty.clone());
                        *operand = Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None };
                    }
                }
                other => self.expression(other),
            }
        }
    }

    fn value(&mut self, value: &mut ValueWithSpan) -> bool {
        let slot = match &value.value {
            Value::Placeholder(name) => parameter_index(name),
            Value::Number(..) | Value::SingleQuotedString(_) if self.literals => {
                self.slots.get(&value.span.start).copied().flatten()
            }
            _ => None,
        };
        let Some(slot) = slot else { return false };
        self.lifted[slot] = true;
        value.value = Value::Placeholder(format!("${}", slot + 1));
        true
    }
}
