//! What a logical plan reads, which decides how it is run.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::live::LiveExec;
use crate::scan::Provider;

/// What a plan reads of its tables.
pub(super) struct Reads {
    /// Whether each is small, or is read by a few keys or indexed values. Then one thread is quickest.
    pub narrow: bool,
    /// Whether any is so read, from which joins might find their way to the others.
    pub has_lookup: bool,
    /// How wide a row of them all together may be.
    pub row_bytes: usize,
    pub live: bool,
}

impl Reads {
    pub fn of(plan: &LogicalPlan) -> Reads {
        let mut reads = Reads { narrow: true, has_lookup: false, row_bytes: 0, live: false };
        let (mut scans, mut live) = (0, Vec::new());
        _ = plan.apply(|step| {
            scans += usize::from(matches!(step, LogicalPlan::TableScan(_)));
            if let LogicalPlan::TableScan(scan) = step
                && let Some(found) = LiveExec::of(scan)
            {
                live.push(found);
            } else if let LogicalPlan::TableScan(scan) = step {
                let is_narrow = Provider::of(scan, |table| table.is_narrow(&scan.filters)) == Some(true);
                reads.narrow &= is_narrow;
                reads.has_lookup |= is_narrow && !scan.filters.is_empty();
                reads.row_bytes += Provider::of(scan, |table| table.row_bytes(scan.projection.as_deref())).unwrap_or(0);
            } else if let LogicalPlan::Values(list) = step {
                let bytes = |row: &Vec<Expr>| row.iter().filter_map(Expr::as_literal).map(ScalarValue::size).sum();
                reads.row_bytes += list.values.iter().map(bytes).max().unwrap_or(0);
            }
            Ok(TreeNodeRecursion::Continue)
        });
        reads.narrow &= live.iter().all(|live| live.is_narrow(scans == 1));
        reads.row_bytes += live.iter().map(|live| live.row_bytes()).sum::<usize>();
        Reads { live: !live.is_empty(), ..reads }
    }
}
