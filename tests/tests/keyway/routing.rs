//! The routing cases: right answers from few partitions, in every layout.

use keyway::SqlState;
use keyway::blocking::Client;
use keyway_tests::cases::{self, Case, KEYED, LAYOUTS};
use keyway_tests::{Node, lines, normalized, query};

/// `EXPLAIN ROUTE` goes after a prefix.
pub fn explain_route(sql: &str) -> String {
    let at = if sql.trim_start().to_lowercase().starts_with("key") { sql.find("SELECT").unwrap() } else { 0 };
    format!("{} EXPLAIN ROUTE {}", &sql[..at], &sql[at..])
}

fn partitions(client: &Client, sql: &str, table: &str) -> Vec<u32> {
    let route = query(client, &explain_route(sql), &[]).unwrap().into_iter();
    let fragments = route.filter(|row| row[0].as_deref() == Some(table)).map(|row| row[1].clone().unwrap());
    fragments.map(|fragment| fragment.strip_prefix("partition ").unwrap().parse().unwrap()).collect()
}

pub fn fault(client: &Client, case: &Case) -> Option<String> {
    match (query(client, &case.sql, &[]), &case.rows) {
        (Err(error), _) if case.may_refuse && error.state() == SqlState::NOT_SUPPORTED => None,
        (Err(error), None) if Some(error.state().as_str()) == case.sqlstate.as_deref() => None,
        (Ok(rows), Some(right))
            if normalized(rows.clone(), case.ordered) == normalized(right.clone(), case.ordered) =>
        {
            let bound = case.partitions_at_most?;
            let wide = KEYED.into_iter().find(|table| partitions(client, &case.sql, table).len() > bound)?;
            Some(format!("reads more than {bound} partition(s) of {wide}"))
        }
        (outcome, _) => Some(format!("gave {outcome:?}")),
    }
}

#[test]
fn every_case_gives_its_answer_within_its_bound() {
    let cases: Vec<_> = ["cases.jsonl", "meaning.jsonl"].into_iter().flat_map(cases::read).collect();
    let mut faults = Vec::new();
    for options in [&[][..], &["--plan-cache", "0"]] {
        let node = Node::start_with(options);
        for layout in LAYOUTS {
            let client = node.connect(&cases::deploy(&node, layout));
            for case in &cases {
                faults
                    .extend(fault(&client, case).map(|fault| format!("{layout:?} {options:?} {}: {fault}", case.sql)));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_cached_plan_reads_no_more_partitions_than_the_route_shows() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("hash", 8)));
    for case in cases::read("cases.jsonl").iter().filter(|case| case.partitions_at_most.is_some()) {
        let mut rows = client.query(&case.sql, &[]).unwrap();
        while rows.next_batch().unwrap().is_some() {}
        let shown: Vec<_> = KEYED.iter().flat_map(|table| partitions(&client, &case.sql, table)).collect();
        let read = &rows.summary().unwrap().partitions;
        assert!(read.iter().all(|partition| shown.contains(partition)), "{}: {read:?}, not {shown:?}", case.sql);
    }
}

#[test]
fn the_driver_finds_the_partitions_that_the_server_reads() {
    // The driver evaluates nothing, so these are the server's to prune.
    let computed = ["2 + 3", "CAST('7'", "upper(", "||", "1 = 0"];
    let node = Node::start();
    for layout in [("hash", 8), ("range", 8)] {
        let client = node.connect(&cases::deploy(&node, layout));
        for case in cases::read("cases.jsonl") {
            let bound = case.partitions_at_most.filter(|_| !computed.iter().any(|piece| case.sql.contains(piece)));
            let route = client.route(&case.sql, &[]).unwrap().unwrap();
            for table in KEYED {
                let guessed =
                    route.iter().find(|route| route.table == table).map_or(&[][..], |route| &route.partitions);
                let read = partitions(&client, &case.sql, table);
                assert!(read.iter().all(|partition| guessed.contains(partition)), "{}: {guessed:?}", case.sql);
                assert!(bound.is_none_or(|bound| guessed.len() <= bound), "{}: {guessed:?}", case.sql);
            }
        }
    }
}

#[test]
fn keys_are_found_through_parameters_joins_and_subqueries() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("hash", 8)));
    let home = partitions(&client, "SELECT * FROM orders WHERE customer_id = 7", "orders");
    for sql in [
        "SELECT * FROM orders o WHERE o.customer_id=?",
        "key=?; SELECT * FROM orders",
        "SELECT * FROM customer c LEFT JOIN orders o ON o.customer_id = c.customer_id WHERE c.customer_id = ?",
        "SELECT * FROM orders RIGHT JOIN customer USING (customer_id) WHERE customer_id = $1",
        "SELECT * FROM (SELECT * FROM customer WHERE customer_id = ?) c JOIN orders o ON c.customer_id = o.customer_id",
        "SELECT * FROM customer c WHERE customer_id = ? AND EXISTS (SELECT 1 FROM orders WHERE customer_id = c.customer_id)",
        "SELECT * FROM (SELECT customer_id AS k, count(*) FROM orders GROUP BY customer_id) x WHERE k = ?",
    ] {
        for key in [7.into(), 7i64.into(), "7".into(), 7.0.into()] {
            let key = [key];
            let route = client.route(sql, &key).unwrap().unwrap();
            assert!(route.iter().all(|table| table.partitions == home), "{sql} {key:?}: {route:?}");
            let mut rows = client.query(sql, &key).unwrap();
            while rows.next_batch().unwrap().is_some() {}
            assert_eq!(rows.summary().unwrap().partitions, home, "{sql} {key:?}");
        }
    }
}

#[test]
fn the_partition_prefix_divides_a_table() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("range", 8)));
    let of = |partition| lines(&client, &format!("partition={partition}; SELECT order_id FROM orders"));
    let (mut parts, mut whole) =
        ((0..8).flat_map(of).collect::<Vec<_>>(), lines(&client, "SELECT order_id FROM orders"));
    parts.sort();
    whole.sort();
    assert_eq!(parts, whole);
    assert_eq!(lines(&client, "partition=3; SELECT count(*) FROM region"), ["4"]);
    let error = query(&client, "partition=8; SELECT * FROM orders", &[]).unwrap_err();
    assert_eq!(
        (error.state(), error.message()),
        (SqlState::INVALID_PARAMETER, "orders has partitions 0 to 7, and no 8")
    );
}

#[test]
fn the_key_prefix_shows_one_key_through_views_and_refuses_what_does_not_fit() {
    let node = Node::start();
    cases::deploy_as(&node, "shop", |text| text + "[views]\nspent = 'SELECT count(*) AS n FROM orders'\n");
    let client = node.connect("shop");
    for (prefix, count) in
        [("7", "5"), ("007", "5"), ("7.0", "5"), ("\"7\"", "5"), ("-5", "4"), ("NULL", "3"), ("(999)", "0")]
    {
        assert_eq!(lines(&client, &format!("/* a */ key={prefix}; SELECT n FROM spent")), [count], "{prefix}");
    }
    for (site, hits) in [("007", "9"), ("7", "61"), ("'O''Brien'", "1"), ("日本", "97")] {
        assert_eq!(lines(&client, &format!("key=({site}, 2024-01-02); SELECT hits FROM page")), [hits]);
    }
    for (sql, state, cause) in [
        ("key=7.5; SELECT * FROM orders", "22P02", "does not fit the key of orders (customer_id)"),
        ("key=AFG; SELECT * FROM spent", "22P02", "\"AFG\" is not a valid bigint"),
        ("key=7; SELECT * FROM orders, page", "42804", "the key has 2 column(s)"),
        ("key=a b; SELECT * FROM orders", "42601", "key='any text'"),
        ("key=7 SELECT * FROM orders", "42601", "ends with `;`"),
        ("key=7; TRUNCATE orders", "25006", "read-only"),
    ] {
        let error = query(&client, sql, &[]).unwrap_err();
        assert!(error.state().as_str() == state && error.message().contains(cause), "{sql}: {error:?}");
    }
}
