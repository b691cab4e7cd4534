//! An expression that is sent to another node computes the same there.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::physical_expr::create_physical_expr;
use keyway_dialect::{Settings, error, read_expression, write_expression};

use crate::shop::{Shop, orders};

#[test]
fn a_filter_gives_the_same_rows_and_errors_after_a_round_trip() {
    let shop = Shop { settings: Settings { zone: "Asia/Kolkata".into(), ..Settings::default() }, ..Shop::default() };
    let deep = format!("orderid{} > 0", " * 1 - 1".repeat(80));
    for condition in [
        deep.as_str(),
        "CASE WHEN orderid > 1 THEN customer + 1 WHEN orderid < 0 THEN 0 ELSE -customer END IN (8, orderid + 1)",
        "customer IN (7, 8, 9, 10) AND amount = 7.5 OR status IS NULL",
        "orderid * 2000000000 > 0",
        "round(amount / 3, 1) = 2.5 AND -orderid < 0",
        "status LIKE 'o#%' ESCAPE '#' OR upper(status) SIMILAR TO 'P%'",
        "CAST(CAST(placed AS TIMESTAMPTZ) AS TEXT) = '2024-01-31 00:00:00+05:30'",
        "placed + INTERVAL '1 month' = DATE '2024-02-29'",
        "md5(concat(status, orderid)) > '8' AND greatest(orderid, 2) = least(customer, 2)",
        "coalesce(notes ->> 0, CAST(to_json(amount) AS TEXT)) = '1'",
    ] {
        let mut filters = 0;
        let plan = shop.optimised(&format!("SELECT * FROM orders WHERE {condition}"), &[]);
        plan.apply(|step| {
            let LogicalPlan::Filter(filter) = step else { return Ok(TreeNodeRecursion::Continue) };
            let outcome = |expr: &Expr| {
                let compiled =
                    create_physical_expr(expr, filter.input.schema(), &Default::default(), &Default::default());
                compiled.unwrap().evaluate(&orders()).and_then(|value| value.into_array(3)).map_err(error)
            };
            let sent = read_expression(&write_expression(&filter.predicate).unwrap()).unwrap();
            assert_eq!(outcome(&sent), outcome(&filter.predicate), "{condition}");
            filters += 1;
            Ok(TreeNodeRecursion::Stop)
        })
        .unwrap();
        assert_eq!(filters, 1, "{condition}");
    }
}

#[test]
fn an_expression_that_is_too_deep_to_walk_is_refused() {
    let (negation, value) = (write_expression(&!!lit(true)).unwrap(), write_expression(&!lit(true)).unwrap());
    let nested = |depth| [value.clone(), negation[value.len()..].repeat(depth)].concat();
    assert_eq!(read_expression(&nested(2)).unwrap(), !!!lit(true));
    let reading = std::thread::Builder::new().stack_size(64 << 20);
    let bytes = nested(1_000_000);
    let refusal = reading.spawn(move || read_expression(&bytes).unwrap_err()).unwrap().join().unwrap();
    assert!(refusal.message().contains("too deep"), "{refusal}");
}
