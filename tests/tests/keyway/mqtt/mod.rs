//! Tables of a real Mosquitto's messages.

mod clients;
mod columns;
mod delivery;
mod gaian;
mod logins;
mod windows;

use keyway::blocking::{Client, Rows};
use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::{Node, eventually, lines, manual};

/// A table `m`, whose messages under `m/` are numbers.
const NUMBERS: &str = "[tables.m]\ncolumns = 't1 VARCHAR, n INT, msg_received TIMESTAMPTZ, msg_redelivered BOOLEAN'\n\
                       sources = [{ connection = 'b', topic = 'm/#', fields = { n = 1 } }]\n";

/// A node whose tablespace `s` has a connection `b` to a broker.
struct Site {
    broker: Mosquitto,
    node: Node,
    client: Client,
}

fn tablespace(broker: &Mosquitto, tables: &str) -> String {
    format!("name = 's'\n[connections.b]\nurl = '{}'\n{tables}", broker.url())
}

impl Site {
    fn new(tables: &str) -> Site {
        let (broker, node) = (Mosquitto::start(), Node::start());
        node.deploy(&node.file("s.toml", tablespace(&broker, tables)));
        Site { client: node.connect("s"), broker, node }
    }

    fn deploy(&self, tables: &str) {
        self.node.deploy(&self.node.file("s.toml", tablespace(&self.broker, tables)));
    }

    fn restart(&mut self) {
        self.node.restart();
        self.client = self.node.connect("s");
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        lines(&self.client, sql)
    }

    #[track_caller]
    fn await_rows(&self, sql: &str, expected: &[&str]) {
        await_rows(&self.client, sql, expected);
    }
}

#[track_caller]
fn await_rows(client: &Client, sql: &str, expected: &[&str]) {
    eventually(&format!("{sql} gives {expected:?}"), || lines(client, sql) == expected);
}

/// The next row of a result that never ends, as cells between bars.
#[track_caller]
fn next(rows: &mut Rows) -> String {
    let row = rows.next_row().unwrap().expect("windows never end");
    let cell = |column| row.get::<Option<String>>(column).unwrap().unwrap_or("NULL".into());
    Vec::from_iter((0..row.columns().len()).map(cell)).join("|")
}

/// The blocks of docs/mqtt.md in one language.
fn documented(language: &str) -> Vec<String> {
    manual::blocks("docs/mqtt.md", language).into_iter().map(|(_, block)| block).collect()
}

#[test]
fn the_documented_example_runs() {
    let (broker, node) = (Mosquitto::start(), Node::start());
    node.deploy(&node.file("plant.toml", documented("toml")[0].replace("mqtt://localhost:1883", &broker.url())));
    let (client, sql) = (node.connect("plant"), documented("sql"));
    let windows = sql[1].lines().map(|sql| sql.replace("10 SECONDS", "100 MILLISECONDS").replace("100 ROWS", "3 ROWS"));
    let mut windows = Vec::from_iter(windows.map(|sql| node.connect("plant").query(&sql, &[]).unwrap()));

    let script = documented("sh")[0].replace("_pub", &format!("_pub -h 127.0.0.1 -p {}", broker.port));
    assert!(std::process::Command::new("sh").args(["-ec", &script]).status().unwrap().success());
    await_rows(&client, &sql[0], &Vec::from_iter(sql[0].lines().filter_map(|line| line.strip_prefix("-- "))));
    assert!(std::iter::repeat_with(|| next(&mut windows[0])).take(3).any(|row| row.ends_with("|cellar|NULL")));
    assert_eq!(next(&mut windows[1]), "74.0");
}
