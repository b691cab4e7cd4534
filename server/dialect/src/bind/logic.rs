//! `AND`, `OR` and `NOT`, and comparisons of rows and with subqueries.

use datafusion::logical_expr::{Expr, Operator};
use sqlparser::ast::{self, BinaryOperator};

use super::call::{arguments, function_name};
use super::scope::{Rows, parts};
use super::size::MAX_SUBQUERIES;
use super::{Binder, Clause};
use crate::error::{Result, fail};
use crate::steps::balanced;
use crate::subquery;
use crate::typing::Typed;

pub fn comparison(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        _ => return None,
    })
}

impl Binder<'_> {
    /// An operand of `AND`, `OR` or `NOT`.
    pub(super) fn term(&mut self, operand: &ast::Expr) -> Result<Expr> {
        self.condition(operand, Clause { name: "AND, OR or NOT", ..self.clause })
    }

    /// The fields of a row, or the one value of anything else.
    pub(super) fn row(&mut self, expr: &ast::Expr) -> Result<Vec<Typed>> {
        match expr {
            ast::Expr::Nested(inner) => self.nested(|binder| binder.row(inner)),
            ast::Expr::Tuple(fields) => self.exprs(fields),
            ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. })
                if !list.args.is_empty() && function_name(&parts(name)?).is_ok_and(|name| name == "row") =>
            {
                self.exprs(arguments(&list.args)?)
            }
            _ => Ok(vec![self.expr(expr)?]),
        }
    }

    pub(super) fn copies(&self, row: &[Typed]) -> Result<Vec<Typed>> {
        row.iter().map(|value| self.typing.copy(value)).collect()
    }

    pub(super) fn compare(&mut self, left: &ast::Expr, operator: Operator, right: &ast::Expr) -> Result<Expr> {
        let left = self.row(left)?;
        super::refuse(&[(
            left.len() > 1 && matches!(right, ast::Expr::Subquery(_)),
            "comparing a row with a subquery other than by IN",
        )])?;
        let right = self.row(right)?;
        self.typing.compare_rows(left, operator, right)
    }

    pub(super) fn in_list(&mut self, left: &ast::Expr, items: &[ast::Expr]) -> Result<Expr> {
        let mut left = self.row(left)?;
        if left.len() == 1 && !items.is_empty() {
            let items = self.exprs(items)?;
            return self.typing.in_list(left.remove(0), items);
        }
        let each = items.iter().map(|item| {
            let item = self.row(item)?;
            self.typing.compare_rows(self.copies(&left)?, Operator::Eq, item)
        });
        Ok(balanced(each.collect::<Result<_>>()?, Operator::Or))
    }

    /// Whether the comparison holds for any of a subquery's rows.
    pub(super) fn any_row(&mut self, left: &ast::Expr, operator: Operator, query: &ast::Query) -> Result<Expr> {
        let (left, rows) = (self.row(left)?, self.subquery(query)?);
        let reference = |field: super::scope::Field| {
            Ok(Typed { expr: subquery::outer(field.value.expr, rows.plan.schema())?, ..field.value })
        };
        let right = rows.fields.iter().cloned().map(reference).collect::<Result<_>>()?;
        let test = self.typing.compare_rows(self.copies(&left)?, operator, right)?;
        Ok(self.unique(subquery::any(test, rows.plan)?))
    }

    /// `ANY` or `SOME`, of a subquery or of `ARRAY[…]`.
    pub(super) fn any(&mut self, left: &ast::Expr, operator: Option<Operator>, right: &ast::Expr) -> Result<Expr> {
        match (operator, right) {
            (_, ast::Expr::Nested(inner)) => self.any(left, operator, inner),
            (Some(operator), ast::Expr::Subquery(query)) => self.any_row(left, operator, query),
            (Some(operator), ast::Expr::Array(array)) => {
                // An array has one type of its own, which is text if its items are all quoted.
                let (left, items) = (self.expr(left)?, self.exprs(&array.elem)?);
                let items = self.typing.unify(items, "ARRAY")?;
                if operator == Operator::Eq && !items.is_empty() && !left.ty.is_float() {
                    return self.typing.in_list(left, items);
                }
                let each = items.into_iter().map(|item| self.typing.compare(self.typing.copy(&left)?, operator, item));
                Ok(balanced(each.collect::<Result<_>>()?, Operator::Or))
            }
            _ => fail!(NOT_SUPPORTED, "ANY and ALL take a comparison with a subquery or with ARRAY[…]"),
        }
    }

    pub(super) fn subquery(&mut self, query: &ast::Query) -> Result<Rows> {
        (self.block.has_subqueries, self.block.subqueries) = (true, self.block.subqueries + 1);
        if self.block.subqueries > MAX_SUBQUERIES {
            fail!(TOO_COMPLEX, "the expressions of one SELECT may hold {MAX_SUBQUERIES} subqueries at most");
        }
        self.query(query)?.trimmed(&self.namer)
    }

    /// DataFusion names all subqueries alike, and two aggregates cannot have one name.
    pub(super) fn unique(&self, subquery: Expr) -> Expr {
        self.namer.named("subquery", subquery).0
    }
}
