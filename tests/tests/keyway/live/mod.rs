//! Live tables, over real databases and files.

pub(crate) mod faults;
mod own;
mod pushdown;
mod sources;
mod spread;
mod tables;

use std::path::PathBuf;

use keyway::Error;
use keyway::blocking::Client;
use keyway_tests::databases::{Database, Kind, PASSWORD, USER};
use keyway_tests::{Node, lines, query};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Postgres,
    MariaDb,
    Sqlite,
    /// PostgreSQL, through its ODBC driver.
    Odbc,
}

/// An empty database of any engine.
pub enum Store {
    Server(Database, Engine),
    File(PathBuf),
}

impl Store {
    pub fn new(engine: Engine, node: &Node, name: &str) -> Store {
        match engine {
            Engine::Sqlite => Store::File(node.file(&format!("{name}.db"), "")),
            Engine::MariaDb => Store::Server(Database::new(Kind::MariaDb), engine),
            Engine::Postgres | Engine::Odbc => Store::Server(Database::new(Kind::Postgres), engine),
        }
    }

    /// A backslash in a string is itself.
    pub fn run(&self, script: &str) {
        match self {
            Store::Server(database, Engine::MariaDb) => {
                drop(database.run(&format!("SET sql_mode = 'NO_BACKSLASH_ESCAPES'; {script}")))
            }
            Store::Server(database, _) => drop(database.run(script)),
            Store::File(path) => rusqlite::Connection::open(path).unwrap().execute_batch(script).unwrap(),
        }
    }

    /// As a tablespace file defines it.
    pub fn connection(&self, name: &str) -> String {
        let url = match self {
            Store::Server(Database { port, name, .. }, Engine::Odbc) => {
                format!(
                    "odbc:Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={port};Database={name};UID={USER};PWD={PASSWORD}"
                )
            }
            Store::Server(database, _) => database.url(),
            Store::File(path) => format!("sqlite:{}", path.display()),
        };
        format!("[connections.{name}]\nurl = '{url}'\n")
    }
}

/// Deploys a tablespace `t`.
pub fn deploy(node: &Node, text: &str) -> Client {
    node.deploy(&node.file("t.toml", format!("name = 't'\n{text}")));
    node.connect("t")
}

/// What a deploy that must fail says.
pub(crate) fn refusal(node: &Node, text: &str) -> String {
    let output = node.administer(&["deploy", &node.file("t.toml", format!("name = 't'\n{text}")).to_string_lossy()]);
    assert!(!output.status.success(), "{text}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub(crate) fn sorted(client: &Client, sql: &str) -> Vec<String> {
    let mut rows = lines(client, sql);
    rows.sort();
    rows
}

/// The fragments that a statement would read, without their folders.
#[track_caller]
fn route(client: &Client, sql: &str) -> Vec<String> {
    let (prefix, sql) = sql.split_at(sql.find("SELECT").unwrap());
    let rows = query(client, &format!("{prefix} EXPLAIN ROUTE {sql}"), &[]).unwrap();
    rows.into_iter().map(|row| row[1].as_ref().unwrap().rsplit("/input/").next().unwrap().into()).collect()
}

pub(crate) fn explain(client: &Client, sql: &str) -> String {
    lines(client, &format!("EXPLAIN {sql}")).join("\n")
}

/// A statement must fail with this state, and say all these words.
#[track_caller]
pub(crate) fn fails(client: &Client, sql: &str, state: &str, words: &[&str]) -> Error {
    let error = query(client, sql, &[]).expect_err(sql);
    assert!(
        error.state().as_str() == state && words.iter().all(|word| error.message().contains(word)),
        "{sql}: {error:?}"
    );
    error
}

pub fn wait_until(what: &str, mut reached: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(120);
    while !reached() {
        assert!(std::time::Instant::now() < deadline, "{what} never happened");
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}
