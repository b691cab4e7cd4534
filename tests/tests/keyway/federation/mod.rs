//! Live tables whose parts lie on several nodes, in one cluster and across links.

mod faults;
mod gaian;
mod links;
mod loops;
mod tables;
mod writes;

use keyway::blocking::Client;
use keyway_tests::proxy::Proxy;
use keyway_tests::{Node, eventually, query};

use crate::live::{fails, sorted};

/// Replaces a file of the node's own catalog.
pub fn define(node: &Node, tablespace: &str, text: &str) {
    let file = node.file(&format!("{tablespace}.own"), format!("name = '{tablespace}'\n{text}"));
    std::fs::rename(file, node.data_dir().join(format!("catalog/{tablespace}.toml"))).unwrap();
}

/// A table with one source, which is a file of the node's. `rows` begins with the header.
fn table(node: &Node, name: &str, columns: &str, rows: &str, more: &str) -> String {
    let path = node.file(&format!("{name}.csv"), rows);
    format!(
        "[tables.{name}]\ncolumns = '{columns}'\nsources = [{{ path = '{}', name = '{name}'{more} }}]\n",
        path.display()
    )
}

/// Waits until a node gives these rows, in any order.
#[track_caller]
pub fn awaits(node: &Node, sql: &str, rows: &[&str]) {
    let client = node.connect("");
    eventually(&format!("{sql} gives {rows:?}"), || query(&client, sql, &[]).is_ok() && sorted(&client, sql) == rows);
}

/// The first cells of a partial result, and its warnings.
fn partial(node: &Node, options: &str, sql: &str) -> (Vec<i64>, String) {
    let client = Client::connect(&format!("{}&partial=true{options}", node.admin_url("t"))).unwrap();
    let (mut rows, mut cells) = (client.query(sql, &[]).unwrap(), Vec::new());
    while let Some(row) = rows.next_row().unwrap() {
        cells.push(row.get(0).unwrap());
    }
    cells.sort();
    (cells, rows.warnings().iter().map(ToString::to_string).collect())
}

/// What a command prints, or its error.
fn administer(node: &Node, arguments: &[&str]) -> Result<String, String> {
    let output = node.administer(arguments);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn port(node: &Node) -> u16 {
    node.address.rsplit_once(':').unwrap().1.parse().unwrap()
}

/// Has `edge` dial `hub` through a proxy. Each comes with its terms.
pub fn link(name: &str, (hub, granted): (&Node, &[&str]), (edge, added): (&Node, &[&str])) -> Proxy {
    let (token, proxy) =
        (administer(hub, &[&["link", "grant", name], granted].concat()).unwrap(), Proxy::to(port(hub)));
    let added = administer(edge, &[&["link", "add", name, &proxy.address(), "--token", &token], added].concat());
    assert_eq!(added.unwrap(), format!("link {name} is up"));
    proxy
}

/// A cluster of its own, whose part of `t.a` is one row.
fn site(name: &str, row: i32) -> Node {
    let node = Node::start_with(&["--name", name]);
    hold(&node, row);
    node
}

fn hold(node: &Node, row: i32) {
    define(node, "t", &table(node, "a", "n INT", &format!("n\n{row}\n"), ""));
    awaits(node, "SELECT n FROM t.a_0", &[&row.to_string()]);
}
