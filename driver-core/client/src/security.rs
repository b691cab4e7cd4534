//! Which of a session's connections have TLS, and how each node must prove who it is.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use keyway_protocol::{Result, SqlState};
use keyway_tls::{Authorities, Channel, Fingerprint, Trust, pem};
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ClientConnection};

use crate::config::Config;

/// Half a batch.
const READ_SIZE: usize = 64 << 10;

/// It is settled once for a session, so nothing that a node says or does makes a later connection weaker.
pub struct Security(Policy);

enum Policy {
    /// With `tls=false`.
    Plain,
    /// The given hosts are on this machine. Members that are not need TLS.
    Loopback,
    Tls {
        trust: Trust,
        identity: Option<Arc<CertifiedKey>>,
        name: Option<String>,
    },
}

/// The way to one host.
#[derive(Clone, Debug)]
pub struct Tls {
    config: Arc<ClientConfig>,
    name: String,
}

/// Of `host:port`, without brackets.
pub fn name_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(name, _)| name).trim_matches(['[', ']'])
}

/// By how it is written. Whoever answers for DNS could make any other name mean this machine.
pub(crate) fn is_loopback(address: &str) -> bool {
    let name = name_of(address);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

impl Security {
    /// Reads the files that the options name, so a renewed one counts from the next session.
    pub fn of(config: &Config) -> Result<Security> {
        Policy::of(config).map(Security).map_err(|why| SqlState::CANNOT_CONNECT.error(why))
    }

    /// For one of the given hosts; `None` if it is dialled in the clear.
    pub fn given(&self, address: &str) -> Option<Tls> {
        self.member(address, None)
    }

    /// For a member that a node has told of, with its fingerprint. That node was verified, so its word stands in
    /// for a pin. It does not stand in for an authority's.
    pub(crate) fn member(&self, address: &str, told: Option<Fingerprint>) -> Option<Tls> {
        let (mut trust, identity, name) = match &self.0 {
            Policy::Plain => return None,
            Policy::Loopback if is_loopback(address) => return None,
            Policy::Loopback => (Trust::Pinned(Vec::new()), None, None),
            Policy::Tls { trust, identity, name } => (trust.clone(), identity.clone(), name.as_deref()),
        };
        if let Trust::Pinned(pins) = &mut trust {
            pins.extend(told);
        }
        let mut config = trust.client(identity);
        config.resumption = Resumption::disabled();
        Some(Tls { config: config.into(), name: name.unwrap_or(name_of(address)).into() })
    }
}

impl Policy {
    fn of(config: &Config) -> Result<Policy, String> {
        let Config { tls, tls_ca, tls_fingerprint, tls_cert, tls_key, tls_name, hosts, .. } = config;
        let is_described = !tls_fingerprint.is_empty() || [tls_ca, tls_cert, tls_key, tls_name] != [&None; 4];
        match tls {
            Some(false) if is_described => return Err("tls=false goes with no other tls option".into()),
            Some(false) => return Ok(Policy::Plain),
            None if !is_described && hosts.iter().all(|host| is_loopback(host)) => return Ok(Policy::Loopback),
            Some(true) | None => {}
        }
        let trust = match (tls_ca, &tls_fingerprint[..]) {
            // Not kept between sessions, as a driver would leak them each time that it is unloaded.
            (None, []) => Trust::NamedBy(Authorities::new(rustls_native_certs::load_native_certs().certs)),
            (Some(file), []) => Trust::NamedBy(Authorities::new(pem::certificates(Path::new(file))?)),
            (None, pins) => Trust::Pinned(pins.into()),
            (Some(_), _) => return Err("give either tls_ca or tls_fingerprint, not both".into()),
        };
        let identity = match (tls_cert, tls_key.as_ref().or(tls_cert.as_ref())) {
            (Some(certificate), Some(key)) => Some(pem::identity(Path::new(certificate), Path::new(key))?.into()),
            (None, Some(_)) => return Err("tls_key needs tls_cert".into()),
            (_, None) => None,
        };
        Ok(Policy::Tls { trust, identity, name: tls_name.clone() })
    }
}

impl Tls {
    /// For one new connection.
    pub fn channel(&self) -> std::io::Result<Channel> {
        let unfit = |_| std::io::Error::other(format!("no certificate can be for the name {:?}", self.name));
        let name = ServerName::try_from(self.name.clone()).map_err(unfit)?;
        let connection = ClientConnection::new(self.config.clone(), name).map_err(std::io::Error::other)?;
        Ok(Channel::new(connection, READ_SIZE))
    }
}
