//! Any node gives the answer that one node would.

use keyway::SqlState;
use keyway_tests::{Node, cases, lines, normalized, query, tpch};

use super::{customer_on, deploy_shop, plan, route, three_nodes, through};
use crate::routing::fault;

#[test]
fn every_routing_case_gives_its_answer_through_each_node() {
    let (cluster, mut faults) = (three_nodes(), Vec::new());
    let cases: Vec<_> = ["cases.jsonl", "meaning.jsonl"].into_iter().flat_map(cases::read).collect();
    for (scheme, replicas) in [("hash", 1), ("range", 2)] {
        let settings = format!("partitions = 8\nscheme = {scheme:?}\nreplicas = {replicas}");
        cases::deploy_as(&cluster[0], scheme, |text| text.replace("partitions = 8", &settings));
        for (number, node) in cluster.iter().enumerate() {
            let client = through(node, scheme, "");
            let fault = |case| Some(format!("{scheme} through n{number}: {case:?}: {}", fault(&client, case)?));
            // With one copy, each node has other keys to fetch. With two, it is enough that the nodes take turns.
            let own = cases.iter().enumerate().filter(|(at, _)| replicas == 1 || at % 3 == number);
            faults.extend(own.map(|(_, case)| case).filter_map(fault));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn tpch_runs_as_stages_and_gives_the_answers_of_postgresql() {
    let (folder, tables) = (tempfile::tempdir().unwrap(), tpch::TABLES.each_ref());
    let (queries, answers) = crate::tpch::answered(folder.path());
    let cluster = three_nodes();
    for (round, (scheme, replicas)) in [("hash", 1), ("range", 2)].into_iter().enumerate() {
        let (name, settings) = (format!("{scheme}{replicas}"), format!("scheme = {scheme:?}\nreplicas = {replicas}"));
        cluster[0].deploy(&tpch::write_tablespace(folder.path(), &name, &settings, &tables).unwrap());
        let clients = Vec::from_iter(cluster.iter().map(|node| through(node, &name, "")));
        for (number, (sql, answer)) in (1..).zip(queries.iter().zip(&answers)) {
            let client = &clients[(number + round) % 3];
            assert_eq!(answer.difference(client, sql, &[]), None, "query {number} in {name}");
            assert!(round > 0 || plan(client, sql).starts_with("StagedExec"), "query {number}");
        }
    }
}

#[test]
fn every_way_of_bringing_rows_together_gives_the_answer_of_one_node() {
    let (cluster, alone) = (three_nodes(), Node::start());
    let few = "(SELECT * FROM orders WHERE id % 40 = 0)";
    let mut statements = Vec::new();
    for (left, right, on) in [
        (few, "customer", "a.customer = b.id"),
        (few, "customer", "a.customer IS NOT DISTINCT FROM b.id + 0"),
        ("customer", few, "a.id = b.id AND a.region <= b.region"),
        ("region", "customer", "a.id = b.region"),
        ("customer", "region", "a.region < b.id"),
        ("named", "named_too", "a.name = b.name AND a.id < 300"),
        ("named", "named_otherwise", "a.name = b.name"),
        ("(SELECT * FROM customer WHERE id IN (7, 20))", few, "a.id = b.region"),
    ] {
        for kind in ["INNER", "LEFT", "RIGHT", "FULL"] {
            let rows = format!("FROM {left} a {kind} JOIN {right} b ON {on}");
            statements.push(format!("SELECT count(*), count(a.id), sum(b.id), count(DISTINCT a.id) {rows}"));
            statements.push(format!("SELECT b.id, count(*) {rows} GROUP BY b.id"));
        }
        for test in ["EXISTS", "NOT EXISTS", "a.id = 1 OR EXISTS"] {
            statements.push(format!("SELECT a.id FROM {left} a WHERE {test} (SELECT 1 FROM {right} b WHERE {on})"));
        }
    }
    statements.extend(
        [
            "SELECT id, region, count(*) FROM customer GROUP BY ROLLUP (id, region)",
            "SELECT id, count(*) FROM (SELECT id FROM customer UNION ALL SELECT id FROM region) u GROUP BY id",
            "SELECT id FROM customer UNION SELECT customer FROM orders UNION SELECT id FROM named",
            "SELECT id FROM customer LIMIT 4294967296",
            "SELECT id, rank() OVER (PARTITION BY region ORDER BY name) FROM customer",
            "SELECT id, count(*) FILTER (WHERE id > 9) OVER (PARTITION BY region ORDER BY id) FROM customer",
            "SELECT id, lag(id) OVER (PARTITION BY region ORDER BY id), lag(id) OVER (PARTITION BY region ORDER BY id \
             DESC), first_value(id) OVER (PARTITION BY region ORDER BY id DESC) FROM customer",
            "SELECT id, sum(id) OVER (PARTITION BY region, 1 ORDER BY id) FROM (SELECT * FROM customer LIMIT 900) c",
            "SELECT n, count(*) FROM customer, generate_series(1, region) n GROUP BY n",
            "SELECT count(*) FROM customer JOIN information_schema.tables ON length(table_name) = id",
            "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id * 2 FROM r JOIN customer ON id = n) SELECT n FROM r",
            "SELECT count(*), count(DISTINCT label) FROM (SELECT * FROM region LIMIT 1) r, customer",
            "SELECT count(*), count(DISTINCT r.id) FROM (SELECT id FROM region OFFSET 1) r, customer",
            "key=17; SELECT count(*), sum(o.id) FROM orders o JOIN customer c ON c.id = o.customer",
            "partition=2; SELECT region, count(*) FROM orders GROUP BY region",
            "SELECT customer FROM orders WHERE id IN (5, 6, 7, 8, 9)",
            "SELECT 1 / (id - 500) FROM customer",
            "SELECT sum(id * 2147483) FROM orders WHERE id = 1001 OR id < 0",
        ]
        .map(String::from),
    );
    statements.push(format!("SELECT sum(id{0}) FROM customer WHERE id{0} > 3", " * 1 - 1".repeat(70)));

    [&cluster[0], &alone].into_iter().for_each(|node| deploy_shop(node, ""));
    let clients = Vec::from_iter(cluster.iter().chain([&alone]).map(|node| through(node, "shop", "")));
    for (number, sql) in statements.iter().enumerate() {
        let [got, right] = [number % 3, 3].map(|at| query(&clients[at], sql, &[]).map(|rows| normalized(rows, false)));
        assert!(right.as_ref().err().is_none_or(|error| error.state().as_str().starts_with("22")), "{sql}: {right:?}");
        assert!(got == right, "{sql}\n{:?}\n{}", got.err(), plan(&clients[number % 3], sql));
    }
}

#[test]
fn a_live_table_is_read_by_the_coordinator_and_joins_the_stages() {
    let cluster = three_nodes();
    let file = cluster[0].file("wanted.csv", "id,weight\n11,1\n12,100\n9999,5\n");
    let live = format!("[tables.wanted]\nsources = [{{ path = {file:?} }}]");
    deploy_shop(&cluster[0], &live);
    for node in cluster.iter() {
        let (client, joined) = (through(node, "shop", ""), "FROM wanted w LEFT JOIN orders o ON o.customer = w.id");
        assert_eq!(lines(&client, &format!("SELECT count(*), count(o.id), sum(weight) {joined}")), ["101|100|5055"]);
        assert_eq!(lines(&client, "SELECT sum(weight) FROM orders o JOIN wanted w ON o.customer = w.id"), ["5050"]);
    }
}

#[test]
fn the_route_and_the_summary_name_what_other_nodes_read() {
    let cluster = three_nodes();
    deploy_shop(&cluster[0], "replicas = 1");
    let (client, all) = (through(&cluster[0], "shop", ""), "SELECT count(*) FROM orders");
    let read = |sql: &str| {
        let mut rows = client.query(sql, &[]).unwrap();
        while rows.next_batch().unwrap().is_some() {}
        rows.summary().unwrap().partitions.clone()
    };
    let (customer, partition) = customer_on(&client, "n2");
    assert_eq!(read(&format!("SELECT * FROM orders WHERE customer = {customer}")), [partition]);
    assert_eq!(read(all), [0, 1, 2, 3, 4, 5]);
    let readers = route(&client, all);
    assert!(readers.contains(&(partition, "n2".into())), "{readers:?}");
    assert!(cluster.iter().all(|node| route(&through(node, "shop", ""), all) == readers));
    let error = query(&client, "partition=6; SELECT count(*) FROM orders", &[]).unwrap_err();
    assert_eq!(error.state(), SqlState::INVALID_PARAMETER);
}
