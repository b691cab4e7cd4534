//! What a connector says of itself: the properties that it takes, how it behaves and what it can do.

use keyway_protocol::{Error, SqlState};
use serde::{Deserialize, Serialize};

use crate::filter::Test;

#[derive(Debug)]
pub struct Manifest {
    pub name: &'static str,
    /// Of the URLs that it opens.
    pub schemes: &'static [&'static str],
    pub properties: &'static [Property],
    pub behaviours: &'static [Behaviour],
    /// The planner offers it no other.
    pub operations: &'static [Operation],
}

/// A key of a connection.
#[derive(Debug)]
pub struct Property {
    pub name: &'static str,
    pub required: bool,
    /// A secret may also be given as `NAME_env` or `NAME_file`.
    pub secret: bool,
    pub meaning: &'static str,
}

/// The manifest of a connector outside the node, as it is sent.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    pub protocol: u32,
    pub name: String,
    /// In [`words`].
    pub operations: Vec<String>,
    #[serde(default)]
    pub filters: Vec<Test>,
    #[serde(default)]
    pub properties: Vec<OfferedProperty>,
}

/// A parameter of an outside connector's URL.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OfferedProperty {
    pub name: String,
    #[serde(default)]
    pub required: bool,
    pub meaning: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// Changes take effect together or not at all.
    Transactional,
    /// The ranges of a parallel fetch see the same rows.
    SharedSnapshot,
    /// It takes a bound integer for the type of the column that it meets, and fails if that is too small.
    NarrowsValues,
    /// It notices that a source has changed.
    DetectsChange,
    /// Its rows do not outlive the node's process.
    Ephemeral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    ListTables,
    Project,
    Filter,
    Limit,
    Order,
    Group,
    Join,
    ParallelFetch,
    PassThrough,
    Insert,
    Update,
    Delete,
    Truncate,
    CreateTable,
    AlterTable,
    DropTable,
    CreateIndex,
    DropIndex,
    Subscribe,
}

impl Property {
    pub const fn optional(name: &'static str, meaning: &'static str) -> Property {
        Property { name, required: false, secret: false, meaning }
    }

    pub const fn secret(name: &'static str, meaning: &'static str) -> Property {
        Property { name, required: false, secret: true, meaning }
    }
}

impl Offer {
    pub fn can(&self, operation: Operation) -> bool {
        self.operations.contains(&words(operation))
    }
}

impl Manifest {
    pub fn can(&self, operation: Operation) -> bool {
        self.operations.contains(&operation)
    }

    pub fn lacks(&self, operation: Operation) -> Error {
        SqlState::NOT_SUPPORTED.error(format!("the {} connector lacks the operation {}", self.name, words(operation)))
    }
}

/// A behaviour or an operation as users read it: `PASS_THROUGH`.
pub fn words(name: impl std::fmt::Debug) -> String {
    let mut words = String::new();
    for letter in format!("{name:?}").chars() {
        words.extend((letter.is_uppercase() && !words.is_empty()).then_some('_'));
        words.push(letter.to_ascii_uppercase());
    }
    words
}
