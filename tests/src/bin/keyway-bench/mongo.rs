//! The benchmark of MongoDB, beside its own Rust client, which reads the same documents into structs.

use futures::TryStreamExt;
use keyway_tests::Node;
use keyway_tests::mongo::{Mongo, wait};
use mongodb::bson::doc;

use crate::plain::{self, COLUMNS, Row};

/// A node whose table `t.t` is the collection `c` of so many documents.
pub fn deploy(rows: i64) -> (Mongo, Node) {
    let (mongo, node) = (Mongo::empty(), Node::start());
    wait(mongo.database.collection::<Row>("c").insert_many((0..rows).map(Row::new))).expect("the documents are valid");
    mongo.run(doc! { "createIndexes": "c", "indexes": [{ "key": { "n": 1 }, "name": "n" }] });
    let table = format!("[tables.t]\ncolumns = '{COLUMNS}'\nsources = [{{ connection = 'c', table = 'c' }}]");
    node.deploy(&node.file("t.toml", format!("name = 't'\n[connections.c]\nurl = '{}'\n{table}", mongo.url())));
    (mongo, node)
}

pub fn run(is_small: bool) {
    let (large, repeats) = if is_small { (10_000, 5) } else { (500_000, 300) };
    let (mongo, node) = deploy(large);
    let (collection, client) = (mongo.database.collection::<Row>("c"), node.connect("t"));

    plain::heading("MongoDB", "Its Rust client");
    for (name, condition, filter, rows, times) in [
        ("One document by an index".into(), "WHERE n = 0", doc! { "n": 0 }, 1, repeats),
        ("100 documents by an index".into(), "WHERE n < 100", doc! { "n": { "$lt": 100 } }, 100, repeats),
        (format!("Fetch {large} documents"), "", doc! {}, large, 1),
    ] {
        let peer = async || {
            let wanted = doc! { "_id": 0, "n": 1, "price": 1, "label": 1, "paid": 1 };
            let found = collection.find(filter.clone()).projection(wanted).await?;
            found.try_fold(0, async |sum, row| Ok(sum + row.n)).await
        };
        let sql = format!("SELECT * FROM t {condition}");
        plain::time(&name, (&client, &sql), || wait(peer()).expect("the server answers"), rows, times);
    }
    println!();
}
