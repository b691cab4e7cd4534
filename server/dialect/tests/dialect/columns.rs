//! The names that a query uses, and the columns that it gives.

use keyway_dialect::{Settings, function_names, view_columns};
use keyway_protocol::{Column, SqlState, Type};

use crate::shop::{Shop, order_columns};

fn columns(sql: &str) -> Vec<Column> {
    Shop::default().plan(sql, &[]).unwrap().columns
}

#[test]
fn names_match_in_any_case_and_labels_keep_their_spelling() {
    let sql = r#"SELECT orderid, "STATUS", O."orderID"::text, amount AS "Total", 1 AS One, COUNT(*) OVER (),
         'secret' FROM SHOP."ORDERS" o"#;
    let labels: Vec<_> = columns(sql).into_iter().map(|column| column.name).collect();
    assert_eq!(labels, ["OrderId", "Status", "OrderId", "Total", "One", "count", "?column?"]);
    assert_eq!(
        Shop::default().lines("SELECT shop.orders.orderid FROM orders WHERE Orders.STATUS = 'paid'").unwrap(),
        ["2"]
    );
}

#[test]
fn a_column_keeps_its_description_through_subqueries() {
    assert_eq!(
        columns("WITH z AS (SELECT * FROM (SELECT * FROM orders ORDER BY amount) y) SELECT * FROM z"),
        order_columns()
    );
    let widths: Vec<_> =
        columns("SELECT status::varchar(3), status || 'x' FROM orders").iter().map(|c| c.width).collect();
    assert_eq!(widths, [Some(3), None]);
}

#[test]
fn a_column_that_can_be_null_says_so() {
    for sql in [
        "SELECT r.orderid FROM orders l LEFT JOIN orders r ON false",
        "SELECT orderid FROM orders GROUP BY ROLLUP (orderid)",
        "SELECT orderid FROM orders UNION ALL SELECT NULL",
        "SELECT lag(orderid) OVER (ORDER BY orderid) FROM orders",
        "SELECT nth_value(orderid, 2) OVER (ORDER BY orderid) FROM orders",
        "SELECT (SELECT orderid FROM orders WHERE false)",
        "SELECT (SELECT count(*) FROM orders i WHERE i.orderid = o.customer GROUP BY orderid) FROM orders o",
        "SELECT 1 IN (SELECT customer FROM orders)",
        "SELECT greatest(customer, customer) FROM orders",
        "SELECT max(orderid) FROM orders WHERE false",
        "WITH RECURSIVE z(n) AS (SELECT 1 UNION SELECT NULL::int FROM z) SELECT n FROM z",
    ] {
        assert!(Shop::default().lines(sql).unwrap().contains(&"NULL".into()), "{sql}");
        assert!(columns(sql)[0].nullable, "{sql}");
    }
}

#[test]
fn arrays_are_json() {
    let sql = "SELECT array_agg(status ORDER BY orderid), ARRAY[1, 2.5], json_agg(notes ORDER BY orderid) FROM orders";
    assert!(columns(sql).iter().all(|column| column.ty == Type::Json));
    assert_eq!(Shop::default().lines(sql).unwrap(), [r#"["open", "paid", null]|[1.0, 2.5]|[[1], null, {}]"#]);
}

#[test]
fn a_view_finds_bare_names_in_its_own_tablespace_and_sees_no_cte() {
    let shop = Shop::with_views(&[
        ("other", "orders", "SELECT 'other' AS origin"),
        ("other", "v", "SELECT * FROM orders"),
        ("shop", "v", "SELECT max(OrderId) AS Last FROM orders"),
    ]);
    assert_eq!(shop.lines("WITH orders AS (SELECT 0) SELECT * FROM other.v, shop.v").unwrap(), ["other|3"]);
    assert_eq!(view_columns("SELECT last FROM v;", &shop).unwrap(), [Column::new("Last", Type::Int)]);
    assert_eq!(view_columns("SELECT 1; SELECT 2", &shop).unwrap_err().state(), SqlState::SYNTAX);
}

#[test]
fn a_quoted_word_is_a_string_only_when_asked_and_when_no_column_has_it() {
    let sql = r#"SELECT "orderid", "x" FROM orders WHERE status = "paid""#;
    let splout = Shop { settings: Settings { quoted_strings: true, ..Settings::default() }, ..Shop::default() };
    assert_eq!(splout.lines(sql).unwrap(), ["2|x"]);
    assert_eq!(Shop::default().lines(sql).unwrap_err().state(), SqlState::UNKNOWN_COLUMN);
}

#[test]
fn a_plan_that_holds_the_time_or_chance_is_not_repeatable() {
    let shop = Shop::with_views(&[("shop", "v", "SELECT localtimestamp")]);
    for sql in
        ["SELECT now()", "SELECT current_date", "SELECT random()", "SELECT age(DATE '2000-01-01')", "SELECT * FROM v"]
    {
        assert!(!shop.plan(sql, &[]).unwrap().repeatable, "{sql}");
    }
    assert!(shop.plan("SELECT current_user, current_schema, version()", &[]).unwrap().repeatable);
}

#[test]
fn the_manual_lists_every_function() {
    let manual =
        [include_str!("../../../../docs/sql.md"), include_str!("../../../../docs/spatial.md")].concat().to_lowercase();
    let missing: Vec<_> = function_names().filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert_eq!(missing, [""; 0]);
}
