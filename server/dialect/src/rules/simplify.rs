//! Brings conditions into the plain shapes that pruning and the choice of joins look for.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::normalize_float_zero_scalar;
use datafusion::logical_expr::utils::{split_binary, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, binary_expr, cast, lit};
use datafusion::optimizer::OptimizerConfig;

use super::Rewritten;
use super::carry::uncast;
use crate::functions::{Kernel, evaluate};
use crate::steps::balanced;

pub fn rewrite(plan: LogicalPlan, _: &dyn OptimizerConfig) -> Rewritten {
    match plan {
        LogicalPlan::Filter(_) => plan.map_expressions(simplify),
        LogicalPlan::Join(mut join) if join.filter.is_some() => {
            let on = simplify(join.filter.take().unwrap_or_default())?;
            Ok(on.update_data(|on| {
                join.filter = Some(on).filter(|on| *on != lit(true));
                LogicalPlan::Join(join)
            }))
        }
        _ => Ok(Transformed::no(plan)),
    }
}

pub fn simplify(condition: Expr) -> Rewritten<Expr> {
    condition.transform_up(term)?.transform_data(factor)
}

fn term(expr: Expr) -> Rewritten<Expr> {
    if let Some(value) = constant(&expr) {
        return Ok(Transformed::yes(lit(value)));
    } else if let Some((kernel, [value])) = Kernel::of(&expr)
        && let Some(ty) = kernel.widens_to()
    {
        return Ok(Transformed::yes(cast(value.clone(), ty.to_arrow())));
    }
    let truth = |expr: &Expr| if let Expr::Literal(ScalarValue::Boolean(truth), _) = expr { *truth } else { None };
    Ok(Transformed::yes(match expr {
        Expr::Alias(alias) => *alias.expr,
        Expr::Not(negated) if has_opposite(&negated) => opposite(*negated),
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if truth(&left).or(truth(&right)).is_some() =>
        {
            let (known, other) = if truth(&left).is_some() { (left, right) } else { (right, left) };
            if truth(&known) == Some(op == Operator::And) { *other } else { *known }
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::IsNotDistinctFrom, right }) => {
            return not_distinct(*left, *right);
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_bound(op) && left.as_literal().is_some() => {
            return bound(*right, op.swap().unwrap_or(op), *left).map(|bound| Transformed::yes(bound.data));
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_bound(op) => return bound(*left, op, *right),
        other => return Ok(Transformed::no(other)),
    }))
}

fn is_bound(operator: Operator) -> bool {
    matches!(operator, Operator::Eq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
}

/// A comparison whose literal, if it has one, is on the right and is neither NULL nor a zero with a sign.
fn bound(value: Expr, operator: Operator, limit: Expr) -> Rewritten<Expr> {
    Ok(match limit {
        Expr::Literal(null, _) if null.is_null() => Transformed::yes(lit(ScalarValue::Boolean(None))),
        Expr::Literal(limit, _) => {
            Transformed::no(binary_expr(value, operator, lit(normalize_float_zero_scalar(limit))))
        }
        limit => Transformed::no(binary_expr(value, operator, limit)),
    })
}

/// `IS NOT DISTINCT FROM` a constant, as the equality or the test for NULL that it is.
fn not_distinct(left: Expr, right: Expr) -> Rewritten<Expr> {
    let (value, other) = if uncast(&right).try_as_col().is_some() { (right, left) } else { (left, right) };
    Ok(if other.as_literal().is_some_and(ScalarValue::is_null) {
        Transformed::yes(value.is_null())
    } else if uncast(&value).try_as_col().is_some() && is_never_null(&other) {
        Transformed::yes(bound(value.clone(), Operator::Eq, other)?.data.and(value.is_not_null()))
    } else {
        Transformed::no(binary_expr(value, Operator::IsNotDistinctFrom, other))
    })
}

fn is_never_null(expr: &Expr) -> bool {
    match expr {
        Expr::Literal(value, _) => !value.is_null(),
        Expr::Placeholder(_) => true,
        Expr::Cast(cast) => is_never_null(&cast.expr),
        _ => Kernel::of(expr).is_some_and(|(kernel, args)| kernel.makes_no_null() && args.iter().all(is_never_null)),
    }
}

/// The value of an operation on literals. One that fails is left to fail only if it is reached.
fn constant(expr: &Expr) -> Option<ScalarValue> {
    if let Some((kernel, args)) = Kernel::of(expr) {
        return kernel.folded(args);
    }
    let (mut operands, mut literals) = (0, 0);
    let counted = expr.apply_children(|operand| {
        (operands, literals) = (operands + 1, literals + usize::from(operand.as_literal().is_some()));
        Ok(if operands == literals { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    });
    (counted.is_ok() && operands > 0 && operands == literals).then(|| evaluate(expr).ok())?
}

fn has_opposite(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryExpr(binary) => binary.op.negate().is_some() || binary.op.is_logic_operator(),
        _ => matches!(expr, Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::InList(_)),
    }
}

fn opposite(expr: Expr) -> Expr {
    match expr {
        Expr::Not(negated) => *negated,
        Expr::IsNull(value) => value.is_not_null(),
        Expr::IsNotNull(value) => value.is_null(),
        Expr::InList(list) => list.expr.in_list(list.list, !list.negated),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match (op, op.negate()) {
            (Operator::And, _) => opposite(*left).or(opposite(*right)),
            (Operator::Or, _) => opposite(*left).and(opposite(*right)),
            (_, Some(negated)) => binary_expr(*left, negated, *right),
            _ => !binary_expr(*left, op, *right),
        },
        other => !other,
    }
}

/// The terms that every alternative of an `OR` has.
fn shared(condition: &Expr) -> Vec<Expr> {
    let [first, rest @ ..] = &split_binary(condition, Operator::Or)[..] else { return vec![] };
    if rest.is_empty() {
        return vec![];
    }
    let everywhere =
        |term: &&Expr| rest.iter().all(|other| split_conjunction(other).contains(term)) && !term.is_volatile();
    split_conjunction(first).into_iter().filter(everywhere).cloned().collect()
}

/// `(a AND b) OR (a AND c)` becomes `a AND (b OR c)`, so that `a` can join or prune.
fn factor(condition: Expr) -> Rewritten<Expr> {
    if split_conjunction(&condition).into_iter().all(|term| shared(term).is_empty()) {
        return Ok(Transformed::no(condition));
    }
    let factored = split_conjunction_owned(condition).into_iter().flat_map(|term| {
        let shared = shared(&term);
        let own =
            |alternative| split_conjunction(alternative).into_iter().filter(|term| !shared.contains(term)).cloned();
        let rest =
            split_binary(&term, Operator::Or).into_iter().map(|other| balanced(own(other).collect(), Operator::And));
        let rest = balanced(rest.collect(), Operator::Or);
        shared.into_iter().chain([rest])
    });
    Ok(Transformed::yes(balanced(factored.collect(), Operator::And).transform_up(term)?.data))
}
