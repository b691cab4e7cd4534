//! The paths and messages of a node's administration interface.

use keyway_catalog::Deployed;
use keyway_catalog::manifest::{Manifest, StoredFile};
use serde::{Deserialize, Serialize};

/// `GET` gives a [`Status`].
pub const STATUS: &str = "/v1/admin/status";
/// `GET`, with a [`Named`] query, gives the tablespace's [`Version`]s, oldest first.
pub const VERSIONS: &str = "/v1/admin/versions";
/// `POST` a [`Rollback`] for the number of the version that is then served.
pub const ROLLBACK: &str = "/v1/admin/rollback";
/// `POST` a list of files for those that no node holds undamaged, or an error if they would not fit.
pub const LACKING: &str = "/v1/admin/lacking";
/// `POST` a [`Deploy`] on one line, and then the content of its files, for the numbers of the new versions.
pub const DEPLOY: &str = "/v1/admin/deploy";
pub const DEPLOY_CONTENT_TYPE: &str = "application/vnd.keyway.deploy";

/// `POST` a file's live part for its tables as a manifest holds them, with warnings.
pub const DEFINE: &str = "/v1/admin/define";
/// `POST` a file's live part for what reading each of its sources finds.
pub const CHECK: &str = "/v1/admin/check";
/// `POST` a [`Retire`].
pub const RETIRE: &str = "/v1/admin/retire";
/// `POST` a change to the node's links, or `"List"`.
pub const LINKS: &str = "/v1/admin/links";

/// The most JSON in one request: about a million files.
pub const MAX_JSON_BYTES: usize = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub node: String,
    /// The release of Keyway that it runs.
    pub release: String,
    pub free_bytes: u64,
    /// The version that each tablespace serves.
    pub tablespaces: Vec<Version>,
    /// By name, and with this node.
    pub members: Vec<Member>,
    pub under_replicated: Vec<Shortage>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub address: String,
    /// `up`, `draining`, `catching up` or `down`.
    pub state: String,
    /// How many it holds, of served versions.
    pub partitions: usize,
    /// If it is draining, how many of its copies have yet to reach other nodes.
    pub to_move: Option<usize>,
}

/// Partitions that have fewer copies than `replicas` on the nodes that answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shortage {
    pub tablespace: String,
    pub partitions: Vec<u32>,
    pub copies: u32,
    pub replicas: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Retire {
    pub node: String,
    pub step: Retirement,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Retirement {
    Drain,
    Undrain,
    Forget,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Named {
    pub tablespace: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Version {
    pub tablespace: String,
    pub deployed: Deployed,
    pub current: bool,
    /// Or why it cannot be read.
    pub manifest: Result<Manifest, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rollback {
    pub tablespace: String,
    pub to: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Deploy {
    pub manifests: Vec<Manifest>,
    /// The files whose content follows, in this order.
    pub files: Vec<StoredFile>,
}
