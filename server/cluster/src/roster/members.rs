//! The members of a cluster at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use keyway_catalog::Checksum;
use serde::{Deserialize, Serialize};

/// What a node says about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub name: String,
    /// `host:port`, for clients and nodes alike.
    pub address: String,
    /// Of its data folder, which tells two nodes with one name apart.
    pub id: String,
    /// Grows with each start, and then with each change. Of two cards, the one with the greater is the later.
    pub(crate) edition: (u64, u64),
    pub(crate) caught_up: bool,
    pub facts: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    Up,
    /// It serves clients, and hands its copies to other nodes.
    Draining,
    /// It serves other nodes, but no clients yet.
    CatchingUp,
    Down,
}

/// It has the fields of its [`Card`] too: `name`, `address` and `facts`.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub state: State,
    pub(crate) card: Arc<Card>,
    pub(crate) draining: bool,
    /// Down for so long that its copies are made again.
    pub(crate) lost: bool,
}

#[derive(Debug, Default)]
pub struct Members {
    /// Grows whenever anything here changes. It is this node's own count.
    pub number: u64,
    /// By name: this node, and every other that it has known and not forgotten.
    pub all: Vec<Arc<Member>>,
    pub(super) own: usize,
}

impl Members {
    pub fn get(&self, name: &str) -> Option<&Arc<Member>> {
        self.all.binary_search_by(|member| member.name.as_str().cmp(name)).ok().map(|at| &self.all[at])
    }

    /// This node.
    pub fn own(&self) -> &Arc<Member> {
        &self.all[self.own]
    }

    pub fn others(&self) -> impl Iterator<Item = &Arc<Member>> + Clone {
        self.all[self.own + 1..].iter().chain(&self.all[..self.own])
    }

    pub fn is_alone(&self) -> bool {
        self.all.len() == 1
    }

    /// Of the ids of all.
    pub(crate) fn roll(&self) -> Checksum {
        Checksum::of(String::from_iter(self.all.iter().map(|member| member.id.as_str())).as_bytes())
    }

    pub(crate) fn majority(&self) -> usize {
        self.all.len() / 2 + 1
    }
}

impl Member {
    /// Also while it is down or catching up.
    pub fn is_draining(&self) -> bool {
        self.draining
    }
}

impl std::ops::Deref for Member {
    type Target = Card;

    fn deref(&self) -> &Card {
        &self.card
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            State::Up => "up",
            State::Draining => "draining",
            State::CatchingUp => "catching up",
            State::Down => "down",
        })
    }
}
