//! What a node tells a neighbour: its own outlines, and those of the nodes beyond it.

use std::sync::Arc;

use keyway_catalog::Checksum;
use keyway_engine::TablespaceOutline;
use keyway_protocol::fold;
use serde::{Deserialize, Serialize};

use crate::{Card, Member};

/// The key of a member's [`Fact`].
pub(super) const FACT: &str = "federation";
/// The longest path that is passed on.
pub(super) const MAX_HOPS: usize = 255;

/// Grows with each start of a node, and then with each change.
pub(super) type Edition = (u64, u64);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Hop {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Neighbour {
    Member(Hop),
    /// By the link's name.
    Link(String),
}

/// All that is gossiped. Adverts can be of any size, and so are fetched.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Fact {
    pub edition: Edition,
    pub outlined: Edition,
    pub is_empty: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Advert {
    pub node: Hop,
    pub edition: Edition,
    /// Of the node's own outlines.
    pub outlined: Edition,
    pub entries: Vec<Entry>,
}

/// One node's part in one tablespace, and the best way to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Folded.
    pub tablespace: String,
    /// The nodes after the one that says this, ending in the holder. Empty if it is the holder itself.
    pub path: Vec<Hop>,
    /// The length of the shortest path, be it up or down, so that a fault changes no query's reach.
    pub depth: u32,
    pub is_up: bool,
    pub outline: Option<Arc<TablespaceOutline>>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// The node's own catalog.
    Own { outlined: Edition, is_stale: bool },
    /// What its cluster has deployed. Two entries are of one cluster if they have a member's id in common.
    Deployed { members: Arc<Vec<String>> },
}

impl Hop {
    /// Copies of one data folder are still two nodes if they have two names.
    pub fn of(card: &Card) -> Hop {
        let id = Checksum::of(format!("{} {}", card.id, card.name).as_bytes()).to_string();
        Hop { id: id[..24].into(), name: card.name.clone() }
    }
}

impl Fact {
    /// `None` just after a node has started.
    pub fn of(member: &Member) -> Option<Fact> {
        serde_json::from_str(member.facts.get(FACT)?).ok()
    }
}

impl Entry {
    pub fn is_sound(&self) -> bool {
        let fits = |outline: &Arc<TablespaceOutline>| fold(&outline.name) == self.tablespace && outline.is_sound();
        self.path.len() < MAX_HOPS && self.depth as usize <= self.path.len() && self.outline.as_ref().is_none_or(fits)
    }
}
