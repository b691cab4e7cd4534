//! Makes `b <> 0 AND a / b > 1` safe. PostgreSQL stops at the first false term of each row, and people rely on it;
//! DataFusion computes every term for the whole batch.

use std::collections::HashSet;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::split_binary_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, ScalarUDFImpl};
use datafusion::optimizer::OptimizerConfig;

use super::Rewritten;
use crate::functions::Kernel;
use crate::steps::{balanced, case};

/// So many terms on the same columns guard a term, at most.
const MAX_GUARDS: usize = 8;

pub fn rewrite(plan: LogicalPlan, _: &dyn OptimizerConfig) -> Rewritten {
    if let LogicalPlan::TableScan(mut scan) = plan {
        let filters = guard(std::mem::take(&mut scan.filters), Operator::And)?;
        return Ok(filters.update_data(|filters| {
            scan.filters = filters;
            LogicalPlan::TableScan(scan)
        }));
    }
    let names = NamePreserver::new(&plan);
    plan.map_expressions(|expr| {
        if !expr.exists(|part| Ok(operator(part).is_some()))?
            || !expr.exists(|part| Ok(risky_operand(part).is_some()))?
        {
            return Ok(Transformed::no(expr));
        }
        let name = names.save(&expr);
        Ok(nested(expr)?.update_data(|expr| name.restore(expr)))
    })
}

fn operator(expr: &Expr) -> Option<Operator> {
    if let Expr::BinaryExpr(BinaryExpr { op, .. }) = expr { op.is_logic_operator().then_some(*op) } else { None }
}

fn nested(expr: Expr) -> Rewritten<Expr> {
    match operator(&expr) {
        Some(op) => Ok(guard(split_binary_owned(expr, op), op)?.update_data(|terms| balanced(terms, op))),
        None => expr.map_children(nested),
    }
}

/// The operand on which a call fails for ordinary values.
fn risky_operand(expr: &Expr) -> Option<&Expr> {
    let (kernel, args) = Kernel::of(expr)?;
    let operand = match kernel.name() {
        "/" | "%" => args.last(),
        "sqrt" | "ln" | "log" | "log10" | "power" | "asin" | "acos" | "to_date" | "only_row" => args.first(),
        "st_x" | "st_y" => args.first(),
        name if name.starts_with("as ") && name != "as character varying" && kernel.widens_to().is_none() => {
            args.first()
        }
        _ => None,
    };
    operand.filter(|operand| operand.any_column_refs())
}

/// The columns whose values could make a term fail. A `CASE` is its author's own guard, or this rule's.
fn risks(term: &Expr) -> datafusion::common::Result<HashSet<&Column>> {
    let mut columns = HashSet::new();
    term.apply(|expr| {
        columns.extend(risky_operand(expr).into_iter().flat_map(Expr::column_refs));
        Ok(if matches!(expr, Expr::Case(_)) { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
    })?;
    Ok(columns)
}

/// Each term that could fail is computed only where the safe terms on the same columns leave the result open.
pub fn guard(terms: Vec<Expr>, op: Operator) -> Rewritten<Vec<Expr>> {
    let terms = terms.into_iter().map(nested).collect::<Result<Vec<_>, _>>()?;
    let mut changed = terms.iter().any(|term| term.transformed);
    let terms: Vec<_> = terms.into_iter().map(|term| term.data).collect();
    let risks = terms.iter().map(risks).collect::<Result<Vec<_>, _>>()?;
    let safe = terms.iter().zip(&risks).filter(|(term, risks)| risks.is_empty() && !matches!(term, Expr::Case(_)));
    let safe: Vec<_> =
        safe.filter(|(term, _)| !term.is_volatile()).map(|(term, _)| (term, term.column_refs())).take(256).collect();
    let guarded = terms.iter().zip(&risks).map(|(term, risks)| {
        let guards = safe.iter().filter(|(_, columns)| !columns.is_disjoint(risks)).take(MAX_GUARDS);
        let guards: Vec<_> = guards.map(|(guard, _)| (*guard).clone()).collect();
        if guards.is_empty() || is_join_key(term) {
            return term.clone();
        }
        changed = true;
        let guards = balanced(guards, op);
        let open = if op == Operator::And { guards.is_not_false() } else { guards.is_not_true() };
        case(vec![(open, term.clone())], None)
    });
    let guarded = guarded.collect();
    Ok(Transformed::new_transformed(guarded, changed))
}

fn is_join_key(term: &Expr) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = term else { return false };
    let (left, right) = (left.column_refs(), right.column_refs());
    !left.is_empty() && !right.is_empty() && left.iter().all(|a| right.iter().all(|b| a.relation != b.relation))
}
