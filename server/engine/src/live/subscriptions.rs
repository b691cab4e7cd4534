//! Keeps a subscription running for each source with a `topic` that this node reads.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use keyway_catalog::Checksum;
use keyway_catalog::definition::{Connection, Source, Topic};
use keyway_catalog::manifest::Manifest;
use keyway_connectors::inbox::Inbox;
use keyway_protocol::fold;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::LiveTable;

#[derive(Default)]
pub(crate) struct Subscriptions {
    /// Of the inboxes. Only a node has one.
    folder: Option<PathBuf>,
    /// By their files' names.
    inboxes: Mutex<HashMap<String, Weak<Inbox>>>,
    running: Mutex<HashMap<String, Running>>,
    /// The time of the message that was stored last, in any inbox.
    pub latest: watch::Sender<i64>,
}

/// Dropping it ends the connection. The broker keeps the session.
struct Running {
    definition: (Option<Connection>, Topic),
    inbox: Arc<Inbox>,
    _task: JoinSet<()>,
}

/// A source keeps its messages through every change but one of its name or its table's.
fn file_name(tablespace: &str, table: &str, source: &Source) -> String {
    let (tablespace, table) = (fold(tablespace), fold(table));
    // A deployed source is always pinned, which tells it from one of the node's own that has its name.
    let identity = serde_json::json!([tablespace, table, fold(&source.name), source.node.is_some()]);
    let legible = String::from_iter(table.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(63));
    format!("{tablespace}.{legible}.{}.db", &Checksum::of(identity.to_string().as_bytes()).to_string()[..16])
}

impl Subscriptions {
    pub fn new(folder: PathBuf) -> Subscriptions {
        Subscriptions { folder: Some(folder), ..Subscriptions::default() }
    }

    /// `None` unless the source has a topic, and its table is served in a tablespace.
    pub(super) fn inbox(&self, tablespace: &str, table: &str, source: &Source) -> Option<Arc<Inbox>> {
        let folder = self.folder.as_ref().filter(|_| source.topic().is_some() && !tablespace.is_empty())?;
        let (name, mut inboxes) = (file_name(tablespace, table, source), self.inboxes.lock());
        inboxes.get(&name).and_then(Weak::upgrade).or_else(|| {
            let inbox = Inbox::new(folder.join(&name), self.latest.clone());
            inboxes.retain(|_, inbox| inbox.strong_count() > 0);
            inboxes.insert(name, Arc::downgrade(&inbox));
            Some(inbox)
        })
    }

    /// Starts and stops subscriptions, so that they are those of these tables. It does not wait.
    pub fn follow<'a>(&self, tables: impl Iterator<Item = (&'a Manifest, Arc<LiveTable>)>, workers: &Handle) {
        let mut running = self.running.lock();
        let mut earlier = std::mem::take(&mut *running);
        for (manifest, opened) in tables {
            for source in opened.here.iter().map(|place| &opened.sources[*place]) {
                let (own, connector) = (&source.definition, source.connector.clone());
                let inbox = self.inbox(&opened.tablespace, &opened.shape.name, own);
                let Some((topic, inbox)) = own.topic().cloned().zip(inbox) else { continue };
                let is_named = |it: &&Connection| Some(fold(&it.name)) == own.connection.as_deref().map(fold);
                let definition = (manifest.connections.iter().find(is_named).cloned(), topic.clone());
                let name = file_name(&opened.tablespace, &opened.shape.name, own);
                let kept = earlier.remove(&name).filter(|earlier| earlier.definition == definition);
                running.entry(name).or_insert_with(|| {
                    kept.unwrap_or_else(|| {
                        let (mut task, starting) = (JoinSet::new(), inbox.starting());
                        task.spawn_on(async move { connector.subscribe(&topic, starting).await }, workers);
                        Running { definition, inbox, _task: task }
                    })
                });
            }
        }
    }

    /// Waits, though not long, until each is in place or has failed.
    pub async fn started(&self) {
        let inboxes = Vec::from_iter(self.running.lock().values().map(|running| running.inbox.clone()));
        futures::future::join_all(inboxes.iter().map(|inbox| inbox.started())).await;
    }
}
