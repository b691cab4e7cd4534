//! Clients of several nodes: routing, spreading, failover, and warnings of partial results.

mod load;
mod routes;
mod state;
mod warnings;

use keyway::blocking::Client;
use keyway::{Result, Value};
use keyway_tests::Cluster;
use keyway_tests::proxy::Proxy;
use keyway_tests::{Node, PASSWORD};

const KEYS: i64 = 64;
const LOOKUP: &str = "SELECT value FROM t WHERE id = ?";
const ENDLESS: &str = "SELECT n, repeat('x', 100) FROM generate_series(1, 1000000000000) s(n)";
const SLOW: &str = "SELECT count(*) FROM generate_series(1, 1000000000000) s(n) WHERE n % 7 = 9";

/// Deploys `shop`, in which each value tells of its key and of the version that it is in.
fn deploy(node: &Node, version: i64) {
    let rows: String = (0..KEYS).map(|id| format!("{id},{}\n", id * 1000 + version)).collect();
    node.file("t.csv", format!("id,value\n{rows}"));
    let definition = "name = 'shop'\npartitions = 8\nreplicas = 2\n[tables.t]\nkey = ['id']\nfrom = 't.csv'
        [views]\nv = 'SELECT id AS k, value FROM t WHERE id > -1'\nw = 'SELECT v.* FROM v JOIN t ON k = id'";
    node.deploy(&node.file("shop.toml", definition));
}

fn shop(nodes: usize) -> Cluster {
    let cluster = Cluster::start(nodes);
    deploy(&cluster[0], 1);
    cluster
}

fn url(hosts: &str, options: &str) -> String {
    format!("keyway://{hosts}/shop?user=admin&password={PASSWORD}&{options}")
}

fn connect(hosts: &str, options: &str) -> Client {
    Client::connect(&url(hosts, options)).unwrap()
}

fn port(node: &Node) -> u16 {
    node.address.rsplit_once(':').unwrap().1.parse().unwrap()
}

/// The place of a node in its cluster.
fn place(name: &str) -> usize {
    name[1..].parse().unwrap()
}

/// Checks that a key's value is right, and gives its version and the node that answered.
fn read(client: &Client, sql: &str, parameters: &[Value], id: i64) -> Result<(i64, String)> {
    let mut rows = client.query(sql, parameters)?;
    let value = rows.next_row()?.expect("every key has a row").get::<i64>(0)?;
    assert!(rows.next_row()?.is_none());
    assert_eq!(value, id * 1000 + rows.summary().unwrap().version as i64);
    Ok((value % 1000, rows.node().into()))
}

fn look_up(client: &Client, id: i64) -> Result<(i64, String)> {
    read(client, LOOKUP, &[id.into()], id)
}

fn state<T>(outcome: Result<T>) -> String {
    outcome.err().expect("it fails").state().to_string()
}

/// Two nodes that know nothing of each other, behind proxies, and a client of both that is on the first.
fn pair(options: &str) -> ([Node; 2], [Proxy; 2], Client) {
    let nodes = ["n0", "n1"].map(|name| Node::start_with(&["--name", name]));
    nodes.iter().for_each(|node| deploy(node, 1));
    let proxies = [0, 1].map(|node| Proxy::to(port(&nodes[node])));
    proxies[1].refuse();
    let client = connect(&format!("{},{}", proxies[0].address(), proxies[1].address()), options);
    proxies[1].heal();
    (nodes, proxies, client)
}
