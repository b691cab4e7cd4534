//! Which versions of each tablespace are kept and which one is served, and the file that records it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use keyway_protocol::{Result, SqlState};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Checksum;

const FORMAT: u32 = 1;

/// By folded name.
pub(crate) type Histories = BTreeMap<String, History>;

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

    /// Switches to a new version, and forgets all but `keep`.
    pub(crate) fn deploy(&mut self, node: &str, manifest: Checksum, keep: u32) -> u64 {
        let number = self.versions.last().map_or(1, |newest| newest.number + 1);
        let replaced = self.version(self.record.version).map(|version| version.number);
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.versions.push(Deployed { number, node: node.into(), time, replaced, manifest });
        self.switch(node, number);

        // The way back matters more than versions that were rolled back from.
        let mut kept: Vec<u64> = std::iter::successors(Some(number), |later| self.before(*later)).collect();
        let abandoned: Vec<u64> = self.versions.iter().rev().map(|v| v.number).filter(|n| !kept.contains(n)).collect();
        kept.extend(abandoned);
        kept.truncate(keep as usize);
        self.versions.retain(|version| kept.contains(&version.number));
        number
    }

    /// Switches to a kept version: by default, the one that the current version replaced.
    pub(crate) fn roll_back(&mut self, node: &str, to: Option<u64>) -> Result<u64> {
        let current = self.record.version;
        let Some(version) = to.or_else(|| self.before(current)).filter(|number| self.version(*number).is_some()) else {
            let kept: Vec<_> = self.versions.iter().map(|version| version.number.to_string()).collect();
            let wanted = to.map_or(format!("no version before {current} is"), |to| format!("version {to} is not"));
            return Err(SqlState::UNKNOWN_OBJECT.error(format!("{wanted} kept (kept: {})", kept.join(", "))));
        };
        self.switch(node, version);
        Ok(version)
    }

    fn before(&self, number: u64) -> Option<u64> {
        self.version(self.version(number)?.replaced?).map(|version| version.number)
    }

    fn switch(&mut self, node: &str, version: u64) {
        self.record = Record { counter: self.record.counter + 1, node: node.into(), version };
    }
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
