//! Times a statement on a node and on PostgreSQL, each prepared and from one client, and compares their answers.

use std::time::Instant;

use keyway::blocking::Client;
use keyway::{Result, Value};
use keyway_tests::postgres::Postgres;
use keyway_tests::{Node, query};

use crate::figures::{median, met};

pub struct Sides {
    pub node: Node,
    pub postgres: Postgres,
}

/// One statement in both dialects, with `$1` and so on.
pub struct Case<'a> {
    pub name: &'a str,
    pub own: &'a str,
    pub peer: &'a str,
    /// How many times as fast it is meant to be.
    pub goal: f64,
    /// Otherwise only the numbers of rows must agree.
    pub has_one_answer: bool,
}

impl Sides {
    pub fn start() -> Sides {
        let options = "shared_buffers=1GB work_mem=256MB maintenance_work_mem=1GB random_page_cost=1 jit=off \
            autovacuum=off fsync=off wal_level=minimal max_wal_senders=0 max_wal_size=4GB";
        let options = Vec::from_iter(options.split_whitespace().flat_map(|option| ["-c", option]));
        Sides { node: Node::start(), postgres: Postgres::start(&options) }
    }

    pub fn heading(what: &str, peer: &str) {
        println!("| {what} | Rows | Keyway | {peer} | Times as fast | Goal | Met |");
        println!("| --- | ---: | ---: | ---: | ---: | ---: | --- |");
    }

    /// Loads a table `t` on both sides. `create` makes PostgreSQL's, which `index` finishes. Gives both times.
    pub fn load(&self, csv: &str, table: &str, create: &str, index: &str) -> (Client, [f64; 2]) {
        let rows = self.node.file("t.csv", csv);
        let file = self.node.file("t.toml", format!("name = 'bench'\n[tables.t]\nfrom = 't.csv'\n{table}"));
        let columns = csv.lines().next().unwrap_or_default();
        let copy = format!("\\copy t ({columns}) FROM '{}' CSV HEADER", rows.display());
        let began = Instant::now();
        self.node.deploy(&file);
        let own = began.elapsed();
        self.postgres.run(&format!("DROP TABLE IF EXISTS t; {create};\n{copy}\n{index}; VACUUM (FREEZE, ANALYZE) t"));
        (self.node.connect("bench"), [own, began.elapsed() - own].map(|time| time.as_secs_f64() * 1000.0))
    }

    /// Runs it with each list of values, and prints the medians.
    pub fn time(&self, client: &Client, rows: usize, case: &Case, runs: &[Vec<Value>]) -> Result<()> {
        let execute = |values: &Vec<Value>| {
            format!("EXECUTE q({});\n", Vec::from_iter(values.iter().map(|value| format!("'{value}'"))).join(", "))
        };
        let script =
            format!("PREPARE q AS {};\n\\timing on\n{}", case.peer, String::from_iter(runs.iter().map(execute)));
        let (output, mut times) = (self.postgres.run(&script), [Vec::new(), Vec::new()]);
        let mut lines = output.lines();
        for values in runs {
            let began = Instant::now();
            let own = query(client, case.own, values)?;
            times[0].push(began.elapsed().as_secs_f64() * 1000.0);
            let own = Vec::from_iter(own.into_iter().map(|row| Vec::from_iter(row.into_iter().flatten()).join("\t")));
            let mut right = Vec::from_iter(lines.by_ref().take(own.len() + 1));
            let time = right.pop().and_then(|line| line.strip_prefix("Time: ")?.split(' ').next()?.parse().ok());
            times[1].push(time.unwrap_or_else(|| panic!("{}: the numbers of rows differ for {values:?}", case.name)));
            assert!(!case.has_one_answer || own == right, "{}: {own:?}, not {right:?}", case.name);
        }
        report(case.name, rows, times.map(median), case.goal);
        Ok(())
    }
}

/// The times are in milliseconds.
pub fn report(name: &str, rows: usize, [own, peer]: [f64; 2], goal: f64) {
    let (ratio, met) = (peer / own, met(peer / own >= goal));
    println!("| {name} | {rows} | {own:.3} ms | {peer:.3} ms | {ratio:.1} | {goal} | {met} |");
}
