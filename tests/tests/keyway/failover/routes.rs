//! Where a client sends its queries, and what it does about members that it cannot reach.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use keyway::Query;
use keyway_tests::eventually;
use keyway_tests::lines;

use super::*;

/// For each key, the nodes that would read it from their own disk.
fn holders(cluster: &Cluster) -> Vec<BTreeSet<String>> {
    let clients = Vec::from_iter(cluster.iter().map(|node| node.connect("shop")));
    let is_local = |client: &&Client, id| {
        let route = lines(client, &format!("EXPLAIN ROUTE SELECT * FROM t WHERE id = {id}"));
        route[0].split('|').nth(2) == Some(&client.server().node)
    };
    let of = |id| clients.iter().filter(|it| is_local(it, id)).map(|it| it.server().node.clone()).collect();
    (0..KEYS).map(of).collect()
}

/// Waits until two queries for each key go to its two holders.
fn await_direct(client: &Client, holders: &[BTreeSet<String>]) {
    let answering = |id| BTreeSet::from([0; 2].map(|_| look_up(client, id).unwrap().1));
    eventually("keys go to their holders", || (0..KEYS).all(|id| answering(id) == holders[id as usize]));
}

#[test]
fn one_host_is_enough_to_send_each_key_to_its_replicas_in_turn_and_to_spread_the_rest() {
    let mut cluster = shop(3);
    let (client, held) = (connect(&cluster[0].address, ""), holders(&cluster));
    assert!(held.iter().all(|holders| holders.len() == 2), "{held:?}");
    await_direct(&client, &held);
    for id in 0..KEYS {
        let parameter = [Value::from(id)];
        for (sql, parameters) in [
            (format!("SELECT value FROM shop.t WHERE value > 0 AND id = {id}"), &[][..]),
            (format!("key={id}; SELECT value FROM t"), &[]),
            ("key=?; SELECT max(value) FROM t".into(), &parameter),
            ("SELECT a.value FROM t a JOIN t b USING (id) WHERE b.id = ?".into(), &parameter),
            ("WITH t AS (SELECT 1) SELECT value FROM w WHERE w.k = ?".into(), &parameter),
        ] {
            assert!(held[id as usize].contains(&read(&client, &sql, parameters, id).unwrap().1), "{sql}");
        }
        let query = Query { sql: "SELECT value FROM t", key: parameter[..].into(), ..Query::default() };
        assert!(held[id as usize].contains(client.execute(client.ticket(), query).unwrap().node()));
        // A transaction begins where its first statement is best sent.
        let query = Query { sql: LOOKUP, parameters: parameter[..].into(), transactional: true, ..Query::default() };
        assert!(held[id as usize].contains(client.execute(client.ticket(), query).unwrap().node()));
        lines(&client, "COMMIT");
    }

    let answering = |client: &Client, sql| {
        let mut counts = BTreeMap::new();
        (0..6).for_each(|_| *counts.entry(client.query(sql, &[]).unwrap().node().to_owned()).or_insert(0) += 1);
        Vec::from_iter(counts.into_iter().map(|(node, count)| format!("{node}:{count}")))
    };
    assert_eq!(answering(&client, "SELECT ceiling(coalesce(sum(id), 0)) FROM t"), ["n0:2", "n1:2", "n2:2"]);
    // These may differ from node to node.
    assert_eq!(answering(&client, "SELECT count(*) FROM t, information_schema.tables"), ["n0:6"]);
    lines(&client, "CREATE FUNCTION twice(n BIGINT) RETURNS BIGINT RETURN n * 2");
    assert_eq!(answering(&client, "SELECT max(twice(id)) FROM t"), ["n0:6"]);
    assert_eq!(answering(&client, "EXPLAIN ROUTE SELECT * FROM t"), ["n0:6"]);
    assert_eq!(answering(&connect(&cluster[1].address, "direct=false"), "SELECT count(*) FROM t"), ["n1:6"]);

    let mut homes = BTreeSet::new();
    eventually("connections have begun on every host", || {
        homes.insert(Client::connect(&cluster.admin_url("shop")).unwrap().server().node.clone());
        homes.len() == 3
    });

    // Replies tell the client of a new member, and of the copies that move to it.
    cluster.add(&[]);
    cluster.settle();
    deploy(&cluster[0], 2);
    eventually("each key has two holders", || holders(&cluster).iter().all(|holders| holders.len() == 2));
    let held = holders(&cluster);
    assert!(held.iter().any(|holders| holders.contains("n3")));
    await_direct(&client, &held);
}

/// Listens in place of a node, keeps the HTTP requests that arrive, and answers each with `reply`.
fn stranger(reply: &'static str) -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (port, kept) = (listener.local_addr().unwrap().port(), requests.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (kept, mut bytes) = (kept.clone(), [0; 4096]);
            std::thread::spawn(move || {
                while let (Ok(length), true) = (stream.read(&mut bytes), bytes.starts_with(b"GET"))
                    && length > 0
                {
                    kept.lock().unwrap().push(String::from_utf8_lossy(&bytes[..length]).into());
                    _ = stream.write_all(reply.as_bytes());
                }
            });
        }
    });
    (port, requests)
}

#[test]
fn members_that_are_out_of_reach_get_no_password_and_few_knocks_from_a_whole_pool() {
    let cluster = Cluster::behind_proxies(3, &[]);
    deploy(&cluster[0], 1);
    // The nodes keep the connections that they have to each other.
    lines(&cluster[0].connect("shop"), "SELECT count(*) FROM t");
    let (impostor, silent) = (stranger("HTTP/1.1 204 No Content\r\nkeyway-node: n1\r\n\r\n"), stranger(""));
    cluster.proxies[1].retarget(impostor.0);
    cluster.proxies[2].retarget(silent.0);

    let (began, pool) = (Instant::now(), [0; 20].map(|_| connect(&cluster[0].address, "")));
    eventually("both are tried", || {
        for (client, id) in pool.iter().cycle().zip(0..KEYS) {
            assert_eq!(look_up(client, id).unwrap(), (1, "n0".into()));
        }
        [&impostor, &silent].iter().all(|(_, requests)| !requests.lock().unwrap().is_empty())
    });
    for (_, requests) in [impostor, silent] {
        let requests = requests.lock().unwrap();
        assert!(requests.iter().all(|it| it.starts_with("GET /v1/node ") && !it.contains("Authorization")));
        assert!(requests.len() as u64 <= 3 + began.elapsed().as_secs(), "{requests:?}");
    }
}

#[test]
fn one_balanced_address_serves_failover_and_cancel() {
    let mut cluster = shop(3);
    let balancer = Proxy::to(port(&cluster[0]));
    let client = connect(&balancer.address(), "direct=false&network_timeout=0");
    let all_answered_by = |node: &str| (0..KEYS).for_each(|id| assert_eq!(look_up(&client, id).unwrap().1, node));
    all_answered_by("n0");

    balancer.retarget(port(&cluster[1]));
    let ticket = client.ticket();
    let canceller = client.canceller(&ticket);
    let mut rows = client.execute(ticket, Query { sql: ENDLESS, ..Query::default() }).unwrap();
    canceller.cancel().unwrap();
    assert_eq!(std::iter::repeat_with(|| rows.next_batch()).find_map(Result::err).unwrap().state().as_str(), "57014");

    cluster.pause(0);
    all_answered_by("n1");
    cluster.resume(0);
    cluster.settle();
    balancer.retarget(port(&cluster[2]));
    cluster.kill(1);
    all_answered_by("n2");
}
