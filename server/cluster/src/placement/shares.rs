//! The shares of a version, and how a node tells the others which it holds.

use keyway_catalog::manifest::{Manifest, StoredFile};
use keyway_catalog::{Checksum, Version};
use serde::{Deserialize, Serialize};

use crate::roster::Member;

/// Begins the key of a fact about a version. Its value is a mark of use, and a hexadecimal digit for every two shares.
pub(crate) const VERSION_FACT: &str = "version/";
const IN_USE: char = '+';
const SPARED: char = '-';

/// The files of a version that lie together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Share {
    /// The tables without a key, which every node holds.
    Unkeyed,
    /// The partition with this number, of every table with a key.
    Partition(u32),
}

impl Share {
    pub fn all(manifest: &Manifest) -> impl Iterator<Item = Share> + use<> {
        [Share::Unkeyed].into_iter().chain((0..partitions(manifest)).map(Share::Partition))
    }

    /// Its tables' places, each with the partition.
    pub fn parts(self, manifest: &Manifest) -> impl Iterator<Item = (usize, u32)> {
        manifest.tables.iter().enumerate().filter_map(move |(at, table)| match (self, table.key.is_empty()) {
            (Share::Unkeyed, true) => Some((at, 0)),
            (Share::Partition(number), false) if (number as usize) < table.partitions.len() => Some((at, number)),
            _ => None,
        })
    }

    pub fn files(self, manifest: &Manifest) -> impl Iterator<Item = &StoredFile> {
        self.parts(manifest)
            .flat_map(|(table, partition)| manifest.tables[table].partitions[partition as usize].files())
    }

    pub fn is_here(self, version: &Version) -> bool {
        self.parts(&version.manifest).all(|(table, partition)| version.has(table, partition))
    }

    fn place(self) -> usize {
        match self {
            Share::Unkeyed => 0,
            Share::Partition(number) => number as usize + 1,
        }
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Share::Unkeyed => f.write_str("the tables without a key"),
            Share::Partition(number) => write!(f, "partition {number}"),
        }
    }
}

pub(crate) fn partitions(manifest: &Manifest) -> u32 {
    let keyed = manifest.tables.iter().filter(|table| !table.key.is_empty());
    keyed.map(|table| table.partitions.len() as u32).max().unwrap_or(0)
}

/// What a node has of a share.
#[derive(Clone, Copy)]
pub(crate) enum Holding {
    Absent,
    Staying,
    /// It can still be read, but no node may count on it when it drops its own.
    Leaving,
}

/// What the members say about one version.
pub(crate) struct Claims(String);

impl Claims {
    pub fn of(id: &Checksum) -> Claims {
        Claims(format!("{VERSION_FACT}{id}"))
    }

    /// The fact by which a node tells what it has of each share, in the order of [`Share::all`].
    pub fn fact(self, in_use: bool, shares: &[Holding]) -> (String, String) {
        let digit = |two: &[Holding]| char::from_digit(two.iter().rfold(0, |sum, it| sum * 4 + *it as u32), 16);
        (self.0, [if in_use { IN_USE } else { SPARED }].into_iter().chain(shares.chunks(2).filter_map(digit)).collect())
    }

    pub fn is_used_by(&self, member: &Member) -> bool {
        member.facts.get(&self.0).is_some_and(|fact| fact.starts_with(IN_USE))
    }

    pub fn is_held_by(&self, member: &Member, share: Share) -> bool {
        self.holding(member, share) != Holding::Absent as u32
    }

    /// Held, and not about to be dropped.
    pub fn stays_with(&self, member: &Member, share: Share) -> bool {
        self.holding(member, share) == Holding::Staying as u32
    }

    fn holding(&self, member: &Member, share: Share) -> u32 {
        let digit = member.facts.get(&self.0).and_then(|fact| fact.as_bytes().get(1 + share.place() / 2));
        digit.and_then(|digit| char::from(*digit).to_digit(16)).map_or(0, |two| two >> (share.place() % 2 * 2) & 3)
    }
}
