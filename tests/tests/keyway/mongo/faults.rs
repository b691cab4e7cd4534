//! Logins, lost servers and cancels.

use keyway::{Query, SqlState};
use keyway_tests::databases::PASSWORD;
use keyway_tests::mongo::Mongo;
use keyway_tests::proxy::Proxy;
use keyway_tests::{Node, collect, eventually, lines};
use mongodb::bson::doc;

use super::{deploy, table};
use crate::live::{fails, refusal};

#[test]
fn a_user_with_one_collection_logs_in_by_a_file_and_no_error_shows_a_password() {
    let (mongo, node) = (Mongo::empty(), Node::start());
    let name = mongo.database.name();
    mongo.insert("c", [doc! { "s": "a" }]);
    let privilege = doc! { "resource": { "db": name, "collection": "c" }, "actions": ["find"] };
    mongo.run(doc! { "createRole": "one", "privileges": [privilege], "roles": [] });
    mongo.run(doc! { "createUser": "ann", "pwd": "hush:/@1", "roles": ["one"] });
    let file = |keys: &str| format!("{}[connections.m]\n{keys}", table("t", "", "table = 'c'"));
    let address = format!("127.0.0.1:{}/{name}", mongo.port);
    node.file("secret", "hush:/@1\n");
    let client = crate::live::deploy(
        &node,
        &file(&format!("url = 'mongodb://{address}'\nuser = 'ann'\npassword_file = 'secret'")),
    );
    assert_eq!(lines(&client, "SELECT s FROM t WHERE s = 'a'"), ["a"]);
    for (url, words) in [
        (format!("ann:hush@{address}"), "refuses the login"),
        (format!("ann:hush:/@1@{address}"), "percent-encoded"),
        (address.clone(), "requires authentication"),
    ] {
        let said = refusal(&node, &file(&format!("url = 'mongodb://{url}'")));
        assert!(said.contains(words) && !said.contains("hush"), "{said}");
    }
}

#[test]
fn a_lost_server_is_an_error_until_it_returns() {
    let (mongo, node) = (Mongo::empty(), Node::start());
    mongo.insert("c", (0..2000).map(|n| doc! { "n": n, "s": " ".repeat(500) }));
    let proxy = Proxy::to(mongo.port);
    let url = mongo.url().replace(&format!("127.0.0.1:{}", mongo.port), &proxy.address());
    let tables = table("t", "n INT, s TEXT", "table = 'c', rowset = 500");
    let client =
        crate::live::deploy(&node, &format!("{tables}[connections.m]\nurl = '{url}&serverSelectionTimeoutMS=2000'"));
    let sql = "SELECT sum(n), max(length(s)) FROM t";
    let answers = || keyway_tests::query(&client, sql, &[]).is_ok_and(|rows| rows[0][0].as_deref() == Some("1999000"));
    eventually("it answers", answers);
    proxy.cut_after(600_000);
    fails(&client, sql, "58K01", &["source \"m:c\""]);
    proxy.refuse();
    assert!(!fails(&client, sql, "58K01", &["source \"m:c\""]).message().contains(PASSWORD));
    proxy.heal();
    eventually("it answers again", answers);
}

#[test]
fn a_cancel_a_timeout_and_a_closed_result_stop_the_work_at_the_server() {
    let mongo = Mongo::empty();
    mongo.insert("c", (0..20_000).map(|n| doc! { "n": n, "s": " ".repeat(500) }));
    // Each document but the first few takes a while.
    let work = doc! { "$reduce": { "input": { "$range": [0, { "$add": ["$n", 50_000] }] }, "initialValue": 0, "in": "$$this" } };
    let slow = doc! { "$match": { "$expr": { "$cond": [{ "$lt": ["$n", 50] }, true, work] } } };
    mongo.run(doc! { "create": "slow", "viewOn": "c", "pipeline": [slow] });
    let tables = [
        table("slow", "n INT", "table = 'slow'"),
        table("timed", "n INT", "table = 'slow', query_timeout = 1"),
        table("long", "n INT, s TEXT", "table = 'c', rowset = 300"),
    ];
    let (_node, client) = deploy(&mongo, &tables);
    assert_eq!(lines(&client, "SELECT n FROM slow LIMIT 1"), ["0"]);
    let ticket = client.ticket();
    let canceller = client.canceller(&ticket);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the server works", || mongo.activity() > 0);
            canceller.cancel().unwrap();
        });
        let outcome =
            client.execute(ticket, Query { sql: "SELECT sum(n) FROM slow", ..Query::default() }).and_then(collect);
        assert_eq!(outcome.unwrap_err().state(), SqlState::CANCELLED);
    });
    eventually("the statement ends", || mongo.activity() == 0);
    fails(&client, "SELECT sum(n) FROM timed", "HYT00", &["query_timeout"]);
    let rows = client.query("SELECT * FROM long", &[]).unwrap();
    eventually("a cursor is open", || mongo.activity() > 0);
    drop(rows);
    client.ping().unwrap();
    eventually("the cursor is closed", || mongo.activity() == 0);
}
