//! A statement's answer does not depend on routing, on the plan cache or on how its values are given.

use keyway::Value;
use keyway::blocking::Client;
use keyway_tests::{Node, Table, cases, lines, normalized, query};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

const SHAPES: usize = 160;
const RUNS_OF_A_SHAPE: usize = 4;

/// In a template, `#` is a customer's number, `%` a small number, `@` a site, `~` a day and `^` a status.
fn value(mark: char) -> BoxedStrategy<Value<'static>> {
    let text = |choices: &'static [&'static str]| select(choices).prop_map(Value::from).boxed();
    let number = |choices: &'static [&'static str]| select(choices).prop_map(|n| Value::number(n).unwrap());
    match mark {
        '#' => prop_oneof![
            12 => (-5..32).prop_map(Value::Int),
            2 => number(&["7.0", "7.5", "1e3", "-0.5", "9007199254740993", "9007199254740992.0", "1e30"]),
            1 => text(&["7", "007", "100"]),
            1 => select(&[7.0, 8.5, 9007199254740992.0, -0.0][..]).prop_map(Value::Double),
            1 => Just(Value::Null),
        ]
        .boxed(),
        '%' => (0..120).prop_map(Value::Int).boxed(),
        '@' => text(&["a", "A", "a ", "ab", "a%b", "O'Brien", "007", "7", "é", "🍁", "?", "", "b"]),
        '~' => text(&["2024-01-01", "2024-01-02", "2024-01-03", "2024-06-01"]),
        _ => text(&["open", "Open", "paid", "void"]),
    }
}

fn filter(terms: &'static [&'static str]) -> impl Strategy<Value = String> {
    select(terms).prop_map(String::from).prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            4 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a} AND {b})")),
            2 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a} OR {b})")),
            1 => inner.prop_map(|a| format!("NOT ({a})")),
        ]
    })
}

/// Each with whether its rows are in order.
fn template() -> impl Strategy<Value = (String, bool)> {
    const ORDERS: &[&str] = &[
        "o.customer_id = #",
        "o.customer_id = #",
        "# = o.customer_id",
        "o.customer_id IN (#, #, #, #)",
        "o.customer_id NOT IN (#, #)",
        "o.customer_id < #",
        "o.customer_id >= #",
        "o.customer_id BETWEEN # AND #",
        "o.customer_id = % - 100",
        "o.customer_id IS NULL",
        "o.order_id = %",
        "o.order_id IN (%, %)",
        "o.order_id > %",
        "o.status = ^",
        "o.amount > %",
        "o.placed < ~",
        "% < %",
    ];
    const CUSTOMERS: &[&str] = &[
        "c.customer_id = #",
        "c.customer_id IN (#, #)",
        "c.customer_id > #",
        "c.region_id = 1",
        "c.parent_id IS NULL",
    ];
    const PAGES: &[&str] = &[
        "(site = @ AND day = ~)",
        "(site, day) = (@, ~)",
        "site = @",
        "site IN (@, @)",
        "site > @",
        "site <= @",
        "site LIKE @",
        "day IN (~, ~)",
        "day > ~",
        "hits > %",
    ];
    const FORMS: &[(&str, bool)] = &[
        ("SELECT * FROM orders o WHERE {o}", false),
        ("SELECT status, order_id, status FROM orders o WHERE {o}", false),
        ("SELECT order_id, amount * 2 FROM orders o WHERE {o} ORDER BY placed DESC, order_id LIMIT 3 OFFSET 1", true),
        ("SELECT count(*), count(status), sum(amount), min(placed), avg(order_id) FROM orders o WHERE {o}", false),
        ("SELECT status, count(*) FILTER (WHERE amount > 99), max(amount) FROM orders o WHERE {o} GROUP BY 1", false),
        (
            "SELECT status, count(DISTINCT customer_id) FROM orders o WHERE {o} GROUP BY 1 HAVING sum(amount) > 90",
            false,
        ),
        ("SELECT DISTINCT status, customer_id FROM orders o WHERE {o} ORDER BY 1, 2 LIMIT 4", true),
        ("SELECT order_id, sum(amount) OVER (PARTITION BY status ORDER BY order_id) FROM orders o WHERE {o}", false),
        ("SELECT name, order_id FROM customer c {j} orders o ON o.customer_id = c.customer_id WHERE {c}", false),
        ("SELECT name, order_id FROM customer c {j} orders o ON o.customer_id = c.customer_id WHERE {o}", false),
        ("SELECT name, order_id FROM customer c {j} orders o ON o.customer_id = c.customer_id AND {o} AND {c}", false),
        (
            "SELECT name, order_id FROM customer c {j} orders o ON o.customer_id = c.parent_id AND amount > c.customer_id * 9 WHERE {c}",
            false,
        ),
        (
            "SELECT name, status, sum(amount) FROM customer c {j} orders o ON o.customer_id = c.customer_id WHERE {c} GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 3",
            true,
        ),
        ("SELECT name, label FROM (SELECT * FROM customer c WHERE {c}) c {j} region USING (region_id)", false),
        (
            "SELECT name FROM customer c WHERE {c} AND EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.customer_id AND {o})",
            false,
        ),
        (
            "SELECT name FROM customer c WHERE {c} AND NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.customer_id AND {o})",
            false,
        ),
        ("SELECT name FROM customer c WHERE c.customer_id NOT IN (SELECT customer_id FROM orders o WHERE {o})", false),
        (
            "SELECT name, (SELECT max(amount) FROM orders o WHERE o.customer_id = c.customer_id) FROM customer c WHERE {c}",
            false,
        ),
        ("SELECT order_id FROM orders WHERE amount > (SELECT avg(amount) FROM orders o WHERE {o})", false),
        ("SELECT order_id FROM (SELECT * FROM orders ORDER BY order_id LIMIT 40) o WHERE {o}", false),
        ("SELECT customer_id FROM orders o WHERE {o} UNION SELECT customer_id FROM customer c WHERE {c}", false),
        ("SELECT * FROM page WHERE {p}", false),
        ("SELECT * FROM page WHERE {p} AND {p}", false),
        ("SELECT site, sum(hits) FROM page WHERE {p} GROUP BY site ORDER BY site", true),
    ];
    let joins = select(&["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"][..]);
    (select(FORMS), filter(ORDERS), filter(CUSTOMERS), filter(PAGES), joins).prop_map(
        |((form, ordered), o, c, p, j)| {
            (form.replace("{o}", &o).replace("{c}", &c).replace("{p}", &p).replace("{j}", j), ordered)
        },
    )
}

fn literal(value: &Value) -> String {
    match value {
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Double(number) => format!("CAST('{number}' AS DOUBLE PRECISION)"),
        other => other.to_string(),
    }
}

/// The rows, or the SQLSTATE.
fn outcome(client: &Client, sql: &str, parameters: &[Value], ordered: bool) -> Result<Table, String> {
    query(client, sql, parameters).map(|rows| normalized(rows, ordered)).map_err(|error| error.state().to_string())
}

#[test]
fn routed_unrouted_cached_and_uncached_answers_agree() {
    let (cached, uncached) = (Node::start(), Node::start_with(&["--plan-cache", "0"]));
    let indexed =
        |text: String| text.replace("[tables.orders]", "[tables.orders]\nindexes = ['order_id', ['status', 'placed']]");
    let by_expression = |text: String| {
        text.replace("[\"customer_id\"]", "['customer_id % 5']")
            .replace("[\"site\", \"day\"]", "['crc32(site) % 7', 'day']")
    };
    let unkeyed = |text: String| text.lines().filter(|line| !line.starts_with("key")).collect::<Vec<_>>().join("\n");
    cases::deploy_as(&uncached, "unkeyed", unkeyed);
    cases::deploy_as(&cached, "indexed", indexed);
    cases::deploy_as(&cached, "derived", by_expression);
    let unrouted = uncached.connect("unkeyed");
    let clients = [
        ("hash, uncached", uncached.connect(&cases::deploy(&uncached, ("hash", 8)))),
        ("range, cached", cached.connect(&cases::deploy(&cached, ("range", 8)))),
        ("hash with indexes, cached", cached.connect("indexed")),
        ("keyed by expressions, cached", cached.connect("derived")),
    ];

    let (mut runner, mut with_rows) = (TestRunner::deterministic(), 0);
    let is_mark = |c: char| "#%@~^".contains(c);
    for _ in 0..SHAPES {
        let (template, ordered) = template().new_tree(&mut runner).unwrap().current();
        let values: Vec<_> = template.chars().filter(|c| is_mark(*c)).map(value).collect();
        let prepared = template.replace(is_mark, "?");
        for _ in 0..RUNS_OF_A_SHAPE {
            let values = values.new_tree(&mut runner).unwrap().current();
            let literals = values.iter().map(literal).chain([String::new()]);
            let sql: String =
                template.split(is_mark).zip(literals).map(|(text, value)| text.to_owned() + &value).collect();
            let right = outcome(&unrouted, &sql, &[], ordered);
            with_rows += usize::from(right.as_ref().is_ok_and(|rows| !rows.is_empty()));
            for (name, client) in &clients {
                assert_eq!(outcome(client, &sql, &[], ordered), right, "{name}: {sql}");
            }
            assert_eq!(outcome(&clients[2].1, &prepared, &values, ordered), right, "prepared: {prepared} {values:?}");
        }
    }
    assert!(with_rows > SHAPES * RUNS_OF_A_SHAPE / 2, "only {with_rows} statements had rows");
}

#[test]
fn values_that_decide_a_statements_meaning_are_not_shared_between_plans() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("hash", 8)));
    let from = "FROM orders WHERE customer_id = 7";
    for (sql, rows) in [
        (format!("SELECT order_id, -order_id {from} ORDER BY 1 LIMIT 1"), &["7|-7"][..]),
        (format!("SELECT order_id, -order_id {from} ORDER BY 2 LIMIT 1"), &["109|-109"]),
        (format!("SELECT order_id, -order_id {from} ORDER BY 2 LIMIT 2"), &["109|-109", "90|-90"]),
        (format!("SELECT round(amount, 0) {from} AND order_id = 7"), &["12"]),
        (format!("SELECT round(amount, 1) {from} AND order_id = 7"), &["12.2"]),
        (format!("SELECT count(*) {from} AND CAST(status AS VARCHAR(1)) = 'v'"), &["2"]),
        (format!("SELECT count(*) {from} AND CAST(status AS VARCHAR(2)) = 'v'"), &["0"]),
    ] {
        assert_eq!(lines(&client, &sql), rows, "{sql}");
    }
    for (limit, rows) in [(Value::Int(1), 1), (Value::BigInt(3), 3), ("2".into(), 2), (Value::Null, 5)] {
        assert_eq!(query(&client, &format!("SELECT * {from} LIMIT ?"), &[limit]).unwrap().len(), rows);
    }
    let clock = || lines(&client, &format!("SELECT now() {from} LIMIT 1"));
    assert_ne!(clock(), clock());
    assert_eq!(lines(&client, &format!("SELECT count(*) {from} AND placed < current_date")), ["5"]);
}

#[test]
fn a_bad_value_is_an_error_even_where_its_shape_is_cached_and_no_row_is_read() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("hash", 8)));
    let sql = |day| format!("SELECT * FROM orders WHERE customer_id = 999 AND placed = '{day}'");
    assert!(lines(&client, &sql("2024-01-01")).is_empty());
    let error = query(&client, &sql("yesterday-ish"), &[]).unwrap_err();
    assert_eq!((error.state().as_str(), error.position().map(|at| at.column)), ("22007", Some(50)));
    // Nor does a cached plan fail in a term that its values make needless.
    assert_eq!(
        lines(&client, "SELECT count(*) FROM orders WHERE customer_id = 7 AND (status::int = 1 OR '' = '')"),
        ["5"]
    );
}

#[test]
fn instants_are_routed_in_the_sessions_zone() {
    let node = Node::start();
    node.file("t.csv", "at,place\n2024-01-01 00:00:00Z,London\n2024-01-01 05:00:00Z,New York\n");
    let tables = "[tables.t]\nkey = ['at']\nfrom = 't.csv'\n[tables.by_day]\nkey = ['date(at)']\nfrom = 't.csv'";
    node.deploy(&node.file("t.toml", format!("name = 't'\n{tables}")));
    // A key's expression is computed in UTC, so the same text in another zone says nothing of the key.
    let client = Client::connect(&format!("{}&zone=America/New_York", node.admin_url("t"))).unwrap();
    assert_eq!(lines(&client, "SELECT place FROM by_day WHERE date(at) = '2023-12-31'"), ["London"]);
    for (zone, key, place) in [
        ("UTC", "2024-01-01 00:00", "London"),
        ("America/New_York", "2024-01-01 00:00", "New York"),
        ("America/New_York", "2024-01-01 00:00+00", "London"),
    ] {
        let client = Client::connect(&format!("{}&zone={zone}", node.admin_url("t"))).unwrap();
        assert_eq!(lines(&client, &format!("key='{key}'; SELECT place FROM t")), [place]);
    }
}

#[test]
fn a_filter_on_the_columns_of_a_key_expression_prunes() {
    let node = Node::start();
    cases::deploy_as(&node, "derived", |text| text.replace("[\"site\", \"day\"]", "['crc32(site) % 1024']"));
    let client = Client::connect(&format!("{}&zone=Asia/Tokyo", node.admin_url("derived"))).unwrap();
    let route = lines(&client, "EXPLAIN ROUTE SELECT * FROM page WHERE site = 'ab'");
    assert!(matches!(&route[..], [one] if one.ends_with("|one key (crc32(site) % 1024)")), "{route:?}");
    let key = &lines(&client, "SELECT crc32('ab') % 1024")[0];
    let by_value = format!("SELECT DISTINCT site FROM page WHERE crc32(site) % 1024 = {key}");
    assert_eq!(
        (lines(&client, &format!("EXPLAIN ROUTE {by_value}")), lines(&client, &by_value)),
        (route, vec!["ab".into()])
    );
    assert_eq!(lines(&client, &format!("key={key}; SELECT DISTINCT site FROM page")), ["ab"]);
}
