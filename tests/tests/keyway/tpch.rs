//! The 22 queries of TPC-H on keyed tables.

use std::path::Path;

use keyway_tests::postgres::{Answer, Postgres};
use keyway_tests::{Node, tpch};

/// Writes the tables into a folder, and gives the queries with PostgreSQL's answers.
pub fn answered(folder: &Path) -> (Vec<String>, Vec<Answer>) {
    let tables = tpch::TABLES.each_ref();
    tpch::write_data(folder, 0.01, &tables).unwrap();
    let postgres = Postgres::start(&["-c", "fsync=off"]);
    // Without the index, PostgreSQL reads all of lineitem for each part in two of the queries.
    postgres.run(&(tpch::postgres_script(folder, &tables) + "CREATE INDEX ON lineitem (l_partkey);"));
    let queries: Vec<_> = (1..=22).map(tpch::query).collect();
    let answers = postgres.answers("UTC", &queries);
    for (number, answer) in (1..).zip(&answers) {
        assert!(answer.rows.as_ref().unwrap().iter().flatten().any(Option::is_some), "query {number} finds nothing");
    }
    (queries, answers)
}

#[test]
fn every_query_gives_the_answer_of_postgresql() {
    let (folder, tables) = (tempfile::tempdir().unwrap(), tpch::TABLES.each_ref());
    let (queries, answers) = answered(folder.path());
    let node = Node::start();
    for scheme in ["hash", "range"] {
        node.deploy(
            &tpch::write_tablespace(folder.path(), scheme, &format!("scheme = \"{scheme}\""), &tables).unwrap(),
        );
        let client = node.connect(scheme);
        for (number, (sql, answer)) in (1..).zip(queries.iter().zip(&answers)) {
            assert_eq!(answer.difference(&client, sql, &[]), None, "query {number} under {scheme}");
        }
    }
}
