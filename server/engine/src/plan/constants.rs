//! The expressions of a reusable plan that depend on its values alone. Each is worked out once per execution,
//! as it would be folded in a plan made for those values, and so raises the same errors.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, ScalarValue, internal_datafusion_err, resources_err};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::physical_plan::PhysicalExpr;
use keyway_dialect::{Watch, watched};

use crate::bindings::{Bindings, BoundValue};
use crate::expression::{Kept, compile, constant_value};

enum Constant {
    Clock,
    /// An `INT` compared with a `BIGINT` key is so common that it skips the cast's arrays.
    Widened(usize),
    Computed(Arc<dyn PhysicalExpr>),
}

/// Their values follow those of the statement's slots in the bindings.
#[derive(Default)]
pub(crate) struct Constants(Vec<Constant>);

impl Constants {
    /// Replaces the placeholders of a plan, and the constant expressions around them, by bound values.
    pub fn extract(
        plan: LogicalPlan,
        slots: usize,
        reads_clock: bool,
        bindings: &Arc<Bindings>,
        watch: &Arc<Watch>,
    ) -> Result<(LogicalPlan, Constants)> {
        let bound = |index: usize, expr: &Expr| -> Result<Expr> {
            Ok(BoundValue::expr(index, expr.to_field(&DFSchema::empty())?.1, bindings))
        };
        let slot = |expr: &Expr| match expr {
            Expr::Placeholder(placeholder) => placeholder.id[1..].parse::<usize>().ok()?.checked_sub(1),
            _ => None,
        };
        let bind_slot = |expr: Expr| match slot(&expr) {
            Some(slot) => bound(slot, &expr).map(Transformed::yes),
            None => Ok(Transformed::no(expr)),
        };
        let mut constants = Vec::from_iter(reads_clock.then_some(Constant::Clock));
        let mut replace = |expr: Expr| {
            if slot(&expr).is_some() || !is_constant(&expr)? || !expr.exists(|inner| Ok(slot(inner).is_some()))? {
                return bind_slot(expr);
            }
            let value = bound(slots + constants.len(), &expr)?;
            let widened = match &expr {
                Expr::Cast(cast) if *cast.field.data_type() == DataType::Int64 => slot(&cast.expr)
                    .filter(|_| cast.expr.get_type(&DFSchema::empty()).is_ok_and(|ty| ty == DataType::Int32)),
                _ => None,
            };
            constants.push(match widened {
                Some(slot) => Constant::Widened(slot),
                None => {
                    let expr = watched(expr.transform_up(bind_slot)?.data, watch)?.data;
                    Constant::Computed(compile(&expr, &DFSchema::empty())?)
                }
            });
            Ok(Transformed::new(value, true, TreeNodeRecursion::Jump))
        };
        let plan = plan.transform_up_with_subqueries(|node| {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform_down(&mut replace)?.update_data(|expr| name.restore(expr)))
            })
        })?;
        Ok((plan.data, Constants(constants)))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn need_computing(&self) -> bool {
        self.0.iter().any(|constant| matches!(constant, Constant::Computed(_)))
    }

    pub fn evaluate(&self, bindings: &Bindings) -> Result<()> {
        let mut kept = Kept::default();
        for constant in &self.0 {
            bindings.push(match constant {
                Constant::Clock => keyway_dialect::scalar(&keyway_dialect::now()),
                Constant::Widened(slot) => match bindings.value(*slot) {
                    Some(ScalarValue::Int32(n)) => ScalarValue::Int64(n.map(i64::from)),
                    _ => return Err(internal_datafusion_err!("slot {slot} holds no integer")),
                },
                Constant::Computed(expr) => {
                    let value = constant_value(expr)?;
                    // Larger ones are left to a plan that is made for their values.
                    if !kept.admits(value.size()) {
                        return resources_err!("a reused plan's constants are too large");
                    }
                    value
                }
            });
        }
        Ok(())
    }
}

fn is_constant(expr: &Expr) -> Result<bool> {
    use Expr::*;
    let varies = |expr: &Expr| {
        Ok(match expr {
            Literal(..) | Placeholder(_) | Cast(_) | TryCast(_) | BinaryExpr(_) | Negative(_) | Case(_) => false,
            Not(_) | IsNull(_) | IsNotNull(_) | Like(_) | InList(_) => false,
            ScalarFunction(_) => expr.is_volatile_node(),
            _ => true,
        })
    };
    Ok(!expr.exists(varies)?)
}
