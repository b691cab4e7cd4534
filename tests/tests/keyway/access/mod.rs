//! Users, grants and policies.

mod deploys;
mod grants;
mod indexes;
mod matrix;
mod misfits;
mod nodes;
mod policies;
mod secrets;
mod sources;
mod users;
mod writes;

use std::path::PathBuf;

use keyway::blocking::Client;
use keyway_tests::{Node, lines, query};

const ALLOWED: &str = "00000";
const REFUSED: &str = "42501";

/// Each user's password is its name.
fn add_users(admin: &Client, names: &[&str]) {
    names.iter().for_each(|name| run(admin, &format!("CREATE USER {name} PASSWORD '{name}'")));
}

fn sign_in(node: &Node, user: &str, password: &str, tablespace: &str) -> keyway::Result<Client> {
    Client::connect(&format!("{}?user={user}&password={password}&direct=false", node.url(tablespace)))
}

#[track_caller]
fn connect(node: &Node, user: &str, tablespace: &str) -> Client {
    sign_in(node, user, user, tablespace).unwrap()
}

/// Statements with a semicolon and a space between them.
#[track_caller]
fn run(client: &Client, script: &str) {
    for sql in script.split("; ") {
        lines(client, sql);
    }
}

fn state(client: &Client, sql: &str) -> String {
    query(client, sql, &[]).map_or_else(|error| error.state().to_string(), |_| ALLOWED.into())
}

#[track_caller]
fn refuses(client: &Client, sql: &str) {
    assert_eq!(state(client, sql), REFUSED, "{sql}: {:?}", query(client, sql, &[]));
}

/// Whether the driver is told of the partitions of a statement's table.
fn is_routed(client: &Client, sql: &str) -> bool {
    client.route(sql, &[]).unwrap().is_some_and(|tables| !tables.is_empty())
}

fn warnings(client: &Client, sql: &str) -> String {
    let mut rows = client.query(sql, &[]).unwrap();
    while rows.next_row().unwrap().is_some() {}
    rows.warnings().iter().map(ToString::to_string).collect()
}

/// The status and the body of the reply. The body is JSON, unless the path is that of a deploy.
fn request(node: &Node, credentials: Option<(&str, &str)>, method: &str, path: &str, body: &str) -> (u16, String) {
    let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let signed = credentials.map(|(user, password)| format!("{user}:{password}@")).unwrap_or_default();
    let kind = if path.ends_with("/deploy") { "application/vnd.keyway.deploy" } else { "application/json" };
    let request = ureq::http::Request::builder().method(method).uri(format!("http://{signed}{}{path}", node.address));
    let reply = match method {
        "GET" => agent.run(request.body(()).unwrap()),
        _ => agent.run(request.header("Content-Type", kind).body(body).unwrap()),
    };
    let mut reply = reply.unwrap();
    (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
}

/// The file of a tablespace with the tables `item` and `other`, and a view of the first.
fn shop(node: &Node, name: &str, more: &str) -> PathBuf {
    node.file(&format!("{name}.csv"), format!("id,label\n1,{name} one\n2,{name} two\n"));
    let table = |table| format!("[tables.{table}]\nkey = ['id']\nfrom = '{name}.csv'\n");
    let (item, other) = (table("item"), table("other"));
    let text =
        format!("name = '{name}'\npartitions = 2\n{more}\n{item}{other}[views]\nlabels = 'SELECT label FROM item'\n");
    node.file(&format!("{name}.toml"), text)
}
