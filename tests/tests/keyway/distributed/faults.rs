//! Nodes that die or hang, and queries that must stop on every node.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use keyway::blocking::Client;
use keyway::{Query, SqlState};
use keyway_tests::{Cluster, eventually};
use keyway_tests::{Node, PASSWORD, collect, lines, query};

use super::{ORDERS, customer_on, deploy_shop, route, three_nodes, through};

const GROUPS: &str = "SELECT sum(n) FROM (SELECT region, count(*) AS n FROM orders GROUP BY region) g";
const ENDLESS: &str = "SELECT count(*) FROM orders a, orders b, region r WHERE a.note || r.label = b.note || a.id";

fn orders_of(client: &Client, customer: usize) -> keyway::Result<usize> {
    Ok(query(client, "SELECT id FROM orders WHERE customer = ?", &[(customer as i64).into()])?.len())
}

#[test]
fn with_two_replicas_no_read_fails_when_a_node_is_killed_or_hangs() {
    let mut cluster = Cluster::start(3);
    deploy_shop(&cluster[0], "replicas = 2");
    let (keyed, wide) = (through(&cluster[0], "shop", ""), through(&cluster[0], "shop", ""));
    for (victim, signal) in [(1, "KILL"), (2, "STOP")] {
        let (reads, stop) = ([AtomicUsize::new(0), AtomicUsize::new(0)], AtomicBool::new(false));
        let load = |reads: &AtomicUsize, read: &dyn Fn(usize)| {
            while !stop.load(Relaxed) {
                read(reads.fetch_add(1, Relaxed));
            }
        };
        std::thread::scope(|threads| {
            let readers = [
                threads.spawn(|| load(&reads[0], &|turn| assert_eq!(orders_of(&keyed, 11 + turn % 99), Ok(50)))),
                threads.spawn(|| load(&reads[1], &|_| assert_eq!(lines(&wide, GROUPS), [ORDERS.to_string()]))),
            ];
            let read_on = || {
                let goal = [reads[0].load(Relaxed) + 30, reads[1].load(Relaxed) + 3];
                let reached = || reads.iter().zip(goal).all(|(reads, goal)| reads.load(Relaxed) > goal);
                eventually("reads go on", || reached() || readers.iter().any(|reader| reader.is_finished()));
            };
            read_on();
            cluster[victim].signal(signal);
            read_on();
            stop.store(true, Relaxed);
        });
        let name = format!("n{victim}");
        eventually("the node is avoided", || route(&wide, GROUPS).iter().all(|(_, node)| *node != name));
        cluster.restart(victim);
        cluster.settle();
    }
}

#[test]
fn a_partition_without_a_replica_fails_by_name_or_is_listed_as_missing() {
    let mut cluster = Cluster::start(3);
    deploy_shop(&cluster[0], "replicas = 1");
    let (client, lenient) = (through(&cluster[0], "shop", ""), through(&cluster[0], "shop", "&partial=true"));
    let ((lost, partition), (kept, _)) = (customer_on(&client, "n2"), customer_on(&client, "n1"));
    let count =
        |(partition, _): (u32, _)| lines(&client, &format!("partition={partition}; {GROUPS}"))[0].parse::<usize>();
    let rest: usize = route(&client, GROUPS).into_iter().filter(|(_, node)| node != "n2").flat_map(count).sum();

    for signal in ["STOP", "KILL"] {
        cluster[2].signal(signal);
        let (wide, keyed) = (query(&client, GROUPS, &[]).unwrap_err(), orders_of(&client, lost).unwrap_err());
        assert!(keyed.message().starts_with(&format!("partition {partition} of")), "{keyed}");
        for error in [wide, keyed] {
            assert_eq!(error.state(), SqlState::NODE_UNAVAILABLE);
            assert!(error.message().contains(" of shop.orders: node n2 at "), "{error}");
        }
        assert_eq!(orders_of(&client, kept), Ok(50));

        let mut rows = lenient.query(GROUPS, &[]).unwrap();
        assert_eq!(rows.next_row().unwrap().unwrap().get::<String>(0).unwrap(), rest.to_string());
        assert!(rows.next_row().unwrap().is_none());
        let [warning] = rows.warnings() else { panic!("{:?}", rows.warnings()) };
        assert_eq!(warning.state(), SqlState::PARTIAL_RESULT);
        assert!(warning.message().contains(&format!("partition {partition} of shop.orders (node n2")), "{warning}");
        assert_eq!(orders_of(&lenient, lost), Ok(0));
    }
    cluster.restart(2);
    cluster.settle();
    assert_eq!(lines(&client, GROUPS), [ORDERS.to_string()]);
}

#[test]
fn a_node_that_is_lost_after_the_first_row_fails_the_query() {
    let mut cluster = three_nodes();
    deploy_shop(&cluster[0], "replicas = 2");
    let client = through(&cluster[0], "shop", "");
    let mut rows = client.query("SELECT repeat(note, 30) FROM orders", &[]).unwrap();
    assert!(rows.next_row().unwrap().is_some());
    cluster.kill(1);
    let error = collect(rows).map(|rows| rows.len()).unwrap_err();
    assert!(error.state() == SqlState::NODE_UNAVAILABLE && error.message().contains("node n1"), "{error:?}");
}

/// Whether a node uses a fair part of a core, as Linux counts it.
fn is_busy(node: &Node) -> bool {
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", node.pid())).unwrap();
        stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    };
    let before = ticks();
    std::thread::sleep(Duration::from_millis(400));
    ticks() > before + 1
}

#[test]
fn a_cancel_a_timeout_a_lost_client_and_a_lost_coordinator_stop_every_node() {
    let cluster = three_nodes();
    deploy_shop(&cluster[0], "replicas = 1");
    for ending in ["cancel", "timeout", "client", "coordinator"] {
        let client = through(&cluster[0], "shop", "");
        let (ticket, timeout_millis) = (client.ticket(), if ending == "timeout" { 3000 } else { 0 });
        let canceller = client.canceller(&ticket);
        let state = std::thread::scope(|threads| {
            let query = Query { sql: ENDLESS, timeout_millis, ..Query::default() };
            let running = threads.spawn(|| client.execute(ticket, query).and_then(collect).unwrap_err().state());
            eventually("other nodes work", || running.is_finished() || cluster[1..].iter().all(is_busy));
            match ending {
                "cancel" => canceller.cancel().unwrap(),
                "client" => client.close(),
                "coordinator" => cluster[0].signal("KILL"),
                _ => {}
            }
            running.join().unwrap()
        });
        let class = [("cancel", "57014"), ("timeout", "HYT00")].into_iter().find(|(it, _)| *it == ending);
        assert!(state.as_str().starts_with(class.map_or("08", |(_, state)| state)), "{ending}: {state}");
        eventually(&format!("all stop after the {ending}"), || !cluster.iter().any(is_busy));
    }
}

#[test]
fn each_node_holds_its_stages_to_its_own_memory() {
    let mut cluster = Cluster::start_with(2, &["--heartbeat", "2s"]);
    cluster.add(&["--memory", "48MB"]);
    cluster.settle();
    deploy_shop(&cluster[0], "replicas = 1");
    let client = through(&cluster[0], "shop", "");
    let too_much = "SELECT max(length(s) + n) FROM (SELECT s, count(*) OVER (PARTITION BY customer) AS n \
                    FROM (SELECT customer, repeat(note, 40) AS s FROM orders) o) w";
    let error = query(&client, too_much, &[]).unwrap_err();
    assert!(error.state() == SqlState::OUT_OF_MEMORY && error.message().contains("36 MB for one query"), "{error:?}");
    // A third of either side takes most of what the small node has.
    let side = |rows| format!("(SELECT repeat(note, 8) || label AS s FROM orders o, region WHERE {rows})");
    let spills = format!("SELECT count(*) FROM {} a JOIN {} b USING (s)", side("true"), side("o.id >= 10"));
    assert_eq!(lines(&client, &spills), [(4 * (ORDERS - 10)).to_string()]);
}

#[test]
fn not_even_the_administrator_reaches_the_paths_that_run_plans() {
    let cluster = Cluster::start(1);
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    for path in ["scan", "task", "task/stream"] {
        let reply = agent.post(format!("http://admin:{PASSWORD}@{}/v1/{path}", cluster[0].address)).send("").unwrap();
        assert_eq!(reply.status(), 404, "{path}");
    }
}
