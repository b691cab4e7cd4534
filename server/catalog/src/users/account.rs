//! A user or a role, as nodes store and exchange it, and what two nodes' copies of one come to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Right;
use crate::Checksum;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    /// When it was created. It tells apart two that have had one name, so that the later inherits nothing.
    #[serde(default)]
    pub born: u64,
    #[serde(default)]
    pub kind: AccountKind,
    /// Argon2id, as a PHC string; empty if it has no password.
    pub(super) password_hash: String,
    /// 0 for a generated password, and greater for each that was set since.
    #[serde(default)]
    pub(super) counter: u64,
    /// Milliseconds since 1970-01-01 00:00 UTC, as are all times here.
    #[serde(default)]
    pub(super) time: u64,
    #[serde(default)]
    pub(super) rights: Ledger<Right, Granted>,
    /// By folded name.
    #[serde(default)]
    pub(super) tokens: Ledger<String, Token>,
    /// A keyed digest of the password, once it has been checked. It never leaves memory.
    #[serde(skip)]
    pub(super) known: OnceLock<blake3::Hash>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AccountKind {
    #[default]
    User,
    Role,
    /// Kept, so that a node which was away does not bring the account back.
    Dropped,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Granted {
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Token {
    /// Of its text, which is random enough to need no slow hash.
    pub(super) digest: String,
    pub created: u64,
    pub expires: Option<u64>,
}

/// Entries that nodes change independently. Each has the time of its last change, and a removed one has no value.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Vec<(K, (u64, Option<V>))>", into = "Vec<(K, (u64, Option<V>))>")]
pub(super) struct Ledger<K: Ord + Clone, V: Clone>(BTreeMap<K, (u64, Option<V>)>);

pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// The time of a change that stands over an earlier one, even if this node's clock is behind.
pub(super) fn after(earlier: u64) -> u64 {
    now().max(earlier.saturating_add(1))
}

impl Account {
    pub fn has_password(&self) -> bool {
        !self.password_hash.is_empty()
    }

    /// Those that it was given itself, and not through a role.
    pub fn rights(&self) -> impl Iterator<Item = (&Right, &Granted)> {
        self.rights.iter()
    }

    pub fn tokens(&self) -> impl Iterator<Item = (&String, &Token)> {
        self.tokens.iter()
    }

    /// The greater one stands. Of two first passwords that is the older, so a node that joins takes the cluster's.
    fn order(&self) -> (u64, AccountKind, u64, Reverse<u64>, &str, &str) {
        (self.born, self.kind, self.counter, Reverse(self.time), &self.password_hash, &self.name)
    }

    /// Takes over what is later in another node's copy, and gives whether anything was.
    pub(super) fn merge(&mut self, theirs: &Account) -> bool {
        let (is_same, stands) = ((self.born, self.kind) == (theirs.born, theirs.kind), theirs.order() > self.order());
        let ours = stands.then(|| std::mem::replace(self, theirs.clone()));
        let other = ours.as_ref().unwrap_or(theirs);
        (is_same && (self.rights.merge(&other.rights) | self.tokens.merge(&other.tokens))) || stands
    }
}

impl Token {
    pub(super) fn digest_of(text: &str) -> String {
        Checksum::of(text.as_bytes()).to_string()
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= now())
    }
}

impl<K: Ord + Clone, V: Ord + Clone> Ledger<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.get(key)?.1.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().filter_map(|(key, (_, value))| Some((key, value.as_ref()?)))
    }

    /// With the removed ones.
    pub fn entries(&self) -> usize {
        self.0.len()
    }

    /// Gives the value that it had.
    pub fn set(&mut self, key: K, value: Option<V>) -> Option<V> {
        let entry = self.0.entry(key).or_insert((0, None));
        std::mem::replace(entry, (after(entry.0), value)).1
    }

    /// Of two changes at one time, a removal stands.
    fn merge(&mut self, theirs: &Self) -> bool {
        let mut has_changed = false;
        for (key, entry @ (time, value)) in &theirs.0 {
            if self.0.get(key).is_none_or(|(our_time, ours)| (time, Reverse(value)) > (our_time, Reverse(ours))) {
                self.0.insert(key.clone(), entry.clone());
                has_changed = true;
            }
        }
        has_changed
    }
}

impl<K: Ord + Clone, V: Clone> Default for Ledger<K, V> {
    fn default() -> Self {
        Ledger(BTreeMap::new())
    }
}

impl<K: Ord + Clone, V: Clone> From<Vec<(K, (u64, Option<V>))>> for Ledger<K, V> {
    fn from(entries: Vec<(K, (u64, Option<V>))>) -> Self {
        Ledger(entries.into_iter().collect())
    }
}

impl<K: Ord + Clone, V: Clone> From<Ledger<K, V>> for Vec<(K, (u64, Option<V>))> {
    fn from(ledger: Ledger<K, V>) -> Self {
        ledger.0.into_iter().collect()
    }
}
