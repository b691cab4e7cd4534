//! A statement means what it does in PostgreSQL: the same labels, types, rows and SQLSTATE, or else a refusal.

pub mod generate;

use std::ops::Deref;

use keyway::SqlState;
use keyway::blocking::Client;
use keyway_tests::postgres::{Answer, Postgres};
use keyway_tests::{Node, query, repository};

use self::generate::Generator;
use crate::distributed::{three_nodes, through};

/// The same tables in PostgreSQL and on some nodes.
struct Pair {
    postgres: Postgres,
    nodes: Box<dyn Deref<Target = [Node]>>,
}

fn read(file: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/cases/meaning/{file}.sql"))).unwrap()
}

fn statements(file: &str) -> Vec<String> {
    read(file).lines().filter(|line| !line.starts_with("--")).map(String::from).collect()
}

impl Pair {
    /// `more` is run after the usual tables are made.
    fn start(more: &str) -> Pair {
        Pair::on(vec![Node::start()], 1, more)
    }

    fn on(nodes: impl Deref<Target = [Node]> + 'static, replicas: usize, more: &str) -> Pair {
        Pair::with(nodes, replicas, more, |postgres, node, name, _| {
            node.file(&format!("{name}.csv"), postgres.run(&format!("COPY {name} TO STDOUT CSV HEADER")));
            format!("from = \"{name}.csv\"")
        })
    }

    /// Keyway reads the tables where they are, each as two shards.
    fn live() -> Pair {
        Pair::with(vec![Node::start()], 1, "", |_, _, name, key| {
            let shard = |remainder, nulls| {
                format!(
                    "{{ connection = 'pg', query = 'SELECT * FROM {name} WHERE coalesce({key}, 0) % 2 = {remainder}', \
                     shard = {{ modulus = 2, remainder = {remainder} }}, null_key = {nulls} }}"
                )
            };
            format!("sources = [{}, {}]", shard(0, true), shard(1, false))
        })
    }

    /// `rows` says where the rows of a table with a name and a key are.
    fn with(
        nodes: impl Deref<Target = [Node]> + 'static,
        replicas: usize,
        more: &str,
        rows: fn(&Postgres, &Node, &str, &str) -> String,
    ) -> Pair {
        let (postgres, node, script) = (Postgres::start(&["-c", "fsync=off"]), &nodes[0], read("tables"));
        postgres.run(&format!("{script}{more}"));
        let mut tablespace = format!(
            "name = 'meaning'\npartitions = 3\nreplicas = {replicas}\n[connections.pg]\nurl = '{}'\n",
            postgres.url()
        );
        for definition in script.split("CREATE TABLE ").skip(1) {
            let (name, columns) = definition.split_once(");").unwrap().0.split_once(" (").unwrap();
            let key = if name == "t" { "id" } else { "k" };
            let rows = rows(&postgres, node, name, key);
            tablespace += &format!("[tables.{name}]\nkey = [\"{key}\"]\ncolumns = '''{columns}'''\n{rows}\n");
        }
        node.deploy(&node.file("meaning.toml", tablespace));
        Pair { postgres, nodes: Box::new(nodes) }
    }

    fn clients(&self, zone: &str) -> Vec<Client> {
        self.nodes.iter().map(|node| through(node, "meaning", &format!("&zone={zone}"))).collect()
    }

    /// Each statement is asked twice, so that a cached plan answers too. The nodes take turns.
    #[track_caller]
    fn assert_agree(&self, zone: &str, statements: &[String], excused: impl Fn(&Answer, &str) -> bool) {
        let (clients, answers) = (self.clients(zone), self.postgres.answers(zone, statements));
        let answered = answers.iter().filter(|answer| answer.rows.as_ref().is_ok_and(|rows| !rows.is_empty())).count();
        assert!(answered > answers.len() / 3, "only {answered} of {} statements have rows", answers.len());
        let fault = |((sql, answer), client): ((&String, &Answer), &Client)| {
            let difference = (0..2).find_map(|_| answer.difference(client, sql, &[]))?;
            (!excused(answer, &difference)).then(|| format!("{sql}\n  gave {difference}"))
        };
        let faults: Vec<_> = statements.iter().zip(&answers).zip(clients.iter().cycle()).filter_map(fault).collect();
        assert!(faults.is_empty(), "{} of {} differ:\n{}", faults.len(), statements.len(), faults.join("\n"));
    }
}

#[test]
fn written_statements_give_the_answers_of_postgresql() {
    let all = ["operators", "casts", "functions", "time", "queries"].map(statements).concat();
    Pair::start("").assert_agree("UTC", &all, |_, _| false);
}

#[test]
fn instants_follow_the_zone_of_the_session() {
    let (pair, all) = (Pair::start(""), ["time", "casts"].map(statements).concat());
    for zone in ["America/New_York", "Asia/Kolkata"] {
        pair.assert_agree(zone, &all, |_, _| false);
    }
}

#[test]
fn what_cannot_be_answered_alike_is_refused() {
    let pair = Pair::start("");
    let client = pair.clients("UTC").remove(0);
    for sql in statements("refused") {
        assert_eq!(query(&client, &sql, &[]).map_err(|error| error.state()), Err(SqlState::NOT_SUPPORTED), "{sql}");
    }
}

fn generated(cases: u64, statement: fn(&mut Generator) -> String) -> Vec<String> {
    let mut generator = Generator::new();
    (0..keyway_tests::dice::cases(cases)).map(|_| statement(&mut generator)).collect()
}

/// SQL leaves open which parts of a statement are computed, so one that fails on its data in PostgreSQL may fail on
/// other data first in Keyway, or not at all.
fn fails_on_data(answer: &Answer, _: &str) -> bool {
    answer.rows.as_ref().is_err_and(|state| state.starts_with("22") || state.starts_with("21"))
}

#[test]
fn generated_expressions_give_the_answers_of_postgresql() {
    Pair::start("").assert_agree("America/New_York", &generated(400, Generator::expression), fails_on_data);
}

#[test]
fn generated_queries_give_the_answers_of_postgresql() {
    Pair::start("").assert_agree("UTC", &generated(300, Generator::query), fails_on_data);
}

#[test]
fn generated_queries_agree_on_tables_that_are_read_in_parallel() {
    let rows = "INSERT INTO e SELECT n, nullif(n % 5000, 7), nullif(n % 23, 3), chr(120 + n % 3) FROM \
    generate_series(1, 30000) n;";
    let pair = Pair::start(&format!("{rows} CREATE INDEX ON e (k); ANALYZE;"));
    pair.assert_agree("UTC", &generated(40, Generator::large_query), fails_on_data);
}

#[test]
fn written_statements_agree_on_three_nodes() {
    let pair = Pair::on(three_nodes(), 1, "");
    pair.assert_agree("UTC", &["operators", "casts", "functions", "queries"].map(statements).concat(), |_, _| false);
    pair.assert_agree("Asia/Kolkata", &statements("time"), |_, _| false);
}

#[test]
fn generated_statements_agree_on_three_nodes() {
    let all = [generated(60, Generator::expression), generated(120, Generator::query)].concat();
    for replicas in [1, 2] {
        Pair::on(three_nodes(), replicas, "").assert_agree("UTC", &all, fails_on_data);
    }
}

#[test]
fn live_tables_give_the_answers_of_postgresql() {
    let (pair, written) = (Pair::live(), statements("queries"));
    pair.assert_agree("UTC", &written, |_, _| false);
    let all = [generated(100, Generator::expression), generated(80, Generator::query)].concat();
    pair.assert_agree("America/New_York", &all, fails_on_data);
}
