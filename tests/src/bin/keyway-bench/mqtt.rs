//! The benchmark of MQTT. It starts its own broker and node on loopback, and prints its figures as Markdown.

use std::time::{Duration, Instant};

use keyway::Result;
use keyway::blocking::Client;
use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::{Node, lines};

use crate::figures::met;

const TOPIC: &str = "plant/line/7";

fn payloads(count: i64, bytes: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |n| format!(r#"{{"n":{n},"temp":{}.5,"note":"{}"}}"#, n % 90, "x".repeat(bytes - 32)))
}

/// A node whose table `s.m` stores the broker's messages.
pub fn deploy(broker: &Mosquitto) -> Node {
    let node = Node::start();
    let source = "{ connection = 'b', topic = 'plant/#', fields = { n = '$.n' } }";
    let table = format!("[tables.m]\ncolumns = 'n BIGINT, msg_received TIMESTAMPTZ'\nsources = [{source}]");
    node.deploy(&node.file("s.toml", format!("name = 's'\n[connections.b]\nurl = '{}'\n{table}", broker.url())));
    node
}

/// It returns once the node has stored them all.
pub fn publish(broker: &Mosquitto, client: &Client, count: i64, bytes: usize) {
    broker.publish_all(TOPIC, payloads(count, bytes));
    let last = format!("SELECT 1 FROM m LIMIT 1 OFFSET {}", count - 1);
    while lines(client, &last).is_empty() {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn millis(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1000.0)
}

pub fn run(is_small: bool) -> Result<()> {
    let inputs =
        if is_small { [(100, 64), (5000, 64), (200, 4096)] } else { [(1000, 64), (200_000, 64), (20_000, 4096)] };
    println!("| Messages | Keyway stores | `mosquitto_sub` prints | Goal | Met | Sum of a JSON field |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for (count, bytes) in inputs {
        let ((own, scan), peer) = (stored(count, bytes)?, printed(count, bytes));
        let met = met(own <= peer * 2);
        let [own, peer, scan] = [own, peer, scan].map(millis);
        println!("| {count} of {bytes} bytes | {own} | {peer} | at most twice | {met} | {scan} |");
    }
    Ok(())
}

/// The time from the first message's publishing until the last is on the disk, and that of a query of them all.
fn stored(count: i64, bytes: usize) -> Result<(Duration, Duration)> {
    let broker = Mosquitto::start();
    let node = deploy(&broker);
    let (client, began) = (node.connect("s"), Instant::now());
    publish(&broker, &client, count, bytes);
    let (storing, began) = (began.elapsed(), Instant::now());
    assert_eq!(lines(&client, "SELECT count(*), sum(n) FROM m"), [format!("{count}|{}", count * (count - 1) / 2)]);
    Ok((storing, began.elapsed()))
}

/// The same for the peer, which writes to a file and never syncs it.
fn printed(count: i64, bytes: usize) -> Duration {
    let (broker, output) = (Mosquitto::start(), tempfile::NamedTempFile::new().expect("a temporary file"));
    let subscriber = || {
        let mut command = broker.client("mosquitto_sub", "plant/#");
        command.args(["-c", "-i", "peer", "-D", "connect", "receive-maximum", "65535"]);
        command
    };
    assert!(subscriber().arg("-E").status().expect("it is installed").success());
    let file = output.reopen().expect("it is ours");
    let mut subscriber = subscriber().args(["-C", &count.to_string()]).stdout(file).spawn().expect("it is installed");
    let began = Instant::now();
    broker.publish_all(TOPIC, payloads(count, bytes));
    assert!(subscriber.wait().expect("it was started").success());
    let time = began.elapsed();
    assert_eq!(std::fs::read_to_string(output).expect("it is text").lines().count() as i64, count);
    time
}
