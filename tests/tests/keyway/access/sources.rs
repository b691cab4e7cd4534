//! Grants and policies on messages, web services, MongoDB and outside connectors.

use keyway::blocking::{Client, Rows};
use keyway_tests::mongo::Mongo;
use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::outside::{Outside, python};
use keyway_tests::web::{Service, ok};
use keyway_tests::{Node, eventually, lines, query};
use mongodb::bson::Bson;
use serde_json::{Value, json};

use super::policies::{COLUMNS, firm, people, policy, sees_all_as_ann};
use super::{REFUSED, connect, refuses, run, sign_in, state};

fn documents() -> Vec<Value> {
    let document = |row: &String| {
        let [id, region, owner, card, n, code] = Vec::from_iter(row.split(','))[..] else { panic!("{row}") };
        let [id, n] = [id, n].map(|number| number.parse::<i32>().unwrap());
        json!({ "id": id, "region": region, "owner": owner, "card": card, "n": n, "code": code })
    };
    people().iter().map(document).collect()
}

/// A table of people under the usual policy. `source` has the keys of its one source.
fn live(name: &str, source: &str) -> String {
    let columns = COLUMNS.replace(" NOT NULL", "");
    format!("[tables.{name}]\ncolumns = '{columns}'\nsources = [{{ {source} }}]\n{}", policy(name))
}

fn next(rows: &mut Rows) -> Result<String, String> {
    rows.next_row().map(|row| row.unwrap().get(0).unwrap()).map_err(|error| error.state().to_string())
}

#[test]
fn every_kind_of_source_shows_the_same() {
    let (node, mongo, broker) = (Node::start(), Mongo::empty(), Mosquitto::start());
    let service = Service::start(|_| ok(json!(documents()).to_string()));
    let field = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) => (name.clone(), Bson::from(text)),
        None => (name.clone(), Bson::from(value.as_i64())),
    };
    mongo.insert("person", documents().iter().map(|it| it.as_object().unwrap().iter().map(field).collect()));
    let fields = "fields = { id = 1, region = 2, owner = 3, card = 4, n = 5, code = 6 }";
    let tables = [
        format!("[connections]\nm.url = '{}'\napi.url = '{}'\nb.url = '{}'\n", mongo.url(), service.url, broker.url()),
        live("stored", "connection = 'm', table = 'person'"),
        live("served", "connection = 'api', endpoint = 'all', parameters = { card = 'card', id = 'id' }"),
        live("sent", &format!("connection = 'b', topic = 'm', {fields}")),
    ];
    firm(&node, "", &tables.concat());
    let (ann, admin) = (connect(&node, "ann", "firm"), node.connect("firm"));
    broker.publish_all("m", people());
    eventually("the messages are stored", || lines(&admin, "SELECT count(*) FROM sent") == ["40"]);
    ["stored", "served", "sent"].iter().for_each(|from| sees_all_as_ann(&ann, &admin, from));

    assert_eq!(lines(&ann, "SELECT card FROM served(id => 4)"), ["*4"]);
    assert_eq!(lines(&ann, "SELECT count(*) FROM served(id => 2)"), ["0"]);
    assert_eq!(lines(&ann, "SELECT count(*) FROM served(card => 'SECRET4')"), ["0"]);
    assert!(service.targets().iter().all(|target| !target.contains("card")), "a masked column is never sent");

    run(&admin, "REVOKE ALL ON TABLESPACE firm FROM ann; GRANT READ ON plain TO ann");
    ["stored", "served", "sent"].iter().for_each(|from| refuses(&ann, &format!("SELECT * FROM {from} t")));
    assert_eq!(state(&ann, "SELECT * FROM served(id => 4)"), state(&ann, "SELECT * FROM missing(id => 4)"));
    assert_eq!(service.targets(), [""; 0]);
}

#[test]
fn an_outside_connector_is_asked_nothing_about_a_masked_column() {
    let (node, outside) = (Node::start(), Outside::start(python("tests/connectors/faulty.py").args(["{}", "0"])));
    let table = "[tables.planet]\nsources = [{ connection = 'c', table = 'planet' }]\n\
                 rows.north = 'place > 6'\nmasks.name = 'left(name, 1)'\n";
    firm(&node, "", &(outside.connection() + table));
    let (ann, admin) = (connect(&node, "ann", "firm"), node.connect("firm"));
    for (sql, wanted) in [
        ("SELECT name FROM planet ORDER BY 1", &["N", "U"][..]),
        ("SELECT place FROM planet WHERE name = 'Uranus'", &[]),
        ("SELECT place FROM planet WHERE name = 'N' LIMIT 1", &["8"]),
        ("SELECT count(*) FROM planet WHERE 1 / (place - 1) = 0", &["2"]),
    ] {
        assert_eq!(lines(&ann, sql), wanted, "{sql}");
        let asked: Value = serde_json::from_str(&outside.line()).unwrap();
        assert_eq!(Vec::from_iter(asked["filters"].as_array().unwrap().iter().map(|it| &it["column"])), ["place"]);
    }
    let listed = "SELECT name FROM information_schema.connectors WHERE kind = 'connection'";
    assert_eq!([lines(&ann, listed), lines(&admin, listed)], [&[][..], &["firm.c"]]);
    run(&admin, "REVOKE ALL ON TABLESPACE firm FROM ann");
    refuses(&ann, "SELECT name FROM planet ORDER BY 1");
}

#[test]
fn each_window_is_read_with_the_rights_and_the_policy_of_its_moment() {
    let (node, broker) = (Node::start(), Mosquitto::start());
    let deploy = |more: &str| {
        let table = "[tables.m]\ncolumns = 't1 TEXT, message TEXT, msg_received TIMESTAMPTZ'\n\
                     sources = [{ connection = 'b', topic = 'm/#' }]\nrows.north = \"t1 = 'north'\"\n\
                     masks.message = { value = 'left(message, 1)', except = 'auditor' }";
        firm(&node, "", &format!("[connections.b]\nurl = '{}'\n{table}\n{more}\n", broker.url()));
    };
    deploy("");
    let (admin, ann) = (node.connect("firm"), || connect(&node, "ann", "firm"));
    let follow = |client: &Client| {
        let each = |window| client.query(&format!("SELECT message FROM m WITH WINDOW {window}"), &[]).unwrap();
        ["1 ROW", "1 SECOND"].map(each)
    };
    let gives = |windows: &mut [Rows], message: &str, wanted: Result<&str, &str>| {
        broker.publish("m/south", "hidden");
        broker.publish("m/north", message);
        windows.iter_mut().for_each(|rows| assert_eq!(next(rows).as_deref().map_err(|it| &**it), wanted));
    };
    let [counted, _] = follow(&ann());
    let mut windows = [counted];
    gives(&mut windows, "first", Ok("f"));
    run(&admin, "CREATE ROLE auditor; GRANT auditor TO ann");
    gives(&mut windows, "second", Ok("second"));
    run(&admin, "REVOKE auditor FROM ann");
    gives(&mut windows, "third", Ok("t"));
    run(&admin, "REVOKE ALL ON TABLESPACE firm FROM ann");
    gives(&mut windows, "fourth", Err(REFUSED));

    run(&admin, "GRANT READ ON m TO ann");
    let token = query(&admin, "CREATE TOKEN t FOR ann", &[]).unwrap().remove(0).remove(0).unwrap();
    let mut windows = follow(&sign_in(&node, "ann", &token, "firm").unwrap());
    run(&admin, "DROP TOKEN t FOR ann");
    gives(&mut windows, "fifth", Err("28000"));

    let mut windows = follow(&ann());
    deploy("masks.msg_received = \"date_trunc('day', msg_received)\"");
    // Their bounds would tell the true times.
    gives(&mut windows, "sixth", Err(REFUSED));
    assert_eq!(ann().query("SELECT t1 FROM m WITH WINDOW 1 ROW", &[]).err().unwrap().state().as_str(), REFUSED);
}
