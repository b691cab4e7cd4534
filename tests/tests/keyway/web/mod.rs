//! Web services as tables, against servers on loopback.

mod faults;
mod formats;
mod keys;
mod paging;

use keyway::blocking::Client;
use keyway_tests::Node;
use keyway_tests::web::Service;

/// The connection `api`, with more of its keys.
fn connection(service: &Service, keys: &str) -> String {
    format!("[connections.api]\nurl = '{}/v1'\n{keys}\n", service.url)
}

/// `source` has the keys of its one source. Empty `columns` are not declared.
fn table(name: &str, columns: &str, source: &str) -> String {
    let columns = if columns.is_empty() { String::new() } else { format!("columns = '{columns}'") };
    format!("[tables.{name}]\n{columns}\nsources = [{{ connection = 'api', {source} }}]\n")
}

fn deploy(service: &Service, keys: &str, tables: &[String]) -> (Node, Client) {
    let node = Node::start();
    let client = crate::live::deploy(&node, &(connection(service, keys) + &tables.concat()));
    (node, client)
}

/// A list of objects with a key `n`.
fn numbers(range: impl Iterator<Item = usize>) -> String {
    format!("[{}]", Vec::from_iter(range.map(|n| format!(r#"{{"n": {n}}}"#))).join(","))
}
