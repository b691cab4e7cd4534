//! Work goes to the rows, so few bytes pass between nodes.

use keyway_tests::Cluster;
use keyway_tests::{lines, query};

use super::{ORDERS, customer_on, deploy_shop, plan, three_nodes, through};

#[test]
fn the_bytes_between_nodes_follow_the_result_and_not_the_rows_read() {
    let cluster = Cluster::behind_proxies(3, &["--heartbeat", "2s"]);
    deploy_shop(&cluster[0], "replicas = 1");
    let client = through(&cluster[0], "shop", "");
    let passed = || cluster.proxies.iter().map(|proxy| proxy.traffic()).map(|it| it.sent + it.received).sum::<u64>();
    // The least of three, as gossip passes the same way.
    let moved = |sql: &str, rows: usize| {
        let run = |_| {
            let before = passed();
            assert_eq!(query(&client, sql, &[]).unwrap().len(), rows, "{sql}");
            passed() - before
        };
        (0..3).map(run).min().unwrap()
    };
    let everything = moved("SELECT * FROM orders", ORDERS);
    assert!(everything > 1_500_000, "{everything}");
    for (sql, rows) in [
        ("SELECT region, count(*), max(note) FROM orders GROUP BY region", 7),
        ("SELECT max(note || name) FROM orders o JOIN customer c ON c.id = o.customer", 1),
        ("SELECT label, max(note) FROM orders o JOIN region r ON r.id = o.region GROUP BY label", 3),
        ("SELECT * FROM orders ORDER BY note DESC LIMIT 5", 5),
        ("SELECT * FROM orders LIMIT 5", 5),
        ("SELECT * FROM orders WHERE note LIKE '%12345'", 1),
    ] {
        let bytes = moved(sql, rows);
        println!("{bytes} of {everything} bytes: {sql}");
        assert!(bytes < everything / 30, "{sql} moved {bytes} bytes, and all rows are {everything}");
    }
    let keyed = |node| format!("SELECT note FROM orders WHERE customer = {} LIMIT 9", customer_on(&client, node).0);
    assert_eq!(moved(&keyed("n0"), 9), 0);
    assert!((1..20_000).contains(&moved(&keyed("n1"), 9)));
}

#[test]
fn rows_are_exchanged_only_where_the_key_does_not_bring_them_together() {
    let cluster = three_nodes();
    deploy_shop(&cluster[0], "replicas = 2");
    let client = through(&cluster[0], "shop", "");
    let exchanges = |sql: &str| {
        let plan = plan(&client, sql);
        assert!(plan.starts_with("StagedExec: nodes=[n0, "), "{plan}");
        plan.contains("NetworkShuffleExec") || plan.contains("NetworkBroadcastExec")
    };
    let on_key = "SELECT o.id, name FROM orders o JOIN customer c ON c.id = o.customer";
    for sql in [
        on_key,
        "SELECT c.id, count(o.id) FROM customer c LEFT JOIN orders o ON c.id = o.customer GROUP BY c.id",
        "SELECT o.id, name FROM orders o FULL JOIN customer c ON c.id = o.customer AND c.region = o.region",
        "SELECT name FROM customer c WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer = c.id)",
        "SELECT o.id, label FROM orders o LEFT JOIN region r ON r.id = o.region",
        "SELECT a.id FROM named a JOIN named_too b USING (name)",
        "SELECT DISTINCT region, customer FROM orders",
        "SELECT rank() OVER (PARTITION BY customer ORDER BY id) FROM orders",
    ] {
        assert!(!exchanges(sql), "{}", plan(&client, sql));
    }
    for sql in [
        "SELECT o.id FROM orders o JOIN customer c ON c.id = o.id",
        "SELECT a.id FROM named a JOIN named_otherwise b USING (name)",
        "SELECT o.customer, count(*) FROM customer c LEFT JOIN orders o ON c.id = o.customer GROUP BY o.customer",
        "SELECT o.id, label FROM orders o RIGHT JOIN region r ON r.id = o.region",
    ] {
        assert!(exchanges(sql), "{}", plan(&client, sql));
    }
    // Each table has bounds of its own.
    deploy_shop(&cluster[0], "scheme = 'range'");
    assert!(exchanges(on_key));
    assert_eq!(lines(&client, &format!("SELECT count(*) FROM ({on_key}) j")), ["29470"]);
}
