//! The checksum that names a stored file.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// BLAKE3, written in hexadecimal. As it holds no text, a name from a manifest cannot lead out of the data folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Checksum(blake3::Hash);

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Checksum(blake3::hash(bytes))
    }

    pub fn parse(text: &str) -> Option<Self> {
        blake3::Hash::from_hex(text).ok().map(Checksum)
    }
}

impl From<&blake3::Hasher> for Checksum {
    fn from(hasher: &blake3::Hasher) -> Self {
        Checksum(hasher.finalize())
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Checksum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Checksum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Checksum::parse(&text).ok_or_else(|| de::Error::custom("a checksum is 64 hexadecimal digits"))
    }
}
