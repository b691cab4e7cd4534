//! Placeholders: known, open, and without a type.

use keyway_dialect::Parameter::{Known, Open};
use keyway_protocol::{Interval, Type, Value};

use crate::shop::Shop;

const PLACES: &str = "customer = $1;$1 < amount;placed >= $1;status = $1;customer IN ($1, 2);amount IN (7, $1);\
    amount BETWEEN $1 AND 100;(customer, status) = ($1, 'open');status LIKE $1;status || $1;amount * $1;amount / $1;\
    orderid + $1;-$1;-$1 / 10;placed + $1;placed - $1;$1;$1 IS NULL;$1 AND true;CAST($1 AS numeric);CAST($1 AS date);\
    CAST($1 AS int);CAST($1 AS varchar(2));coalesce(amount, $1);CASE WHEN orderid = 1 THEN $1 END;round(amount, $1);\
    nullif(customer, $1);substring(status FROM $1);lag(orderid, $1) OVER (ORDER BY orderid);sum($1) OVER ();\
    $1 IN (SELECT customer FROM orders);(SELECT max(amount) FROM orders i WHERE i.orderid = o.orderid + $1);\
    (SELECT $1 UNION SELECT 7 ORDER BY 1 LIMIT 1);(SELECT count(*) FROM generate_series(1, $1::smallint))";

fn values() -> Vec<Value<'static>> {
    let numbers = ["7", "0", "7.0", "7.499", "2147483648", "9223372036854775808", "1e300"]
        .map(|text| Value::number(text).unwrap());
    let texts = ["7", "7.499", "o%", "2024-02-01", "t"].map(Value::from);
    let others = [Value::Date(19_754), true.into(), 7f32.into(), Interval { days: 1, ..Interval::default() }.into()];
    numbers.into_iter().chain(texts).chain(others).collect()
}

#[test]
fn an_open_parameter_means_what_a_known_one_does() {
    let (shop, mut compared) = (Shop::default(), 0);
    for place in PLACES.split(';') {
        let sql = format!("SELECT {place} FROM orders o ORDER BY orderid");
        for value in values() {
            let Ok(open) = shop.plan(&sql, &[Open(value.ty())]) else { continue };
            let known = shop.plan(&sql, &[Known(value.clone())]);
            if let Ok(known) = &known {
                assert_eq!(open.columns[0].ty, known.columns[0].ty, "{place} with {value:?}");
            }
            let rows = [shop.run(&open, std::slice::from_ref(&value)), known.and_then(|known| shop.run(&known, &[]))];
            let [open, known] = rows.map(|rows| rows.map_err(|error| error.state()));
            assert_eq!(open, known, "{place} with {value:?}");
            compared += usize::from(open.is_ok());
        }
    }
    assert!(compared > 200, "only {compared} open plans gave rows");
}

#[test]
fn a_known_parameter_may_be_a_count() {
    let (shop, sql) =
        (Shop::default(), "SELECT orderid FROM orders ORDER BY 1 OFFSET $1 ROWS FETCH FIRST $2 ROWS ONLY");
    let rows = |offset, count| shop.run(&shop.plan(sql, &[Known(offset), Known(count)]).unwrap(), &[]).unwrap();
    assert_eq!(rows(1.into(), "1".into()), ["2"]);
    assert_eq!(rows(Value::Null, Value::Null), ["1", "2", "3"]);
    assert!(shop.plan(sql, &[Open(Some(Type::Int)), Open(Some(Type::Int))]).is_err());
}

#[test]
fn a_placeholder_takes_the_type_of_its_place() {
    let sql = "SELECT $1, round(amount, $2) FROM orders WHERE customer IN ($3, $4) AND $5 < placed AND amount > $6 \
               AND status LIKE $7 AND $8 AND orderid = $9 + 1 AND upper($10) = status LIMIT $11";
    let planned = Shop::default().plan(sql, &vec![Open(None); 11]).unwrap();
    let amount = Type::Decimal { precision: 15, scale: 2 };
    use Type::{BigInt, Boolean, Date, Int, Text};
    let inferred = [BigInt, BigInt, BigInt, Date, amount, Text, Boolean, Int, Text, BigInt].map(Some);
    assert_eq!(planned.parameters, [&[None], &inferred[..]].concat());
    assert_eq!(planned.columns[0].ty, Text);
}
