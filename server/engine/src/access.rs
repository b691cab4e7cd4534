//! Who may read what.

use keyway_catalog::Users;
use keyway_catalog::manifest::Manifest;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum User {
    /// Gave no password.
    #[default]
    Anonymous,
    /// Has been authenticated.
    Named(String),
}

impl User {
    /// Empty for nobody.
    pub fn name(&self) -> &str {
        match self {
            User::Anonymous => "",
            User::Named(name) => name,
        }
    }

    /// Whether the user may reach whatever the node can: its files, and any database.
    pub fn is_administrator(&self) -> bool {
        self.name() == Users::ADMIN
    }

    /// The one rule of access. [`crate::epoch::Epoch`] applies it to every tablespace that it hands out, and a
    /// cached plan serves only the user and the epoch that it was made for.
    pub fn may_read(&self, manifest: &Manifest) -> bool {
        manifest.public || *self != User::Anonymous
    }
}
