//! The shapes of optimised plans, on which pruning and speed depend.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use keyway_dialect::Parameter::Open;
use keyway_protocol::Type;

use crate::shop::Shop;

fn optimised(sql: &str) -> LogicalPlan {
    Shop::default().optimised(sql, &[Open(Some(Type::Int)), Open(Some(Type::Text))])
}

fn find<T>(sql: &str, mut pick: impl FnMut(&LogicalPlan) -> Option<T>) -> Vec<T> {
    let mut found = Vec::new();
    let visit = |step: &LogicalPlan| {
        found.extend(pick(step));
        Ok(TreeNodeRecursion::Continue)
    };
    optimised(sql).apply(visit).unwrap();
    found
}

/// The filters that have reached a table. One in memory takes none itself.
fn table_filters(sql: &str) -> Vec<String> {
    find(sql, |step| match step {
        LogicalPlan::Filter(filter) if matches!(*filter.input, LogicalPlan::TableScan(_)) => {
            Some(filter.predicate.to_string())
        }
        _ => None,
    })
}

fn unqualified_filters(sql: &str) -> Vec<String> {
    let bare = |filter: &String| {
        let parts = filter
            .split("orders")
            .map(|part| part.trim_start_matches(|c: char| c == '#' || c == '.' || c.is_numeric()));
        parts.collect()
    };
    table_filters(sql).iter().map(bare).collect()
}

#[test]
fn a_lookup_is_a_filtered_scan() {
    let plan = optimised("SELECT customer, status FROM orders o WHERE customer = $1").to_string();
    assert_eq!(plan, "Filter: orders.customer = CAST($1 AS Int64)\n  TableScan: orders projection=[customer, status]");
}

#[test]
fn a_compared_column_stays_in_sight() {
    for (condition, expected) in [
        ("'7' = customer", "orders.customer = Int64(7)"),
        ("NOT (customer <> 2 + 5)", "orders.customer = Int64(7)"),
        ("customer = 7.5", "CAST(orders.customer AS Decimal128(20, 1)) = Decimal128(7.5,20,1)"),
        ("orderid::bigint IN (1, '2')", "CAST(orders.orderid AS Int64) IN ([Int64(1), Int64(2)])"),
        ("(orderid, placed) = ($1, $2)", "orders.orderid = $1 AND orders.placed = as date($2)"),
        ("(orderid = 1 AND status = 'a') OR orderid = 1", "orders.orderid = Int32(1)"),
    ] {
        assert_eq!(table_filters(&format!("SELECT 1 FROM (SELECT * FROM orders) z WHERE {condition}")), [expected]);
    }
}

#[test]
fn a_key_reaches_every_table_that_is_joined_on_it() {
    for sql in [
        "SELECT * FROM orders a LEFT JOIN orders b USING (orderid) LEFT JOIN orders c ON c.orderid = b.orderid \
         LEFT JOIN orders d ON d.orderid = c.orderid WHERE a.orderid = $1",
        "SELECT (SELECT sum(amount) FROM orders b WHERE b.orderid = a.orderid), \
         (SELECT status FROM orders c WHERE c.orderid = a.orderid ORDER BY placed LIMIT 1) FROM orders a \
         WHERE a.orderid = $1 AND NOT EXISTS (SELECT 1 FROM orders d WHERE d.orderid = a.orderid)",
    ] {
        assert_eq!(table_filters(sql).iter().filter(|filter| filter.ends_with("orderid = $1")).count(), 4, "{sql}");
    }
}

#[test]
fn a_key_reaches_a_table_whose_column_is_wider_or_narrower() {
    let (int, long) = ("orderid = ", "CAST(orderid AS Int64) = ");
    for (joined, expected) in [
        ("JOIN orders b ON a.orderid = b.customer WHERE a.orderid = 5", [int, "customer = Int64(5)"]),
        ("JOIN orders b ON a.orderid = b.customer WHERE a.orderid = $1", [int, "customer = CAST($1 AS Int64)"]),
        ("JOIN orders b ON a.orderid = b.customer WHERE b.customer = 9000000000", [long, "customer = "]),
        (", orders b WHERE a.orderid = b.customer AND b.customer = $1", [long, "customer = "]),
        ("LEFT JOIN orders b ON a.customer = b.orderid WHERE a.customer = $1", ["customer = ", long]),
        ("WHERE customer = $1 AND EXISTS (SELECT 1 FROM orders b WHERE b.orderid = a.customer)", ["customer = ", long]),
        ("JOIN orders b ON a.orderid = b.customer WHERE a.orderid IN (1, 2)", ["orderid IN", "customer IN"]),
    ] {
        let filters = unqualified_filters(&format!("SELECT 1 FROM orders a {joined}"));
        let reached =
            filters.len() == 2 && filters.iter().zip(expected).all(|(filter, start)| filter.starts_with(start));
        assert!(reached, "{joined}: {filters:?}");
    }
    let chain: String = (1..8)
        .map(|n| {
            format!(
                " JOIN orders t{n} ON t{n}.{0} = t{1}.{2}",
                ["orderid", "customer"][n % 2],
                n - 1,
                ["customer", "orderid"][n % 2]
            )
        })
        .collect();
    for key in ["t0.orderid", "t4.orderid", "t7.customer"] {
        assert_eq!(table_filters(&format!("SELECT 1 FROM orders t0{chain} WHERE {key} = $1")).len(), 8, "{key}");
    }
}

#[test]
fn a_key_that_is_written_in_a_roundabout_way_reaches_its_table() {
    for (condition, expected) in [
        ("customer IS NOT DISTINCT FROM 5", "customer = Int64(5) AND customer IS NOT NULL"),
        ("$1 IS NOT DISTINCT FROM customer", "customer = CAST($1 AS Int64) AND customer IS NOT NULL"),
        ("NOT customer IS DISTINCT FROM NULL", "customer IS NULL"),
        ("customer = (SELECT 5)", "customer = Int64(5)"),
        ("orderid = (SELECT $1)", "orderid = $1"),
        ("customer IN (SELECT 5)", "customer = Int64(5)"),
        ("customer IN (VALUES (1), (2))", "customer IN ([Int64(1), Int64(2)])"),
    ] {
        assert_eq!(unqualified_filters(&format!("SELECT 1 FROM orders WHERE {condition}")), [expected], "{condition}");
    }
}

#[test]
fn a_long_text_is_not_built_into_a_plan() {
    let plan =
        optimised("SELECT repeat('x', 9999), repeat('y', 3) FROM orders WHERE status = lpad('', 9999)").to_string();
    assert!(plan.len() < 999 && plan.contains("yyy"), "{plan:.999}");
}

#[test]
fn equalities_are_the_keys_of_joins() {
    for sql in [
        "SELECT 1 FROM orders a, orders b WHERE a.orderid = b.customer",
        "SELECT 1 FROM orders a JOIN orders b ON (a.amount, a.status) = (b.customer, b.status)",
        "SELECT 1 FROM orders a JOIN orders b ON a.customer IS NOT DISTINCT FROM b.customer",
        "SELECT 1 FROM orders a, orders b WHERE (a.customer = b.customer AND a.amount > 1) OR (a.customer = \
         b.customer AND b.amount > 2)",
        "SELECT 1 FROM orders WHERE orderid NOT IN (SELECT orderid FROM orders)",
        "SELECT (SELECT count(*) FROM orders b WHERE b.customer = a.customer AND b.placed < a.placed) FROM orders a",
    ] {
        let keys = find(sql, |step| if let LogicalPlan::Join(join) = step { Some(join.on.len()) } else { None });
        assert!(!keys.is_empty() && !keys.contains(&0), "{sql}");
    }
}

#[test]
fn an_average_shares_the_sum_and_the_count() {
    let sql = "SELECT sum(amount), avg(amount), count(amount) FROM orders GROUP BY status";
    let computed =
        find(sql, |step| if let LogicalPlan::Aggregate(step) = step { Some(step.aggr_expr.len()) } else { None });
    assert_eq!(computed, [2]);
}
