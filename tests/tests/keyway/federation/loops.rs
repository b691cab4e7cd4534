//! Links that form loops, and flap.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use keyway_tests::proxy::Proxy;
use keyway_tests::{Node, eventually, lines, query};

use super::{administer, awaits, fails, link, site, sorted};

const SHARE: &[&str] = &["--share", "t"];
const RING: &[(usize, usize)] = &[(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)];
/// With a chord, and a tail that only the shorter way to the far corner brings within three hops.
const DIAMOND: &[(usize, usize)] = &[(0, 1), (0, 2), (1, 3), (2, 3), (1, 2), (3, 4)];

/// Five clusters of one, where node `s{n}` holds the row `n`.
struct Web {
    nodes: Vec<Node>,
    edges: &'static [(usize, usize)],
    proxies: Vec<Proxy>,
}

impl Web {
    fn of(edges: &'static [(usize, usize)]) -> Web {
        let nodes = Vec::from_iter((0..5).map(|n| site(&format!("s{n}"), n)));
        let proxies = edges.iter().map(|(a, b)| link(&format!("l{a}{b}"), (&nodes[*a], SHARE), (&nodes[*b], SHARE)));
        Web { proxies: proxies.collect(), nodes, edges }
    }

    /// The rows of the nodes within some hops of one.
    fn within(&self, from: usize, depth: usize) -> Vec<String> {
        let mut reached = std::collections::BTreeSet::from([from]);
        for _ in 0..depth {
            let near = self.edges.iter().filter(|(a, b)| reached.contains(a) || reached.contains(b));
            reached.extend(Vec::from_iter(near.flat_map(|(a, b)| [*a, *b])));
        }
        reached.iter().map(usize::to_string).collect()
    }

    fn gives_each_row_once(&self, from: usize) {
        let client = self.nodes[from].connect("t");
        for depth in 0..5 {
            let (rows, options) = (self.within(from, depth), format!("'maxDepth={depth}'"));
            assert_eq!(sorted(&client, &format!("SELECT n FROM GaianTable('a', {options})")), rows, "{from} {depth}");
            assert_eq!(sorted(&client, &format!("SELECT * FROM GaianQuery('SELECT n FROM a_0', {options})")), rows);
        }
        assert_eq!(lines(&client, "SELECT count(*), sum(n) FROM a"), ["5|10"]);
    }

    /// While the first link is slow and is cut again and again, an answer is whole or an error.
    fn survives_flapping(&self) {
        self.proxies[0].delay(Duration::from_millis(500));
        self.gives_each_row_once(0);
        let (is_done, mut answered) = (AtomicBool::new(false), [0; 4]);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                // Cuts after more and more bytes fall in the handshake, the adverts and the rows.
                for bytes in [1, 300, 2_500, 6_000] {
                    let before = self.proxies[0].traffic().connections;
                    self.proxies[0].cut_after(bytes);
                    self.proxies[0].wait_until(|traffic| traffic.connections > before);
                }
                is_done.store(true, Relaxed);
            });
            let clients = [0, 1].map(|from| self.nodes[from].connect("t"));
            while !is_done.load(Relaxed) || answered.contains(&0) {
                for (from, depth) in (0..2).flat_map(|from| (0..4).map(move |depth| (from, depth))) {
                    let sql = format!("SELECT n FROM GaianTable('a', 'maxDepth={depth}') ORDER BY n");
                    match query(&clients[from], &sql, &[]) {
                        Ok(rows) => {
                            assert_eq!(Vec::from_iter(rows.concat().into_iter().flatten()), self.within(from, depth));
                            answered[depth] += 1;
                        }
                        Err(error) => {
                            assert!(error.state().as_str() == "58K02" && error.message().contains("node s"), "{error}")
                        }
                    }
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
        });
    }
}

#[test]
fn a_ring_gives_each_row_once_at_every_depth() {
    let web = Web::of(RING);
    (0..5).for_each(|from| web.gives_each_row_once(from));
    let (client, hops) =
        (web.nodes[0].connect("t"), "SELECT gdbx_from_node, gdbx_to_node, gdbx_depth, gdbx_count FROM a_x");
    let taken = ["<SQL QUERY>|s0|0|5", "s0|s1|1|2", "s0|s4|1|2", "s1|s2|2|1", "s4|s3|2|1"];
    assert_eq!(lines(&client, &format!("{hops} WHERE gdbx_precedence = 'F'")), taken);
    assert!(lines(&client, &format!("{hops} WHERE gdbx_precedence = 'L'")).contains(&"s3|s2|3|0".into()));

    // The way round is longer, and the depths stay.
    web.proxies[0].refuse();
    web.nodes.iter().for_each(|node| awaits(node, "SELECT count(*) FROM t.a", &["5"]));
    web.gives_each_row_once(0);
    web.proxies[1].refuse();
    fails(&client, "SELECT * FROM a", "58K02", &["node s1"]);
    web.proxies.iter().for_each(Proxy::heal);
    eventually("the links are up", || !administer(&web.nodes[1], &["link", "list"]).unwrap().contains("down"));
    web.survives_flapping();

    // A node that has left does not go round the ring for ever.
    administer(&web.nodes[0], &["link", "revoke", "l01"]).unwrap();
    administer(&web.nodes[2], &["link", "remove", "l12"]).unwrap();
    assert_eq!(sorted(&client, "SELECT n FROM a"), ["0", "2", "3", "4"]);
}

#[test]
fn a_diamond_gives_each_row_once_at_every_depth() {
    let web = Web::of(DIAMOND);
    (0..5).for_each(|from| web.gives_each_row_once(from));
    web.survives_flapping();
}

#[test]
fn an_answer_that_breaks_off_takes_another_path_only_before_its_first_row() {
    let [near, relay, far] = [("near", 1), ("relay", 2), ("far", 3)].map(|(name, row)| site(name, row));
    let proxies = [("a", &far, &near), ("b", &far, &relay), ("c", &relay, &near)]
        .map(|(name, hub, edge)| link(name, (hub, SHARE), (edge, SHARE)));
    let client = near.connect("t");
    let sql = "SELECT count(*), sum(n) FROM GaianQuery('SELECT * FROM generate_series(1, 300000) s (n)', 'nodes=far')";
    proxies[0].cut_after(600_000);
    fails(&client, sql, "58K02", &["node far"]);
    eventually("the link is up", || !administer(&near, &["link", "list"]).unwrap().contains("down"));
    let before = proxies[0].traffic().connections;
    proxies[0].cut_after(20_000);
    assert_eq!(lines(&client, sql), ["300000|45000150000"]);
    proxies[0].wait_until(|traffic| traffic.connections > before);
}
