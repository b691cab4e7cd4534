//! Puts a whole plan, or expressions that run outside one, under a watch, with the text that DataFusion copies by itself: a constant into every row, or the
//! choices of a `CASE`. Where that could be much, it goes through a call that the watch sees.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use keyway_protocol::Type;

use crate::functions::{Kernel, Watch, copy, is_costly, watched, watched_below};
use crate::value::literal_bytes;

/// A plan that copies no more than so many bytes for each row is left as it is.
const FREE_WIDTH: usize = 1 << 10;

/// What a choice among texts is taken for.
const CHOICE_WIDTH: usize = FREE_WIDTH / 4;

/// What becomes of a constant in some place.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Operand,
    /// It is copied into the rows that choose it.
    Choice,
    /// It is copied into every row.
    Column,
}

/// The plan, and whether any row of it may take far longer than to read it.
pub fn watched_plan(plan: LogicalPlan, watch: &Arc<Watch>) -> Result<(LogicalPlan, bool)> {
    let (mut plan_width, mut has_costly) = (0, false);
    let (joins_above, joins) = (Cell::new(0), |step: &LogicalPlan| usize::from(matches!(step, LogicalPlan::Join(_))));
    let enter = |step| {
        joins_above.set(joins_above.get() + joins(&step));
        Ok(Transformed::no(step))
    };
    let plan = plan.transform_down_up(enter, |step| {
        joins_above.set(joins_above.get() - joins(&step));
        if matches!(step, LogicalPlan::Values(_)) {
            return Ok(Transformed::no(step));
        }
        // What is costly may have built long texts for this step to copy.
        let (is_after_costly, mut has_values) = (has_costly, false);
        step.apply_expressions(|expr| {
            plan_width += width(expr);
            has_costly |= is_costly(expr);
            has_values |= expr.exists(|part| Ok(is_bound(part)))?;
            Ok(TreeNodeRecursion::Continue)
        })?;
        // It is decided for a whole step, as DataFusion needs equal expressions of one to stay equal.
        let is_wide = plan_width > FREE_WIDTH || is_after_costly;
        let step = if is_wide || has_values { with_copies(step, is_wide)? } else { step };
        let is_joined = joins_above.get() > 0 && !matches!(step, LogicalPlan::TableScan(_) | LogicalPlan::Filter(_));
        step.map_expressions(|expr| watched_below(expr, watch, is_joined))
    })?;
    Ok((plan.data, has_costly))
}

/// Expressions that are computed for the same rows.
pub fn watched_row(exprs: Vec<Expr>, columns: &DFSchema, watch: &Arc<Watch>) -> Result<Vec<Expr>> {
    let is_wide = exprs.iter().map(width).sum::<usize>() > FREE_WIDTH || exprs.iter().any(is_costly);
    let copies = Copies { columns, is_wide };
    exprs.into_iter().map(|expr| Ok(watched(copies.rewrite(expr, Place::Column)?.data, watch)?.data)).collect()
}

/// A filter runs by itself, and must stay like the expressions of its table's key.
pub fn watched_filter(filter: Expr, columns: &DFSchema, watch: &Arc<Watch>) -> Result<Expr> {
    let copies = Copies { columns, is_wide: width(&filter) > FREE_WIDTH };
    Ok(watched(copies.rewrite(filter, Place::Column)?.data, watch)?.data)
}

fn with_copies(step: LogicalPlan, is_wide: bool) -> Result<LogicalPlan> {
    let (columns, is_scan) = match &step {
        LogicalPlan::TableScan(scan) => {
            (DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())?, true)
        }
        _ => (merge_schema(&step.inputs()), false),
    };
    let names = NamePreserver::new(&step);
    let step = step.map_expressions(|expr| {
        // A scan's filters run one by one, and must stay like the expressions of its key.
        let copies = Copies { columns: &columns, is_wide: if is_scan { width(&expr) > FREE_WIDTH } else { is_wide } };
        let name = names.save(&expr);
        Ok(copies.rewrite(expr, Place::Column)?.update_data(|expr| name.restore(expr)))
    })?;
    Ok(step.data)
}

struct Copies<'a> {
    columns: &'a DFSchema,
    is_wide: bool,
}

impl Copies<'_> {
    fn rewrite(&self, expr: Expr, place: Place) -> Result<Transformed<Expr>> {
        let is_copied = match place {
            _ if is_choice(&expr) => self.is_wide,
            Place::Operand => false,
            _ if is_bound(&expr) => true,
            Place::Choice => self.is_wide && literal_bytes(&expr) > CHOICE_WIDTH,
            Place::Column => self.is_wide && literal_bytes(&expr) > 0,
        };
        let ty = match is_copied.then(|| expr.get_type(self.columns)) {
            Some(Ok(DataType::Utf8)) => Some(Type::Text),
            Some(Ok(DataType::Binary)) => Some(Type::Binary),
            _ => None,
        };
        let inner = match &expr {
            // Its members have no names of their own to keep.
            Expr::GroupingSet(_) => return Ok(Transformed::no(expr)),
            Expr::Alias(_) | Expr::Cast(_) => place,
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) => Place::Column,
            Expr::Case(_) => Place::Choice,
            _ if is_choice(&expr) => Place::Column,
            _ => Place::Operand,
        };
        let expr = expr.map_children(|child| self.rewrite(child, inner))?;
        Ok(match ty {
            Some(ty) => Transformed::yes(copy(expr.data, ty)),
            None => expr,
        })
    }
}

/// A guess at the bytes that an expression copies for each row.
fn width(expr: &Expr) -> usize {
    let mut width = 0;
    _ = expr.apply(|part| {
        width += if is_choice(part) { CHOICE_WIDTH } else { literal_bytes(part) };
        Ok(TreeNodeRecursion::Continue)
    });
    width
}

/// Whether it is a `CASE`, or one of DataFusion's own functions, such as `greatest`.
fn is_choice(expr: &Expr) -> bool {
    match expr {
        Expr::ScalarFunction(call) => !call.args.is_empty() && Kernel::of(expr).is_none(),
        _ => matches!(expr, Expr::Case(_)),
    }
}

/// Whether it stands for a value of each execution, whose length the plan does not know.
fn is_bound(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.args.is_empty() && !expr.is_volatile_node())
}
