//! How far a server must prove who it is.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use keyway_tls::{Authorities, Trust, pem};
use rustls::ClientConfig;

static SYSTEM_ROOTS: LazyLock<Authorities> =
    LazyLock::new(|| Authorities::new(rustls_native_certs::load_native_certs().certs));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for Mode {
    type Err = &'static str;

    /// In PostgreSQL's words or in MySQL's.
    fn from_str(text: &str) -> Result<Mode, Self::Err> {
        Ok(match &*text.to_ascii_lowercase().replace('_', "-") {
            "disable" | "disabled" => Mode::Disable,
            "prefer" | "preferred" => Mode::Prefer,
            "require" | "required" => Mode::Require,
            "verify-ca" => Mode::VerifyCa,
            "verify-full" | "verify-identity" => Mode::VerifyFull,
            _ => return Err("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        })
    }
}

#[derive(Clone)]
pub struct Tls {
    pub mode: Mode,
    pub roots: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub fn config(&self) -> Result<ClientConfig, String> {
        let authorities = || match &self.roots {
            Some(path) => pem::certificates(path).map(Authorities::new),
            None => Ok(SYSTEM_ROOTS.clone()),
        };
        let trust = match self.mode {
            Mode::Disable | Mode::Prefer | Mode::Require => Trust::Anyone,
            Mode::VerifyCa => Trust::SignedBy(authorities()?),
            Mode::VerifyFull => Trust::NamedBy(authorities()?),
        };
        let identity = self.identity.as_ref().map(|(certificate, key)| pem::identity(certificate, key));
        Ok(trust.client(identity.transpose()?.map(Arc::new)))
    }
}
