//! The benchmark of clusters. It starts its own nodes on loopback, and prints its figures as Markdown.

use std::time::Duration;

use keyway::Result;
use keyway::blocking::Client;
use keyway_tests::{Cluster, Node, PASSWORD, eventually, lines};

use crate::figures::{median, met, timed};
use crate::keyed::{ROWS_PER_KEY, deploy, look_up};

const ROUNDS: usize = 15;

pub struct Size {
    rows: i64,
    /// Keyed queries in each round.
    queries: i64,
    clusters: [usize; 2],
}

pub const FULL: Size = Size { rows: 1_000_000, queries: 5000, clusters: [10, 50] };
/// For trying the benchmark itself, in any build.
pub const SMALL: Size = Size { rows: 50_000, queries: 100, clusters: [2, 5] };

pub fn run(size: &Size) -> Result<()> {
    keyed(size)?;
    group_by(size);
    growth(size)
}

/// With the default options, so it learns the other nodes.
fn connect(node: &Node) -> Result<Client> {
    Client::connect(&format!("{}?user=admin&password={PASSWORD}", node.url("bench")))
}

/// Each node's name with each partition that it reads from its own disk.
fn copies(cluster: &Cluster) -> Vec<(String, u32)> {
    let mut copies = Vec::new();
    for client in cluster.iter().map(|node| node.connect("bench")) {
        for partition in 0..16 {
            let route = lines(&client, &format!("partition={partition}; EXPLAIN ROUTE SELECT * FROM t"));
            let own = client.server().node.clone();
            copies.extend((route[0].split('|').nth(2) == Some(&own)).then_some((own, partition)));
        }
    }
    copies
}

fn keyed(size: &Size) -> Result<()> {
    let (one, three) = (Node::start(), Cluster::start(3));
    [&one, &three[0]].iter().for_each(|node| deploy(node, "bench", size.rows, 16));
    let (clients, copies) = ([connect(&one)?, connect(&three[0])?], copies(&three));
    let mut keys = (0..).map(|n: i64| n * 48_271 % (size.rows / ROWS_PER_KEY));
    println!("| Keyed query, median | One node | Three nodes | Ratio | Hops | Goal | Met |");
    println!("| --- | ---: | ---: | ---: | ---: | --- | --- |");
    for (name, literal) in [("Prepared", false), ("With the key as a literal", true)] {
        let (mut times, mut hops) = ([Vec::new(), Vec::new()], 0);
        // The first round warms up.
        for round in 0..=ROUNDS {
            for (side, client) in clients.iter().enumerate() {
                for key in keys.by_ref().take(size.queries as usize) {
                    let (time, node, partition) = look_up(client, key, literal)?;
                    times[side].extend((round > 0).then_some(time));
                    hops += usize::from(round > 0 && side == 1 && !copies.contains(&(node, partition)));
                }
            }
        }
        let (count, [one, three]) = (times[1].len(), times.map(median));
        let ratio = three.div_duration_f64(one);
        let is_met = met(hops == 0 && ratio <= 1.15);
        println!("| {name} | {one:.1?} | {three:.1?} | {ratio:.2} | {hops} of {count} | No hop, 1.15 | {is_met} |");
    }

    three.pause(0);
    let times = keys.take(size.queries as usize).map(|key| look_up(&clients[1], key, false).map(|(time, ..)| time));
    let longest = times.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or_default();
    let is_met = met(longest <= Duration::from_secs(2));
    println!("| The slowest, once a node hangs | | {longest:.2?} | | | 2 s | {is_met} |\n");
    Ok(())
}

fn group_by(size: &Size) {
    let cluster = Cluster::behind_proxies(3, &[]);
    let moved = || cluster.proxies.iter().map(|proxy| proxy.traffic()).map(|it| it.sent + it.received).sum::<u64>();
    let (few, groups) = (size.rows / 10, size.rows / 1000);
    deploy(&cluster[0], "few", few, 16);
    deploy(&cluster[0], "many", size.rows, 16);
    println!("| Group by on three nodes | Rows | Groups | Bytes between nodes | Against the first |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    let mut first = None;
    for (name, tablespace, rows, groups) in [
        ("The first", "few", few, groups),
        ("Ten times the rows", "many", size.rows, groups),
        ("Ten times the groups", "few", few, 10 * groups),
    ] {
        // This client goes past the proxies.
        let client = cluster[0].connect(tablespace);
        let sql = format!("SELECT n % {groups}, count(*), sum(amount) FROM t GROUP BY 1");
        let once = |_| {
            let before = moved();
            assert_eq!(lines(&client, &sql).len() as i64, groups);
            moved() - before
        };
        // The least has the least gossip in it.
        let bytes = (0..7).map(once).min().unwrap_or_default();
        let ratio = bytes as f64 / *first.get_or_insert(bytes) as f64;
        println!("| {name} | {rows} | {groups} | {bytes} | {ratio:.2} |");
    }
    println!();
}

fn growth(size: &Size) -> Result<()> {
    println!(
        "| Nodes | To form | To deploy | Query across all | Keyed query | Idle memory of a node | With its code |"
    );
    println!("| ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    for count in size.clusters {
        let (forming, cluster) = timed(|| Cluster::start(count));
        let [own, all] = ["RssAnon", "VmRSS"]
            .map(|field| cluster.iter().map(|node| node.figure(field) as f64).sum::<f64>() / count as f64 / 1024.0);
        let rows = size.rows / 10;
        let (deploying, ()) = timed(|| deploy(&cluster[0], "bench", rows, 4 * count));
        let coordinator = cluster[0].connect("bench");
        let across = |_| {
            let (time, groups) = timed(|| lines(&coordinator, "SELECT n % 10, count(*) FROM t GROUP BY 1"));
            assert!(groups.len() == 10 && groups.iter().all(|group| group.ends_with(&format!("|{}", rows / 10))));
            time
        };
        let across = median((0..ROUNDS).map(across).collect());
        let (client, mut answering) = (connect(&cluster[0])?, std::collections::BTreeSet::new());
        let mut keys = (0..rows / ROWS_PER_KEY).cycle();
        eventually("every node has answered", || {
            answering.extend(keys.by_ref().take(100).flat_map(|key| look_up(&client, key, false)).map(|it| it.1));
            answering.len() == count
        });
        let keyed = keys.take(size.queries as usize).map(|key| look_up(&client, key, false).map(|(time, ..)| time));
        let keyed = median(keyed.collect::<Result<_>>()?);
        println!(
            "| {count} | {forming:.1?} | {deploying:.1?} | {across:.1?} | {keyed:.1?} | {own:.1} MB | {all:.1} MB |"
        );
    }
    Ok(())
}
