//! What TLS costs: the same client and node, with it and without.

use std::time::Duration;

use keyway::Result;
use keyway::blocking::Client;
use keyway_tests::Node;

use crate::figures::{median, timed};
use crate::keyed::{ROWS_PER_KEY, deploy, look_up};

const ROUNDS: usize = 9;

pub fn run(is_small: bool) -> Result<()> {
    let (rows, connects, queries) = if is_small { (20_000, 5, 80) } else { (5_000_000, 200, 16_000) };
    let node = Node::start();
    deploy(&node, "bench", rows, 16);
    let (plain, certificate) = (node.admin_url("bench"), node.data_dir().join("tls-certificate.pem"));
    let urls = [format!("{plain}&tls=false"), format!("{plain}&tls_ca={}", certificate.display())];

    println!("| Median | Plain | TLS | Added | Ratio |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    compare("Connect and sign in", &urls, |url| {
        let (time, outcome) = timed(|| (0..connects).try_for_each(|_| Client::connect(url).map(drop)));
        outcome.map(|()| time / connects)
    })?;
    compare("Keyed query", &urls, |url| keyed(url, 1, queries, rows))?;
    compare("Keyed query, by the throughput of 8 threads", &urls, |url| keyed(url, 8, queries / 4, rows))?;
    compare(&format!("Fetch {rows} rows"), &urls, |url| fetch(url, rows))?;
    println!();
    Ok(())
}

/// The sides take turns, after a round that warms them up.
fn compare(name: &str, urls: &[String; 2], time: impl Fn(&str) -> Result<Duration>) -> Result<()> {
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..=ROUNDS {
        for (times, url) in times.iter_mut().zip(urls) {
            times.extend(Some(time(url)?).filter(|_| round > 0));
        }
    }
    let [plain, tls] = times.map(median);
    let (added, ratio) = (tls.saturating_sub(plain), tls.div_duration_f64(plain));
    println!("| {name} | {plain:.1?} | {tls:.1?} | {added:.1?} | {ratio:.2} |");
    Ok(())
}

/// The time for each query, when so many sessions run `queries` each.
fn keyed(url: &str, threads: u32, queries: u32, rows: i64) -> Result<Duration> {
    let clients = (0..threads).map(|_| Client::connect(url)).collect::<Result<Vec<_>>>()?;
    let ask = |client: &Client, first: u32| {
        let mut keys = (first..first + queries).map(|n| i64::from(n) * 48_271 % (rows / ROWS_PER_KEY));
        keys.try_for_each(|key| look_up(client, key, false).map(drop))
    };
    let (time, outcome) = timed(|| {
        std::thread::scope(|scope| {
            let start = |(client, place)| scope.spawn(move || ask(client, place * queries));
            let started = Vec::from_iter(clients.iter().zip(0..).map(start));
            started.into_iter().try_for_each(|thread| thread.join().expect("the answers are right"))
        })
    });
    outcome.map(|()| time / (threads * queries))
}

fn fetch(url: &str, rows: i64) -> Result<Duration> {
    let client = Client::connect(url)?;
    let (time, count) = timed(|| {
        let (mut result, mut count) = (client.query("SELECT * FROM t", &[])?, 0);
        while let Some(batch) = result.next_batch()? {
            count += batch.rows() as i64;
        }
        Ok(count)
    });
    count.inspect(|count| assert_eq!(*count, rows)).map(|_| time)
}
