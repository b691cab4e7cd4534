//! Which versions of each tablespace are kept and which one is served, and the file that records it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use keyway_protocol::{Result, SqlState};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Checksum;

const FORMAT: u32 = 1;

/// By folded name.
pub type Histories = BTreeMap<String, History>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The latest switch.
    pub record: Record,
    /// Oldest first.
    pub versions: Vec<Deployed>,
}

/// A switch to a version, by a deploy or a rollback. Of two records, the greater is the later.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Record {
    pub counter: u64,
    pub node: String,
    pub version: u64,
}

/// How a version came to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployed {
    pub number: u64,
    pub node: String,
    /// Seconds since 1970-01-01 00:00 UTC.
    pub time: u64,
    /// The version that was being served until then.
    pub replaced: Option<u64>,
    pub manifest: Checksum,
}

impl History {
    pub fn version(&self, number: u64) -> Option<&Deployed> {
        self.versions.iter().find(|version| version.number == number)
    }

    pub fn current(&self) -> Option<&Deployed> {
        self.version(self.record.version)
    }

    /// Switches to a new version, and forgets all but `keep`.
    pub(crate) fn deploy(&mut self, record: Record, manifest: Checksum, keep: u32) {
        let number = self.versions.last().map_or(1, |newest| newest.number + 1);
        let replaced = self.current().map(|version| version.number);
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.versions.push(Deployed { number, node: record.node.clone(), time, replaced, manifest });
        self.record = Record { version: number, ..record };

        // The way back matters more than versions that were rolled back from.
        let mut kept: Vec<u64> = std::iter::successors(Some(number), |later| self.before(*later)).collect();
        let abandoned: Vec<u64> = self.versions.iter().rev().map(|v| v.number).filter(|n| !kept.contains(n)).collect();
        kept.extend(abandoned);
        kept.truncate(keep as usize);
        self.versions.retain(|version| kept.contains(&version.number));
    }

    /// The kept version that a rollback leads to: by default, the one that the current version replaced.
    pub(crate) fn way_back(&self, to: Option<u64>) -> Result<&Deployed> {
        let current = self.record.version;
        to.or_else(|| self.before(current)).and_then(|number| self.version(number)).ok_or_else(|| {
            let kept: Vec<_> = self.versions.iter().map(|version| version.number.to_string()).collect();
            let wanted = to.map_or(format!("no version before {current} is"), |to| format!("version {to} is not"));
            SqlState::UNKNOWN_OBJECT.error(format!("{wanted} kept (kept: {})", kept.join(", ")))
        })
    }

    fn before(&self, number: u64) -> Option<u64> {
        self.version(self.version(number)?.replaced?).map(|version| version.number)
    }

    /// A node that lost its folder and kept its name may repeat a record, so the content breaks a tie.
    fn order(&self) -> (&Record, Vec<String>) {
        (&self.record, self.versions.iter().map(|version| format!("{} {}", version.manifest, version.time)).collect())
    }
}

/// The ids of all kept versions.
pub fn kept(histories: &Histories) -> HashSet<Checksum> {
    histories.values().flat_map(|history| &history.versions).map(|version| version.manifest).collect()
}

/// The greatest counter of any record.
pub fn latest(histories: &Histories) -> u64 {
    histories.values().map(|history| history.record.counter).max().unwrap_or(0)
}

/// Those of `theirs` that replace `ours`.
pub fn later<'a>(theirs: &'a Histories, ours: &Histories) -> impl Iterator<Item = (&'a String, &'a History)> {
    theirs.iter().filter(|(name, their)| ours.get(*name).is_none_or(|our| their != &our && their.order() > our.order()))
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// Of the text of `tablespaces`.
    checksum: Checksum,
    tablespaces: Box<RawValue>,
}

pub(crate) fn encode(histories: &Histories) -> Vec<u8> {
    let tablespaces = serde_json::value::to_raw_value(histories).expect("histories are plain data");
    let stored = Stored { format: FORMAT, checksum: Checksum::of(tablespaces.get().as_bytes()), tablespaces };
    serde_json::to_vec(&stored).expect("histories are plain data")
}

pub(crate) fn decode(bytes: &[u8], path: &Path) -> Result<Histories> {
    let damaged = |cause: String| SqlState::DAMAGED.error(format!("{} is damaged: {cause}", path.display()));
    let Stored { format, checksum, tablespaces } =
        serde_json::from_slice(bytes).map_err(|cause| damaged(cause.to_string()))?;
    if format != FORMAT {
        let message = format!("{} has format {format}, and this program reads format {FORMAT}", path.display());
        return Err(SqlState::NOT_SUPPORTED.error(message));
    }
    if checksum != Checksum::of(tablespaces.get().as_bytes()) {
        return Err(damaged("its checksum is wrong".into()));
    }
    serde_json::from_str(tablespaces.get()).map_err(|cause| damaged(cause.to_string()))
}
