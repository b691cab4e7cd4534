//! The keyed table that several parts deploy, and a checked lookup in it.

use std::time::{Duration, Instant};

use keyway::blocking::Client;
use keyway::{Result, Value};
use keyway_tests::Node;

pub const ROWS_PER_KEY: i64 = 10;
const PREPARED: &str = "SELECT * FROM t WHERE customer = ?";

/// A table `t` in which each key has rows of ten groups, so that no group lies on one node.
pub fn deploy(node: &Node, name: &str, rows: i64, partitions: usize) {
    let row = |n: i64| format!("{},{n},{}\n", n / ROWS_PER_KEY, n * 7919 % 1000);
    node.file("t.csv", "customer,n,amount\n".to_owned() + &(0..rows).map(row).collect::<String>());
    let table = "[tables.t]\nkey = ['customer']\nfrom = 't.csv'";
    node.deploy(&node.file("t.toml", format!("name = '{name}'\npartitions = {partitions}\nreplicas = 2\n{table}")));
}

/// Reads every cell of a key's rows, and gives the time, the node that answered and the partition.
pub fn look_up(client: &Client, key: i64, literal: bool) -> Result<(Duration, String, u32)> {
    let (text, parameter) = (PREPARED.replace('?', &key.to_string()), [Value::from(key)]);
    let began = Instant::now();
    let mut rows = if literal { client.query(&text, &[]) } else { client.query(PREPARED, &parameter) }?;
    let mut count = 0;
    while let Some(row) = rows.next_row()? {
        assert_eq!([row.get::<i64>(0)?, row.get::<i64>(1)? / ROWS_PER_KEY], [key; 2]);
        count += i64::from(row.get::<i64>(2)? >= 0);
    }
    let time = began.elapsed();
    assert_eq!(count, ROWS_PER_KEY);
    Ok((time, rows.node().into(), rows.summary().expect("it has ended").partitions[0]))
}
