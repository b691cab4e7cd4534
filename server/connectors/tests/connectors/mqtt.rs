//! Stored messages. The way from a broker is tested through the program.

use keyway_catalog::definition::Tablespace;
use keyway_connectors::inbox::{Inbox, Message};

use crate::conformance::failures;

/// Only a node has messages, so `keyway conform` would find none.
#[tokio::test]
async fn stored_messages_conform() {
    let folder = tempfile::tempdir().unwrap();
    let text = "name = 't'\nconnections.c.url = 'mqtt://127.0.0.1:1'\n\
                tables.t.sources = [{ connection = 'c', topic = '#', fields = { a = '$.a', b = 2 } }]";
    let live = Tablespace::parse(&folder.path().join("t.toml"), text, &[]).unwrap().live;
    let inbox = Inbox::new(folder.path().join("t.db"), Default::default());
    let sent = [("a/b", &br#"{"a": 1}"#[..]), ("a/B", b"x,y"), ("a", b"\xff"), ("a/b", b""), ("/", b"x, Y")];
    let messages = sent.map(|(topic, payload)| Message { redelivered: topic == "a", topic: topic.as_bytes(), payload });
    inbox.store(messages.into_iter()).unwrap();
    let connector = keyway_connectors::connect(&live.connections[0]).unwrap().with_inbox(inbox).unwrap();
    assert_eq!(failures(connector, &live.tables[0].sources[0].origin).await, []);
}
