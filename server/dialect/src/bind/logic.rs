//! `AND`, `OR` and `NOT`, and comparisons of rows and with subqueries.

use datafusion::logical_expr::{Expr, Operator};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::call::{arguments, function_name};
use super::scope::{Rows, parts};
use super::{Binder, Clause, start};
use crate::error::{Result, fail};
use crate::steps::balanced;
use crate::subquery;
use crate::typing::Typed;

/// A piece of a condition, as its text has them.
#[derive(Clone, Copy)]
enum Word<'q> {
    Operator(Operator),
    Not,
    Operand(&'q ast::Expr),
    /// `IS [NOT] DISTINCT FROM` and its left operand. The next word is its right one.
    Distinct(&'q ast::Expr, Operator),
}

/// The parser takes all that follows `IS DISTINCT FROM` for its right operand, `AND` and `OR` too. So a condition
/// is put back into the order of its text, and grouped again.
fn words(condition: &ast::Expr) -> Vec<Word<'_>> {
    let (mut words, mut pending) = (Vec::new(), vec![Word::Operand(condition)]);
    while let Some(word) = pending.pop() {
        let Word::Operand(expr) = word else {
            words.push(word);
            continue;
        };
        let after_distinct = matches!(words.last(), Some(Word::Distinct(..)));
        match expr {
            ast::Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
                let operator = if *op == BinaryOperator::And { Operator::And } else { Operator::Or };
                pending.extend([Word::Operand(right), Word::Operator(operator), Word::Operand(left)]);
            }
            _ if after_distinct => words.push(word),
            ast::Expr::UnaryOp { op: UnaryOperator::Not, expr } => pending.extend([Word::Operand(expr), Word::Not]),
            ast::Expr::IsDistinctFrom(left, right) => {
                pending.extend([Word::Operand(right), Word::Distinct(left, Operator::IsDistinctFrom)]);
            }
            ast::Expr::IsNotDistinctFrom(left, right) => {
                pending.extend([Word::Operand(right), Word::Distinct(left, Operator::IsNotDistinctFrom)]);
            }
            _ => words.push(word),
        }
    }
    words
}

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
    pub(super) fn logic(&mut self, condition: &ast::Expr) -> Result<Expr> {
        self.terms(&words(condition), &[Operator::Or, Operator::And])
    }

    /// Splits at the operator that binds least, and then at the others.
    fn terms(&mut self, words: &[Word], operators: &[Operator]) -> Result<Expr> {
        if let Some((&operator, tighter)) = operators.split_first() {
            let terms = words.split(|word| matches!(word, Word::Operator(found) if *found == operator));
            return Ok(balanced(terms.map(|term| self.terms(term, tighter)).collect::<Result<_>>()?, operator));
        }
        match *words {
            [Word::Not, ref rest @ ..] => Ok(!self.nested(|binder| binder.terms(rest, &[]))?),
            [Word::Operand(operand)] => self.condition(operand, Clause { name: "AND, OR or NOT", ..self.clause }),
            [Word::Distinct(left, operator), Word::Operand(right)] => {
                self.compare(left, operator, right).map_err(|failure| failure.at(start(left)))
            }
            _ => fail!(SYNTAX, "this condition needs parentheses"),
        }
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
        self.block.has_subqueries = true;
        self.query(query)?.trimmed(&self.namer)
    }

    /// DataFusion names all subqueries alike, and two aggregates cannot have one name.
    pub(super) fn unique(&self, subquery: Expr) -> Expr {
        self.namer.named("subquery", subquery).0
    }
}
