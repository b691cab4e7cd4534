//! Times a query through a node beside a plain client that reads the same source itself.

use std::time::Instant;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use keyway::blocking::Client;
use serde::{Deserialize, Serialize};

use crate::figures::{median, met};

const ROUNDS: usize = 5;
/// The node is one more hop, and checks each value against its column.
const GOAL: f64 = 2.0;

/// Those of a [`Row`].
pub const COLUMNS: &str = "n BIGINT, price DOUBLE, label VARCHAR, paid BOOLEAN";

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub n: i64,
    pub price: f64,
    pub label: String,
    pub paid: bool,
}

impl Row {
    pub fn new(n: i64) -> Row {
        Row { n, price: (n % 9973) as f64 / 4.0, label: format!("order {n} of customer {}", n % 977), paid: n % 3 == 0 }
    }
}

pub fn heading(subject: &str, peer: &str) {
    println!("| {subject} | Keyway | {peer} | Ratio | Goal | Met |\n| --- | ---: | ---: | ---: | --- | --- |");
}

/// Both must give the rows whose `n` is below `rows`. The peer gives the sum of those, as the query's first column does.
pub fn time(name: &str, (client, sql): (&Client, &str), peer: impl Fn() -> i64, rows: i64, times: u32) {
    let own = || fetch(client, sql).expect("the query runs");
    let sides: [&dyn Fn() -> i64; 2] = [&own, &peer];
    let round = |side: &dyn Fn() -> i64| {
        let began = Instant::now();
        (0..times).for_each(|_| assert_eq!(side(), rows * (rows - 1) / 2));
        began.elapsed().as_secs_f64() * 1000.0 / f64::from(times)
    };
    let rounds = [(); ROUNDS].map(|()| sides.map(round));
    report(name, [0, 1].map(|side| median(rounds.map(|round| round[side]).into())));
}

/// The times are in milliseconds.
pub fn report(name: &str, [own, other]: [f64; 2]) {
    let (ratio, met) = (own / other, met(own <= other * GOAL));
    println!("| {name} | {own:.2} ms | {other:.2} ms | {ratio:.2} | at most {GOAL} | {met} |");
}

/// Fetches every column, and gives the sum of the first.
pub fn fetch(client: &Client, sql: &str) -> keyway::Result<i64> {
    let (mut rows, mut sum) = (client.query(sql, &[])?, 0);
    while let Some(batch) = rows.next_arrow()? {
        sum += batch.column(0).as_primitive::<Int64Type>().values().iter().sum::<i64>();
    }
    Ok(sum)
}
