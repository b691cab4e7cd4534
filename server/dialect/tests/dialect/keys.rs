//! The expressions of keys.

use keyway_dialect::expression;
use keyway_protocol::{SqlState, Type, Value};

use crate::shop::{order_columns, orders};

#[test]
fn a_key_expression_gives_an_array_of_its_type() {
    for (sql, ty, expected) in [
        ("crc32(STATUS) % 1024", Type::BigInt, ["932", "824", "NULL"]),
        ("left(md5(status), 2)", Type::Text, ["7c", "76", "NULL"]),
        ("date_trunc('month', placed)::date", Type::Date, ["2024-01-01", "2024-02-01", "NULL"]),
        ("coalesce(customer, OrderId) / 2", Type::BigInt, ["3", "3", "1"]),
    ] {
        let (key, found) = expression(sql, &order_columns()).unwrap();
        let array = key.evaluate(&orders()).unwrap().into_array(3).unwrap();
        assert_eq!((found, array.data_type()), (ty, &ty.to_arrow()));
        assert_eq!([0, 1, 2].map(|row| Value::from_arrow(&array, row).unwrap().to_string()), expected, "{sql}");
    }
}

#[test]
fn a_key_must_depend_on_its_row_alone() {
    for (sql, state) in [
        ("random()", SqlState::NOT_SUPPORTED),
        ("current_date - placed", SqlState::NOT_SUPPORTED),
        ("(SELECT 1)", SqlState::NOT_SUPPORTED),
        ("sum(amount)", SqlState::GROUPING),
        ("tenant", SqlState::UNKNOWN_COLUMN),
        ("amount amount", SqlState::SYNTAX),
    ] {
        assert_eq!(expression(sql, &order_columns()).unwrap_err().state(), state, "{sql}");
    }
}
