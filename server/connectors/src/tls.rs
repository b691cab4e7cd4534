//! How far a server must prove who it is.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use keyway_tls::{Authorities, Trust, pem};
use rustls::ClientConfig;

use crate::manifest::Property;
use crate::settings::Settings;

pub const ROOTS: Property =
    Property::optional("sslrootcert", "A PEM file of the authorities to trust, in place of the system's.");
pub const CERTIFICATE: Property = Property::optional("sslcert", "A PEM file of the client's certificate.");
pub const KEY: Property = Property::optional("sslkey", "A PEM file of that certificate's key.");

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

/// The client's certificate and its key, which may lie in one file.
pub fn identity(
    settings: &Settings,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
) -> keyway_protocol::Result<Option<(PathBuf, PathBuf)>> {
    match (certificate, key) {
        (None, Some(_)) => Err(settings.bad_url("sslkey needs sslcert")),
        (certificate, key) => Ok(certificate.map(|certificate| (certificate.clone(), key.unwrap_or(certificate)))),
    }
}

/// Whether a host is this machine, where nobody can listen in.
pub fn is_local(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
