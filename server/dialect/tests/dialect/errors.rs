//! What an error says, and where it points.

use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use keyway_dialect::{Settings, builder, error, external};
use keyway_protocol::SqlState;

use crate::shop::Shop;

#[test]
fn a_mistake_has_its_state_its_position_and_the_nearest_name() {
    let shop = Shop::with_views(&[("shop", "broken", "SELECT nope FROM orders")]);
    for (sql, expected) in [
        (
            "SELECT 1,\n  stauts FROM orders",
            r#"42703 there is no column "stauts"; did you mean "Status"? (line 2, column 3)"#,
        ),
        (
            "SELECT o.amont FROM orders o",
            r#"42703 there is no column "amont"; did you mean "amount"? (line 1, column 10)"#,
        ),
        (
            "SELECT * FROM ordres",
            r#"42P01 there is no table "ordres" in the tablespace "shop"; did you mean "Orders"? (line 1, column 15)"#,
        ),
        ("SELECT 1 + lenght('a')", r#"42883 there is no function lenght; did you mean "length"? (line 1, column 12)"#),
        (
            "SELECT 1 FROM orders WHERE true AND status = 7",
            "42883 there is no operator character varying = integer (line 1, column 37)",
        ),
        (
            "SELECT count(*), amount FROM orders",
            r#"42803 the column "orders.amount" must be in GROUP BY or inside an aggregate (line 1, column 18)"#,
        ),
        (
            "SELECT 1 FROM orders, broken",
            r#"42703 in the view "broken": there is no column "nope"; did you mean "notes"? (line 1, column 23)"#,
        ),
        ("SELECT * FROM secret.t", "42501 closed (line 1, column 15)"),
        ("SELECT 1 / (orderid - 1) FROM orders", "22012 division by zero"),
        ("SELECT orderid + 2147483647 FROM orders", "22003 a value is out of range for integer"),
        (
            "SELECT sum(99999999999999999999999999999999999999) FROM orders",
            "22003 a value is out of range for numeric(38,0)",
        ),
        (
            "SELECT 99999999999999999999999999999999999999 + orderid FROM orders",
            "22003 a value is out of range for numeric(38,0)",
        ),
    ] {
        let error = shop.lines(sql).unwrap_err();
        assert_eq!(format!("{} {error}", error.state()), expected);
    }
}

#[test]
fn an_error_is_found_under_any_wrapping() {
    let original = SqlState::DAMAGED.error("bad checksum");
    let shared = DataFusionError::Shared(Arc::new(external(original.clone()).context("while scanning")));
    let in_arrow = DataFusionError::from(ArrowError::ExternalError(Box::new(shared)));
    assert_eq!(error(DataFusionError::External(Box::new(Arc::new(in_arrow)))), original);
    assert_eq!(error(DataFusionError::ResourcesExhausted("full".into())).state(), SqlState::OUT_OF_MEMORY);
}

#[test]
fn an_unknown_zone_is_refused() {
    let state =
        |zone: &str| builder(&Settings { zone: zone.into(), ..Settings::default() }).err().map(|error| error.state());
    assert_eq!(["Europe/Paris", "+05:30", "Mars"].map(state), [None, None, Some(SqlState::INVALID_PARAMETER)]);
}
