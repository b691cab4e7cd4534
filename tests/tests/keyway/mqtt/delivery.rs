//! No message is lost, whichever side fails.

use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::proxy::Proxy;
use keyway_tests::{Cluster, Node, eventually, lines, query};

use super::{NUMBERS, Site, await_rows, next, tablespace};

fn stores(node: &Node) -> bool {
    node.data_dir().join("messages").exists()
}

#[test]
fn a_hundred_thousand_messages_across_a_kill_are_all_stored() {
    let Site { broker, mut node, client } = Site::new(NUMBERS);
    std::thread::scope(|scope| {
        scope.spawn(|| broker.publish_all("m/a", 1..=99_900));
        eventually("messages flow", || !lines(&client, "SELECT n FROM m LIMIT 1 OFFSET 5000").is_empty());
        // However quick the node is, these are under way when it dies.
        node.signal("STOP");
        broker.publish_all("m/a", 99_901..=100_000);
        node.kill();
    });
    node.restart();
    let client = node.connect("s");
    let mut last = client.query("SELECT n FROM m WHERE t1 = 'last' WITH WINDOW 1 SECOND", &[]).unwrap();
    broker.publish("m/last", "0");
    assert_eq!(next(&mut last), "0");
    assert_eq!(lines(&client, "SELECT count(DISTINCT n), min(n), max(n) FROM m WHERE t1 = 'a'"), ["100000|1|100000"]);
    let unmarked = "SELECT count(*) - count(DISTINCT n), count(*) < 100001 FROM m WHERE NOT msg_redelivered";
    assert_eq!(lines(&client, unmarked), ["0|true"], "the kill met messages under way, and each repeat is marked");
}

#[test]
fn a_message_that_cannot_be_stored_is_not_acknowledged() {
    let site = Site::new(NUMBERS);
    let files = std::fs::read_dir(site.node.data_dir().join("messages")).unwrap().map(|file| file.unwrap().path());
    let file = files.into_iter().find(|file| file.extension().is_some_and(|end| end == "db")).unwrap();
    let stored = rusqlite::Connection::open(&file).unwrap();
    let refusal = "CREATE TRIGGER full BEFORE INSERT ON message BEGIN SELECT RAISE(ABORT, 'no room'); END";
    stored.execute_batch(refusal).unwrap();
    site.broker.publish("m/a", "1");
    eventually("the failure is logged", || site.rows("CALL listwarnings()").concat().contains("no room"));
    stored.execute_batch("DROP TRIGGER full").unwrap();
    site.await_rows("SELECT n, msg_redelivered FROM m", &["1|true"]);

    let mut site = site;
    site.node.kill();
    stored.execute_batch("PRAGMA user_version = 2").unwrap();
    site.restart();
    let refused = query(&site.client, "SELECT n FROM m", &[]).unwrap_err();
    assert!(refused.message().contains("has format 2"), "{refused}");
}

#[test]
fn the_subscription_outlives_the_broker_and_the_node_and_needs_no_query() {
    let mut site = Site::new(NUMBERS);
    assert!(site.broker.client("mosquitto_pub", "m/kept").args(["-r", "-m", "1"]).status().unwrap().success());
    site.await_rows("SELECT n FROM m", &["1"]);
    site.broker.stop();
    assert_eq!(site.rows("SELECT count(*) > 0 FROM m"), ["true"]);
    site.restart();
    site.broker.resume();
    site.broker.publish("m/a", "2");
    site.await_rows(
        "SELECT n FROM m WHERE NOT msg_redelivered OR n = 2 GROUP BY n HAVING count(*) = 1 ORDER BY n",
        &["1", "2"],
    );

    site.node.kill();
    site.broker.publish("m/a", "3");
    site.broker.stop();
    site.broker.resume();
    site.node.restart();
    site.broker.stop();
    std::fs::remove_file(site.broker.database()).unwrap();
    site.client = site.node.connect("s");
    site.await_rows("SELECT DISTINCT n FROM m ORDER BY n", &["1", "2", "3"]);

    site.broker.resume();
    eventually("the loss is logged", || site.rows("CALL listwarnings()").concat().contains("has forgotten"));
    eventually("it subscribes anew", || {
        site.broker.publish("m/a", "4");
        site.rows("SELECT max(n) FROM m") == ["4"]
    });
}

#[test]
fn a_connection_that_is_cut_again_and_again_loses_nothing() {
    let (broker, node) = (Mosquitto::start(), Node::start());
    let proxy = Proxy::to(broker.port);
    let definition = tablespace(&broker, NUMBERS).replace(&broker.url(), &format!("mqtt://{}", proxy.address()));
    node.deploy(&node.file("s.toml", definition));
    for round in 0..4 {
        broker.publish_all("m/a", round * 500..(round + 1) * 500);
        proxy.cut();
    }
    await_rows(&node.connect("s"), "SELECT count(DISTINCT n) FROM m", &["2000"]);
}

#[test]
fn a_named_source_keeps_its_messages_through_a_change_of_topic_and_columns() {
    let named = NUMBERS.replace("topic =", "name = 'feed', topic =");
    let site = Site::new(&named);
    site.broker.publish("m/a", "1,one");
    site.await_rows("SELECT n FROM m", &["1"]);
    site.deploy(&named.replace("m/#", "k/#").replace("n INT", "word VARCHAR").replace("n = 1", "word = 2"));
    site.broker.publish("m/a", "2,unheard");
    site.broker.publish("k/a", "3,three");
    site.await_rows("SELECT DISTINCT word FROM m ORDER BY 1", &["one", "three"]);
}

#[test]
fn a_cluster_stores_messages_once_and_any_node_streams_them() {
    let (broker, mut cluster) = (Mosquitto::start(), Cluster::start(2));
    let file = cluster[0].file("s.toml", tablespace(&broker, NUMBERS));
    cluster[0].deploy(&file);
    broker.publish_all("m/a", 1..=2);
    cluster[1].deploy(&cluster[1].file("s.toml", tablespace(&broker, NUMBERS) + "[views]\nv = 'SELECT 1'"));
    let far = cluster[1].connect("s");
    await_rows(&far, "SELECT count(*) FROM m", &["2"]);

    let mut counted = far.query("SELECT sum(n) FROM m WITH WINDOW 2 ROWS", &[]).unwrap();
    let mut timed = far.query("SELECT n FROM m ORDER BY n WITH WINDOW 100 MILLISECONDS", &[]).unwrap();
    broker.publish_all("m/a", 3..=6);
    assert_eq!([next(&mut counted), next(&mut counted)], ["7", "11"]);
    assert_eq!([(); 4].map(|()| next(&mut timed)), ["3", "4", "5", "6"]);
    assert_eq!(lines(&cluster[0].connect("s"), "SELECT count(*) FROM m"), ["6"]);
    assert!(stores(&cluster[0]) && !stores(&cluster[1]));

    cluster.kill(0);
    assert_eq!(timed.next_row().err().unwrap().state().as_str(), "58K02");
}
