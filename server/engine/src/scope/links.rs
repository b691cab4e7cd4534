//! A session's own settings for `dblink`.

use std::path::{Path, PathBuf};

use keyway_catalog::definition::Secret;
use keyway_protocol::{Result, Value};

use crate::user::User;

/// Where a session's calls look for a connection, besides its tablespace.
#[derive(Clone)]
pub(crate) struct Links {
    pub cids: PathBuf,
    pub secret: Option<Secret>,
}

impl Links {
    pub fn new(cids: &Path) -> Links {
        Links { cids: cids.into(), secret: None }
    }

    pub fn has_secret(&self) -> bool {
        self.secret.is_some()
    }

    pub fn set_secret(&mut self, user: &User, secret: Option<&Value>) -> Result<()> {
        user.require_administrator("give dblink a secret")?;
        self.secret = secret.filter(|secret| **secret != Value::Null).map(|secret| Secret(secret.to_string()));
        Ok(())
    }
}
