//! The benchmark of an outside connector: its tables through a node, beside pyarrow's own client on the same server.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use keyway_tests::Node;
use keyway_tests::outside::{Outside, python};

use crate::figures::median;
use crate::plain::{self, fetch};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const ROUNDS: usize = 7;

/// A node whose tables `t.small` and `t.large` are a connector's.
pub fn deploy(large: i64) -> (Outside, Node) {
    let outside = Outside::start(python("bench/connector.py").args(["serve", "100", &large.to_string()]));
    let node = Node::start();
    node.deploy(
        &node.file("t.toml", format!("name = 't'\nimports = [{{ connection = 'c' }}]\n{}", outside.connection())),
    );
    (outside, node)
}

pub fn run(is_small: bool) -> Result<()> {
    let (large, repeats) = if is_small { (100_000, 10) } else { (10_000_000, 300) };
    let (outside, node) = deploy(large);
    let (client, mut peer) = (node.connect("t"), python("bench/connector.py"));
    let mut peer =
        peer.args(["read", &outside.port.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut answers = BufReader::new(peer.stdout.take().expect("it is piped")).lines();

    plain::heading("Outside connector", "pyarrow's client");
    for (table, rows, times) in [("small", 100i64, repeats), ("large", large, 1)] {
        let (mut own, mut others, sum) = (Vec::new(), Vec::new(), rows * (rows - 1) / 2);
        for _ in 0..ROUNDS {
            let began = Instant::now();
            for _ in 0..times {
                assert_eq!(fetch(&client, &format!("SELECT * FROM {table}"))?, sum);
            }
            own.push(began.elapsed().as_secs_f64());
            writeln!(peer.stdin.as_mut().expect("it is piped"), "{table} {times}")?;
            let answer = answers.next().ok_or("pyarrow's client has ended")??;
            others.push(answer.strip_suffix(&format!(" {sum}")).ok_or("pyarrow's sum is wrong")?.parse()?);
        }
        let millis = [own, others].map(|seconds| median(seconds) * 1000.0 / f64::from(times));
        plain::report(&format!("Fetch {rows} rows"), millis);
    }
    println!();
    Ok(peer.wait().map(drop)?)
}
