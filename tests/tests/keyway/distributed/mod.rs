//! Queries on three nodes: their answers, what they move between nodes, and what they do when a node fails.

mod answers;
mod faults;
mod movement;

use keyway::blocking::Client;
use keyway_tests::Cluster;
use keyway_tests::{Node, lines};

const ORDERS: usize = 30_000;
const CUSTOMERS: usize = 600;

/// A client that talks to this node alone. `options` each begin with `&`.
pub fn through(node: &Node, tablespace: &str, options: &str) -> Client {
    Client::connect(&format!("{}{options}", node.admin_url(tablespace))).unwrap()
}

/// Deploys the tablespace `shop`. Some orders have no customer, and some customers no order.
fn deploy_shop(node: &Node, settings: &str) {
    let order = |id: usize| {
        let customer = if id.is_multiple_of(1000) { String::new() } else { (id % CUSTOMERS + 10).to_string() };
        format!("{customer},{id},{},{id:0100}\n", id % 7)
    };
    node.file("orders.csv", format!("customer,id,region,note\n{}", String::from_iter((0..ORDERS).map(order))));
    let customer = |id: usize| format!("{id},c{id},{}\n", id % 5);
    node.file("customer.csv", format!("id,name,region\n{}", String::from_iter((0..CUSTOMERS).map(customer))));
    node.file("region.csv", "id,label\n0,north\n1,south\n2,east\n9,nowhere\n");
    let customers = "columns = 'id INT, name VARCHAR, region INT'\nfrom = 'customer.csv'";
    let text = format!(
        "name = 'shop'\npartitions = 6\n{settings}
        [tables.orders]\nkey = ['customer']\nindexes = ['id']\nfrom = 'orders.csv'
        columns = 'customer BIGINT, id INT, region INT, note VARCHAR'
        [tables.customer]\nkey = ['id']\n{customers}
        [tables.named]\nkey = ['crc32(name) % 64']\n{customers}
        [tables.named_too]\nkey = ['crc32(name) % 64']\n{customers}
        [tables.named_otherwise]\nkey = ['crc32(name) % 61']\n{customers}
        [tables.region]\nfrom = 'region.csv'"
    );
    node.deploy(&node.file("shop.toml", text));
}

/// Each partition of `orders` that a statement would read, with the node.
fn route(client: &Client, sql: &str) -> Vec<(u32, String)> {
    let step = |line: &String| {
        let (partition, rest) = line.strip_prefix("orders|partition ")?.split_once('|')?;
        Some((partition.parse().ok()?, rest.split_once('|')?.0.into()))
    };
    lines(client, &format!("EXPLAIN ROUTE {sql}")).iter().filter_map(step).collect()
}

/// A customer with orders, which the client's node would read on `node`, and their partition.
fn customer_on(client: &Client, node: &str) -> (usize, u32) {
    let place =
        |customer| (customer, route(client, &format!("SELECT 1 FROM orders WHERE customer = {customer}")).remove(0));
    let (customer, (partition, _)) = (11..CUSTOMERS).map(place).find(|(_, (_, reader))| reader == node).unwrap();
    (customer, partition)
}

fn plan(client: &Client, sql: &str) -> String {
    lines(client, &format!("EXPLAIN {sql}")).join("\n")
}

/// Patient with each other, as a busy machine must not change what a plan looks like.
pub fn three_nodes() -> Cluster {
    Cluster::start_with(3, &["--heartbeat", "2s"])
}
