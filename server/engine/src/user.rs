//! Who asks, and what it may read and change. A user has its grants as they stood when its statement began.

use std::sync::Arc;

use keyway_catalog::manifest::Manifest;
use keyway_catalog::{Level, Right, Rights, Users};
use keyway_protocol::{Error, Result, SqlState, fold};
use serde::{Deserialize, Serialize};

/// Two are equal if they are the same user, at whatever moments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum User {
    /// Gave no password.
    #[default]
    Anonymous,
    /// Has been authenticated. [`crate::Engine::user`] makes one of a name.
    Named(Arc<Rights>),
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

impl From<Rights> for User {
    fn from(rights: Rights) -> User {
        User::Named(rights.into())
    }
}

impl User {
    /// For a name that has been authenticated.
    pub(crate) fn named(users: &Users, name: &str) -> Result<User> {
        let unknown = || SqlState::NOT_AUTHENTICATED.error(format!("there is no user {name:?}"));
        users.rights(name).map(User::from).ok_or_else(unknown)
    }

    /// With the grants that it has now.
    pub(crate) fn renewed(&self, users: &Users) -> Result<User> {
        let Some(rights) = self.rights() else { return Ok(self.clone()) };
        users.renew(rights).map(User::from).ok_or_else(|| {
            let or_token = if rights.is_by_token() { ", or its token has been or has expired" } else { "" };
            SqlState::NOT_AUTHENTICATED.error(format!("the user {:?} has been dropped{or_token}", rights.name))
        })
    }

    /// Empty for nobody.
    pub fn name(&self) -> &str {
        match self {
            User::Anonymous => "",
            User::Named(rights) => &rights.name,
            User::Guest { guest, .. } => &guest.name,
        }
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        matches!(self, User::Anonymous | User::Guest { is_anonymous: true, .. })
    }

    pub(crate) fn guest(&self) -> Option<&Guest> {
        if let User::Guest { guest, .. } = self { Some(guest) } else { None }
    }

    #[inline]
    pub(crate) fn rights(&self) -> Option<&Rights> {
        if let User::Named(rights) = self { Some(rights) } else { None }
    }

    /// Whether the user may reach whatever the node can: its files, and any database.
    pub fn is_administrator(&self) -> bool {
        self.rights().is_some_and(Rights::is_administrator)
    }

    /// By a grant, which only a user with a name has.
    pub fn has(&self, right: &Right) -> bool {
        self.rights().is_some_and(|rights| rights.has(right))
    }

    /// Whether it may see what another does. Those without a password are not told apart, so they see nothing.
    pub fn may_watch(&self, other: &User) -> bool {
        self.is_administrator() || self == other && self.rights().is_some()
    }

    /// Whether it may know of a tablespace that is not public.
    pub(crate) fn may_reach(&self, tablespace: &str) -> bool {
        let folded = fold(tablespace);
        match self {
            User::Anonymous => false,
            User::Named(it) => it.is_administrator() || it.held().any(|right| right.tablespace() == Some(&folded)),
            User::Guest { guest, .. } => guest.tablespaces.contains(&folded),
        }
    }

    /// Whether it may read anything of a tablespace. [`crate::epoch::Epoch`] asks this of each one that it hands out,
    /// and a cached plan serves only the user and the epoch that it was made for.
    pub fn may_read(&self, manifest: &Manifest) -> bool {
        self.may(Level::Read, manifest, None) || self.rights().is_some() && self.may_reach(&manifest.tablespace)
    }

    /// Of a table or a view, or of a whole tablespace. Reading may be public or shared by a link, and nothing else is.
    pub fn may(&self, level: Level, manifest: &Manifest, table: Option<&str>) -> bool {
        let is_open = match self {
            User::Guest { is_anonymous, .. } => {
                (manifest.public || !is_anonymous) && self.may_reach(&manifest.tablespace)
            }
            _ => manifest.public,
        };
        level == Level::Read && is_open || self.has(&Right::data(level, &manifest.tablespace, table))
    }

    pub(crate) fn check(&self, level: Level, manifest: &Manifest, table: Option<&str>) -> Result<()> {
        let refusal = || self.lacks(&Right::data(level, &manifest.tablespace, table));
        self.may(level, manifest, table).then_some(()).ok_or_else(refusal)
    }

    pub fn require(&self, right: &Right) -> Result<()> {
        self.has(right).then_some(()).ok_or_else(|| self.lacks(right))
    }

    pub(crate) fn lacks(&self, right: &Right) -> Error {
        SqlState::NOT_ALLOWED.error(match self {
            User::Anonymous => "a session without a user and password is read-only".into(),
            _ => format!("user {:?} has not been granted {right}", self.name()),
        })
    }

    /// `action` ends the sentence "only an administrator may".
    pub fn require_administrator(&self, action: impl std::fmt::Display) -> Result<()> {
        let refusal = || SqlState::NOT_ALLOWED.error(format!("only an administrator may {action}"));
        self.is_administrator().then_some(()).ok_or_else(refusal)
    }
}
