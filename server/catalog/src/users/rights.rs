//! What can be granted, and all that one user has been.

use std::collections::BTreeSet;
use std::fmt;

use keyway_protocol::fold;
use serde::{Deserialize, Serialize};

use super::{Account, AccountKind, Accounts, Token, Users};

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    Write,
    Admin,
}

/// The names of tablespaces, tables and connections are folded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    /// On one table or view, or on all of a tablespace.
    Data { tablespace: String, table: Option<String>, level: Level },
    /// To pass SQL to a connection, and to create tables in it.
    Connection { tablespace: String, name: String },
    /// All that a role has. That of the user `admin` makes an administrator.
    Role { name: String, born: u64 },
}

/// A user, with what it and its roles held at one moment.
#[derive(Clone, Debug)]
pub struct Rights {
    pub name: String,
    /// Those that it has through others too.
    pub roles: Vec<String>,
    born: u64,
    /// With which it signed in.
    token: Option<Token>,
    held: BTreeSet<Right>,
    is_administrator: bool,
}

impl Right {
    pub fn data(level: Level, tablespace: &str, table: Option<&str>) -> Right {
        Right::Data { tablespace: fold(tablespace), table: table.map(fold), level }
    }

    pub fn connection(tablespace: &str, name: &str) -> Right {
        Right::Connection { tablespace: fold(tablespace), name: fold(name) }
    }

    /// Itself, and the greater levels on the same thing.
    pub(super) fn and_above(&self) -> Vec<Right> {
        let Right::Data { tablespace, table, level } = self else { return vec![self.clone()] };
        let levels = [Level::Read, Level::Write, Level::Admin].into_iter().filter(|above| above >= level);
        levels.map(|level| Right::Data { tablespace: tablespace.clone(), table: table.clone(), level }).collect()
    }

    pub fn tablespace(&self) -> Option<&str> {
        match self {
            Right::Data { tablespace, .. } | Right::Connection { tablespace, .. } => Some(tablespace),
            Right::Role { .. } => None,
        }
    }
}

impl Rights {
    pub(super) fn of(account: &Account, accounts: &Accounts, token: Option<Token>) -> Rights {
        let (mut held, mut roles, mut unseen) = (BTreeSet::new(), Vec::new(), vec![account]);
        while let Some(next) = unseen.pop() {
            for (right, _) in next.rights().filter(|(right, _)| accounts.counts(right)) {
                if let (true, Right::Role { name, .. }) = (held.insert(right.clone()), right) {
                    roles.push(name.clone());
                    unseen.extend(accounts.find(name).filter(|role| role.kind == AccountKind::Role));
                }
            }
        }
        let is_administrator = roles.iter().chain([&account.name]).any(|name| name == Users::ADMIN);
        Rights { name: account.name.clone(), roles, born: account.born, token, held, is_administrator }
    }

    /// `None` once the user is dropped, or the token with which it signed in is dropped or has expired.
    pub(super) fn renewed(&self, accounts: &Accounts) -> Option<Rights> {
        let account = accounts.user(&self.name).filter(|account| account.born == self.born)?;
        let is_kept = self.token.as_ref().is_none_or(|token| account.tokens().any(|(_, kept)| kept == token));
        (is_kept && !self.has_expired()).then(|| Rights::of(account, accounts, self.token.clone()))
    }

    /// It reads the clock only for a token that expires.
    #[inline]
    pub fn has_expired(&self) -> bool {
        self.token.as_ref().is_some_and(Token::has_expired)
    }

    pub fn is_by_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn is_administrator(&self) -> bool {
        self.is_administrator
    }

    pub fn has(&self, wanted: &Right) -> bool {
        let holds = |right: &Right| right.and_above().iter().any(|right| self.held.contains(right));
        self.is_administrator
            || holds(wanted)
            || matches!(wanted, Right::Data { tablespace, level, .. } if holds(&Right::data(*level, tablespace, None)))
    }

    /// Those that were granted, to it or to its roles.
    pub fn held(&self) -> impl Iterator<Item = &Right> {
        self.held.iter()
    }
}

/// Whether the two are the same user's, at whatever moments.
impl PartialEq for Rights {
    fn eq(&self, other: &Rights) -> bool {
        (&self.name, self.born) == (&other.name, other.born)
    }
}

impl Eq for Rights {}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// As `GRANT` writes it.
impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Right::Data { tablespace, table: None, level } => write!(f, "{level} ON TABLESPACE {tablespace}"),
            Right::Data { tablespace, table: Some(table), level } => write!(f, "{level} ON TABLE {tablespace}.{table}"),
            Right::Connection { tablespace, name } => write!(f, "USAGE ON CONNECTION {tablespace}.{name}"),
            Right::Role { name, .. } => write!(f, "the role {name}"),
        }
    }
}
