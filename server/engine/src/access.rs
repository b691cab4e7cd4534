//! Who may read and write what.

use std::sync::Arc;

use keyway_catalog::Users;
use keyway_catalog::manifest::Manifest;
use keyway_protocol::fold;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum User {
    /// Gave no password.
    #[default]
    Anonymous,
    /// Has been authenticated.
    Named(String),
    /// Asks from beyond a link, where it may have given no password.
    Guest { guest: Arc<Guest>, is_anonymous: bool },
}

/// What the links that a request has crossed allow it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guest {
    pub name: String,
    /// Folded. It can read no other.
    pub tablespaces: Vec<String>,
    /// Whether every one of the links takes an administrator's changes.
    pub may_change: bool,
}

impl User {
    /// Empty for nobody.
    pub fn name(&self) -> &str {
        match self {
            User::Anonymous => "",
            User::Named(name) => name,
            User::Guest { guest, .. } => &guest.name,
        }
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        matches!(self, User::Anonymous | User::Guest { is_anonymous: true, .. })
    }

    pub(crate) fn guest(&self) -> Option<&Guest> {
        if let User::Guest { guest, .. } = self { Some(guest) } else { None }
    }

    /// Whether no link keeps it from a tablespace.
    pub(crate) fn may_reach(&self, tablespace: &str) -> bool {
        self.guest().is_none_or(|guest| guest.tablespaces.contains(&fold(tablespace)))
    }

    /// Whether the user may reach whatever the node can: its files, and any database.
    pub fn is_administrator(&self) -> bool {
        matches!(self, User::Named(name) if name == Users::ADMIN)
    }

    /// Reading may be public, and writing never is.
    pub(crate) fn may_write(&self) -> bool {
        matches!(self, User::Named(_))
    }

    /// The one rule of access. [`crate::epoch::Epoch`] applies it to every tablespace that it hands out, and a
    /// cached plan serves only the user and the epoch that it was made for.
    pub fn may_read(&self, manifest: &Manifest) -> bool {
        (manifest.public || !self.is_anonymous()) && self.may_reach(&manifest.tablespace)
    }
}
