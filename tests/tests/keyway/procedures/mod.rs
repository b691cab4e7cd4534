//! GaianDB's procedures, its worked examples, and its files.

mod calls;
mod controls;
mod examples;
mod import;
mod network;
mod queries;

use std::path::Path;
use std::process::Command;

use keyway::Error;
use keyway::blocking::Client;
use keyway_tests::databases::{Database, PASSWORD, USER};
use keyway_tests::{Node, lines, program, query};
use tempfile::TempDir;

/// A fresh node with a working folder of its own, and an administrator's session that names no tablespace.
struct Site {
    node: Node,
    client: Client,
    folder: TempDir,
}

impl Site {
    fn new() -> Site {
        Site::start(Command::new(program()), &[])
    }

    fn start(mut command: Command, options: &[&str]) -> Site {
        let folder = tempfile::tempdir().unwrap();
        command.current_dir(&folder);
        let node = Node::start_as(command, "127.0.0.1:0", options);
        Site { client: node.connect(""), node, folder }
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        write(self.folder.path(), name, content);
    }

    /// Of the data folder.
    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.node.data_dir().join(name)).unwrap()
    }

    #[track_caller]
    fn call(&self, call: &str) -> Vec<String> {
        lines(&self.client, &format!("call {call}"))
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        sorted(&self.client, sql)
    }

    #[track_caller]
    fn fails(&self, sql: &str, state: &str, part: &str) -> Error {
        fails(&self.client, sql, state, part)
    }

    /// A PostgreSQL database of staff, as the connection `db2conn`.
    fn staff(&self) -> Database {
        let database = Database::postgres();
        database.run(STAFF);
        self.call(&format!(
            "setrdbc('db2conn', 'org.postgresql.Driver', '{}', '{USER}', '{PASSWORD}')",
            jdbc(&database)
        ));
        database
    }
}

const STAFF: &str = "
    CREATE TABLE employee (id int PRIMARY KEY, firstnme varchar(12), deptid int, ismanager char(1), salary numeric(9,2));
    INSERT INTO employee VALUES (1, 'ROSALIND', 10, 'Y', 900.50), (2, 'TOBIAS', 10, 'N', 410), (3, 'WILHELMINA', 20, 'N', 505.25);
    CREATE TABLE department (deptid int, title text);
    INSERT INTO department VALUES (10, 'Maps'), (20, 'Tides')";

fn jdbc(database: &Database) -> String {
    format!("jdbc:postgresql://127.0.0.1:{}/{}", database.port, database.name)
}

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

#[track_caller]
fn sorted(client: &Client, sql: &str) -> Vec<String> {
    let mut rows = lines(client, sql);
    rows.sort();
    rows
}

#[track_caller]
fn fails(client: &Client, sql: &str, state: &str, part: &str) -> Error {
    let error = query(client, sql, &[]).expect_err(sql);
    assert!(error.state().as_str() == state && error.message().contains(part), "{sql}: {} {error}", error.state());
    error
}

fn labels(client: &Client, sql: &str) -> String {
    let rows = client.query(sql, &[]).unwrap();
    Vec::from_iter(rows.columns().iter().map(|column| column.name.clone())).join(" ")
}
