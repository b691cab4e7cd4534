//! A long mixed load with clients that vanish, and what the node holds early and late in it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use keyway::Result;
use keyway::blocking::Client;
use keyway_tests::databases::Database;
use keyway_tests::{Node, eventually, lines, query};

use crate::figures::met;
use crate::keyed::{deploy, look_up};

pub const FULL: Duration = Duration::from_secs(600);
pub const SMALL: Duration = Duration::from_secs(20);

const CLIENTS: u32 = 4;
/// A client works for one part of the time in so many, so that together they take one core.
const DUTY: u32 = CLIENTS;
const ROWS: i64 = 100_000;
/// The megabytes by which the caches of statements and plans may fill.
const CACHES: f64 = 8.0;
const LIVE: &str = "name = 'live'\npublic = true
    [tables.item]\nkey = 'id'\nsources = [{ connection = 'c', table = 'item' }]
    [tables.sale]\nsources = [{ connection = 'c', table = 'sale' }]";
/// Each is far longer than what a node sends ahead of its reader.
const LONG: [&str; 3] = [
    "SELECT *, repeat('x', 200) FROM bench.t",
    "SELECT * FROM live.item",
    "SELECT * FROM live.item JOIN bench.t ON n = id ORDER BY amount",
];

struct Soak {
    node: Node,
    database: Database,
    rounds: AtomicI64,
}

pub fn run(time: Duration) -> Result<()> {
    let (node, database) = (Node::start(), Database::postgres());
    database.run(&format!(
        "CREATE TABLE item (id BIGINT PRIMARY KEY, name TEXT); CREATE TABLE sale (id BIGINT PRIMARY KEY);
         INSERT INTO item SELECT n, repeat('x', 200) FROM generate_series(0, {ROWS} - 1) n"
    ));
    deploy(&node, "bench", ROWS, 16);
    node.deploy(&node.file("live.toml", format!("{LIVE}\n[connections.c]\nurl = '{}'", database.url())));
    let soak = Soak { node, database, rounds: 0.into() };
    let (early, late) = (soak.stretch(time / 5)?, soak.stretch(time - time / 5)?);
    let rounds = soak.rounds.into_inner();
    // Each round commits two rows, and vanishes with one that has a negative id.
    assert_eq!(soak.database.run("SELECT count(*), min(id) FROM sale").trim(), format!("{}\t2", 2 * rounds));

    println!("| Over {rounds} rounds, with the load paused | After {:?} | After {time:?} | Goal | Met |", time / 5);
    println!("| --- | ---: | ---: | ---: | --- |");
    for ((name, early, slack), (_, late, _)) in early.into_iter().zip(late) {
        let most = slack.map_or(0.0, |slack| early + slack);
        println!("| {name} | {early:.0} | {late:.0} | {most:.0} at most | {} |", met(late <= most));
    }
    println!();
    Ok(())
}

impl Soak {
    /// Gives each figure at its end, with how much it may grow; `None` for one that must be 0.
    fn stretch(&self, time: Duration) -> Result<Vec<(&'static str, f64, Option<f64>)>> {
        let end = Instant::now() + time;
        let work = || {
            let client = self.node.connect("bench");
            while Instant::now() < end {
                let began = Instant::now();
                self.round(&client, self.rounds.fetch_add(1, Relaxed) + 1)?;
                std::thread::sleep((began.elapsed() * (DUTY - 1)).min(end.saturating_duration_since(Instant::now())));
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let clients = Vec::from_iter((0..CLIENTS).map(|_| scope.spawn(work)));
            clients.into_iter().try_for_each(|client| -> Result<()> { client.join().expect("its answers are right") })
        })?;
        eventually("every client has gone", || self.node.metric("keyway_connections") == 0.0);
        // Idle threads end after ten seconds, and within ten more their memory is given back.
        std::thread::sleep((time / 4).min(Duration::from_secs(22)));

        let remote = |condition: &str| {
            let sql = format!("SELECT count(*) FROM pg_stat_activity WHERE usename = 'keyway' AND {condition}");
            self.database.run(&sql).trim().parse().expect("it is a count")
        };
        // A pool may come to keep a connection for each client at once.
        let (node, pooled) = (&self.node, Some(f64::from(CLIENTS)));
        Ok(vec![
            ("Memory, MB", node.figure("RssAnon") as f64 / 1024.0, Some(CACHES)),
            ("Memory reserved by queries, bytes", node.metric("keyway_query_memory_bytes"), None),
            ("Running queries", node.metric("keyway_running_queries"), None),
            ("Descriptors", node.metric("process_open_fds"), pooled),
            ("Threads", node.figure("Threads") as f64, pooled),
            ("Connections to PostgreSQL", remote("true"), pooled),
            ("Of those, at work or in a transaction", remote("state <> 'idle'"), None),
        ])
    }

    fn round(&self, client: &Client, round: i64) -> Result<()> {
        for key in (0..50).map(|n| (round * 50 + n) * 48_271 % (ROWS / 10)) {
            look_up(client, key, key % 2 == 0)?;
            let item = query(client, "SELECT id, name FROM live.item WHERE id = ?", &[key.into()])?;
            assert_eq!(item[0][0], Some(key.to_string()));
        }
        // Its text is new each time, so the plan cache turns over.
        assert_eq!(lines(client, &format!("SELECT n % 7, count(*) AS c{round} FROM t GROUP BY 1")).len(), 7);
        assert!(query(client, "SELECT 1 / (n - 5) FROM t", &[]).is_err());
        for sql in ["BEGIN".into(), format!("INSERT INTO live.sale VALUES ({})", 2 * round), "COMMIT".into()] {
            query(client, &sql, &[])?;
        }
        let insert = format!("INSERT INTO live.sale VALUES ({})", 2 * round + 1);
        assert_eq!(self.node.request("/v1/query", Some(&insert)).0, 200);
        self.vanish(round)
    }

    /// Clients leave in the middle of a result, of a transaction, of an HTTP reply and of an HTTP request.
    fn vanish(&self, round: i64) -> Result<()> {
        let (reader, writer) = (self.node.connect("bench"), self.node.connect("live"));
        let mut rows = reader.query(LONG[round as usize % LONG.len()], &[])?;
        assert!(rows.next_row()?.is_some());
        reader.close();
        query(&writer, "BEGIN", &[])?;
        query(&writer, "INSERT INTO sale VALUES (?)", &[(-round).into()])?;
        writer.close();

        let post = |length: usize| {
            let mut stream = TcpStream::connect(&self.node.address)?;
            let head = "POST /v1/query?tablespace=live HTTP/1.1\r\nHost: localhost";
            write!(stream, "{head}\r\nContent-Length: {length}\r\n\r\n{}", LONG[1]).map(|()| stream)
        };
        let mut status = [0; 12];
        post(LONG[1].len()).and_then(|mut stream| stream.read_exact(&mut status)).expect("the node answers");
        assert_eq!(&status, b"HTTP/1.1 200");
        post(1000).expect("the node listens");
        Ok(())
    }
}
