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

fn computed(sql: &str) -> Result<i64, String> {
    let (key, _) = expression(sql, &order_columns()).map_err(|error| error.to_string())?;
    let array = key.evaluate(&orders()).and_then(|it| it.into_array(1)).map_err(|error| error.to_string())?;
    Ok(Value::from_arrow(&array, 0).unwrap().to_string().parse().unwrap())
}

/// The numbers are those of OpenJDK 17 and of Guava's `murmur3_32_fixed`.
#[test]
fn hashes_are_those_of_java_and_guava() {
    for (sql, expected) in [
        ("hashcode('')", 0),
        ("murmur3('')", 0),
        ("hashcode('a')", 97),
        ("murmur3('a')", 1009084850),
        ("hashcode('tenant-42')", -1852830079),
        ("murmur3('tenant-42')", -1398398026),
        ("hashcode('é日本😀')", 1019433459),
        ("murmur3('é日本😀')", 685828650),
        ("hashcode('polygenelubricants')", -2147483648),
        ("murmur3('polygenelubricants')", -1045881248),
        ("hashcode(-7)", -7),
        ("hashcode((-7)::smallint)", -7),
        ("hashcode((-7)::bigint)", 6),
        ("hashcode(1234567890123456789)", 1825280481),
        ("hashcode(true)", 1231),
        ("hashcode(false)", 1237),
        ("hashcode('f23e4567-e89b-12d3-a456-426614174000'::uuid)", -1427876398),
        ("murmur3(-7)", -206585249),
        ("murmur3((-7)::bigint)", -1703207563),
        ("murmur3(decode('00ff80', 'hex'))", 429297308),
        ("murmur3('abc', 42)", 1313807976),
        ("murmur3('abc', 2538058380)", -934649123),
        ("murmur3('abc', -1756908916)", -934649123),
        ("murmur3(7, 42)", 1079293707),
    ] {
        assert_eq!(computed(sql), Ok(expected), "{sql}");
    }
    assert!(computed("murmur3('abc', 4294967296)").unwrap_err().contains("32 bits"));
}

/// The numbers are those of the same rules in Java.
#[test]
fn an_applications_rule_gives_the_applications_shard() {
    let rules = [
        "crc32(T) % 1024",
        "abs(hashcode(T)) % 4",
        "hashcode(T) % 7",
        "(hashcode(T) % 7 + 7) % 7",
        "(hashcode(T) & 2147483647) % 7",
        "(murmur3(T) & 4294967295) % 7",
        "('0x' || left(md5(T), 8))::bigint % 7",
    ];
    for (tenant, shards) in [
        ("tenant-42", [716, 3, -2, 5, 0, 0, 5]),
        ("polygenelubricants", [13, 0, -2, 5, 0, 5, 4]),
        ("é日本😀", [689, 3, 2, 2, 2, 3, 6]),
    ] {
        assert_eq!(rules.map(|rule| computed(&rule.replace('T', &format!("'{tenant}'"))).unwrap()), shards);
    }
}

#[test]
fn text_in_hexadecimal_is_cast_to_an_integer_that_holds_it() {
    assert_eq!(computed("' -0X80000000 '::int"), Ok(i32::MIN.into()));
    for (text, words) in [("0x80000000", "out of range"), ("0x", "not a valid"), ("0x+1", "not a valid")] {
        assert!(computed(&format!("'{text}'::int")).unwrap_err().contains(words), "{text}");
    }
}
