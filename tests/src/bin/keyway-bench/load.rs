//! What heavy queries do to keyed ones, and what idle connections cost.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use keyway::Result;
use keyway_tests::{Node, eventually, lines};

use crate::figures::met;
use crate::keyed::{ROWS_PER_KEY, deploy, look_up};

/// Between two keyed queries. Each then finds the cores taken, as one in a tight loop would not.
const PAUSE: Duration = Duration::from_millis(1);
const CONNECTIONS: i64 = 2000;
/// Threads that the node's periodic work may keep alive.
const UPKEEP: u64 = 8;
/// The allocator holds on to freed memory for up to two seconds.
const PURGE: Duration = Duration::from_secs(3);
const GROUPING: &str = "SELECT count(*) FROM (SELECT n % 100000, sum(amount) FROM t GROUP BY 1) g";

pub struct Size {
    rows: i64,
    /// Of each kind of load.
    time: Duration,
}

pub const FULL: Size = Size { rows: 5_000_000, time: Duration::from_secs(6) };
pub const SMALL: Size = Size { rows: 200_000, time: Duration::from_secs(2) };

pub fn run(size: &Size) -> Result<()> {
    let mut node = Node::start();
    deploy(&node, "bench", size.rows, 16);
    beside_scans(&node, size)?;
    node.restart();
    idle(&node)
}

fn beside_scans(node: &Node, size: &Size) -> Result<()> {
    let group = |client: &_| assert_eq!(lines(client, GROUPING), ["100000"]);
    let fetch = |client: &keyway::blocking::Client| {
        let mut rows = client.query("SELECT * FROM t", &[]).expect("the scan begins");
        let batches = std::iter::from_fn(|| rows.next_batch().expect("the scan goes on"));
        assert_eq!(batches.map(|batch| batch.rows() as i64).sum::<i64>(), size.rows);
    };
    println!("| Keyed queries beside | Scans done | Queries | Median | p99 | Slowest | Goal for p99 | Met |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | --- | --- |");
    let (client, mut keys) = (node.connect("bench"), (0..).map(|n: i64| n * 48_271 % (size.rows / ROWS_PER_KEY)));
    fetch(&client);
    for (name, scanners, scan) in [
        ("Nothing", 0, &group as &(dyn Fn(&_) + Sync)),
        ("A grouping of all rows", 1, &group),
        ("Four of them", 4, &group),
        ("A fetch of all rows", 1, &fetch),
    ] {
        let (is_over, scans) = (AtomicBool::new(false), AtomicU64::new(0));
        let mut times = std::thread::scope(|scope| {
            for _ in 0..scanners {
                scope.spawn(|| {
                    let client = node.connect("bench");
                    while !is_over.load(Relaxed) {
                        scan(&client);
                        scans.fetch_add(1, Relaxed);
                    }
                });
            }
            let began = Instant::now();
            let paced =
                keys.by_ref().take_while(|_| began.elapsed() < size.time).inspect(|_| std::thread::sleep(PAUSE));
            let times =
                paced.map(|key| look_up(&client, key, false).map(|(time, ..)| time)).collect::<Result<Vec<_>>>();
            is_over.store(true, Relaxed);
            times
        })?;
        times.sort();
        let (count, scans) = (times.len(), scans.into_inner());
        let [median, p99, slowest] = [50, 99, 100].map(|percent| times[(count * percent).div_ceil(100) - 1]);
        let is_met = met(p99 < Duration::from_millis(5));
        println!("| {name} | {scans} | {count} | {median:.1?} | {p99:.1?} | {slowest:.1?} | 5 ms | {is_met} |");
    }
    Ok(())
}

fn idle(node: &Node) -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX).expect("a process may raise its own limit");
    look_up(&node.connect("bench"), 0, false)?;
    let (before, threads) = (node.figure("RssAnon"), node.figure("Threads"));
    let open = |key| Ok(node.connect("bench")).and_then(|client| look_up(&client, key, false).map(|_| client));
    let clients = (0..CONNECTIONS).map(open).collect::<Result<Vec<_>>>()?;
    let grown = || node.figure("RssAnon").saturating_sub(before) as f64 / 1024.0;
    let at_once = grown();
    eventually("the sessions have given their threads back", || node.figure("Threads") <= threads + UPKEEP);
    std::thread::sleep(PURGE);
    let (idle, threads) = (grown(), node.figure("Threads"));
    clients.iter().try_for_each(|client| look_up(client, 1, false).map(drop))?;
    println!("\n| Connections, each after a query | Memory as the last opens | Once idle | Threads | Goal | Met |");
    println!("| ---: | ---: | ---: | ---: | --- | --- |");
    println!("| {CONNECTIONS} | {at_once:.1} MB | {idle:.1} MB | {threads} | 100 MB | {} |\n", met(idle < 100.0));
    Ok(())
}
