//! GaianDB's message storer.

use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::{Cluster, Node, eventually, lines, query};

use super::{await_rows, documented, next};

const MESSAGE: &str = "Bristol, John, Smith, 20070919,201554.514, 500";
const STORED: &str = "SELECT topic, t1, t2, t3, t4, t5, message, firstname, surname, tstamp FROM gaiandb.broker_msgs";

fn expected() -> String {
    format!("transactions/atm/bristol|atm|bristol|NULL|NULL|NULL|{MESSAGE}|John|Smith|2007-09-19 20:15:54.514")
}

#[test]
fn the_worked_example_is_set_up_by_procedures() {
    let (broker, mut node) = (Mosquitto::start(), Node::start());
    let client = node.connect("");
    for call in documented("sql")[2].replace("'localhost', 1883", &format!("'127.0.0.1', {}", broker.port)).lines() {
        lines(&client, call);
    }
    broker.publish("transactions/atm/bristol", MESSAGE);
    await_rows(&client, STORED, &[&expected()]);
    let all = client.query("SELECT * FROM broker_msgs", &[]).unwrap();
    let names = Vec::from_iter(all.columns().iter().map(|column| &*column.name)).join(" ");
    assert_eq!(names, "TOPIC T1 T2 T3 T4 T5 MESSAGE MSG_RECEIVED Firstname Surname tstamp");
    assert!(lines(&client, "CALL listconfig()").contains(&"MSGSTORER_ROWEXPIRY_HOURS|24".into()));

    lines(&client, "CALL setconfigproperty('MSGBROKER_TOPIC', 'other/#')");
    node.kill();
    broker.publish("other/x", "short");
    node.restart();
    let client = node.connect("");
    await_rows(&client, "SELECT DISTINCT t1, surname FROM broker_msgs ORDER BY 1", &["atm|Smith", "x|NULL"]);

    for (call, cause) in [
        ("setmsgbrokerdetails('127.0.0.1', 70000, 't')", "1 to 65535"),
        (&*format!("setmsgbrokerdetails('127.0.0.1', {}, 'a#')", broker.port), "no topic filter"),
        ("setconfigproperty('MSGSTORER_ROWEXPIRY_HOURS', 'soon')", "above 0"),
        ("setconfigproperty('MSGSTORER_MSGCOLS', 'at TIMESTAMP (yyyy G)')", "letter G"),
    ] {
        let error = query(&client, &format!("CALL {call}"), &[]).unwrap_err();
        assert!(error.message().contains(cause), "{call}: {error}");
    }
    lines(&client, "CALL setconfigproperty('MSGBROKER_HOST', NULL)");
    assert_eq!(query(&client, STORED, &[]).unwrap_err().state().as_str(), "42P01");
}

#[test]
fn the_worked_example_is_imported_from_its_properties() {
    let (broker, node) = (Mosquitto::start(), Node::start());
    let properties = format!(
        "MSGBROKER_HOST=127.0.0.1\nMSGBROKER_PORT={}\nMSGBROKER_TOPIC=transactions/#\nMSGSTORER_ROWEXPIRY_HOURS=24\n\
         MSGSTORER_MSGCOLS=', Firstname VARCHAR(20), Surname VARCHAR(20), tstamp TIMESTAMP (yyyyMMdd,HHmmss.SSS)'\n",
        broker.port
    );
    let file = node.file("gaiandb_config.properties", properties);
    let output = node.command().arg("import").arg(file).arg("--data-dir").arg(node.data_dir()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let client = node.connect("");
    eventually("the file is served", || query(&client, STORED, &[]).is_ok());
    broker.publish("transactions/atm/bristol", MESSAGE);
    await_rows(&client, STORED, &[&expected()]);
}

#[test]
fn the_storers_of_two_nodes_are_one_stream() {
    let (broker, cluster) = (Mosquitto::start(), Cluster::start(2));
    let clients = [0, 1].map(|node| cluster[node].connect(""));
    for (client, topic) in clients.iter().zip(["a", "b"]) {
        lines(client, &format!("CALL setmsgbrokerdetails('127.0.0.1', {}, '{topic}')", broker.port));
    }
    let window = |table| format!("SELECT min(topic), max(topic), count(*) FROM {table} WITH WINDOW 2 ROWS");
    let [mut both, mut own] = ["broker_msgs", "broker_msgs_0"].map(|it| clients[0].query(&window(it), &[]).unwrap());
    broker.publish("a", "1");
    broker.publish("b", "2");
    assert_eq!(next(&mut both), "a|b|2");
    broker.publish("a", "3");
    assert_eq!(next(&mut own), "a|a|2");
}
