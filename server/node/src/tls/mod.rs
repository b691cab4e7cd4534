//! The TLS that a node offers its clients.

mod certificate;

use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyway_cluster::Cluster;
use keyway_protocol::{Result, SqlState};
use keyway_tls::{Fingerprint, pem, ring};
use parking_lot::RwLock;
use tokio_rustls::rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use tokio_rustls::rustls::sign::SingleCertAndKey;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, ServerConnection};
use x509_cert::Certificate;
use x509_cert::der::Decode;

/// The key of the fact by which members, and through them drivers, know a node's fingerprint.
pub(crate) const FINGERPRINT_FACT: &str = "certificate";
/// In heartbeats: how often the files are looked at for a renewal.
const RENEWAL: u32 = 4;

/// From where a node takes clients without TLS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Plaintext {
    Never,
    #[default]
    Loopback,
    Anywhere,
}

#[derive(Clone, Debug, Default)]
pub struct TlsOptions {
    /// A PEM file with the node's certificate, and then its issuers'. Without one, the node makes and keeps its own.
    pub certificate: Option<PathBuf>,
    /// Unless it is in the certificate's file.
    pub key: Option<PathBuf>,
    /// The authorities whose certificates sign clients in.
    pub client_ca: Option<PathBuf>,
    pub plaintext: Plaintext,
    /// The node's names in DNS, besides the one that it advertises.
    pub host_names: Vec<String>,
}

pub(crate) struct Tls {
    pub plaintext: Plaintext,
    /// All that the node is known by.
    pub host_names: Vec<String>,
    certificate: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
    current: RwLock<(Arc<ServerConfig>, Fingerprint)>,
}

impl Tls {
    /// `addresses` are those that the node was told to listen on and to advertise.
    pub fn open(options: TlsOptions, data_dir: &Path, listen: SocketAddr, addresses: [&str; 2]) -> Result<Tls> {
        let TlsOptions { certificate, key, client_ca, plaintext, mut host_names } = options;
        host_names.extend(addresses.map(|address| keyway::security::name_of(address).to_owned()));
        let (certificate, key) = match (certificate, key) {
            (Some(certificate), key) => (certificate.clone(), key.unwrap_or(certificate)),
            (None, None) => certificate::own(data_dir, listen, &host_names)?,
            (None, Some(_)) => return Err(SqlState::BAD_CONFIGURATION.error("--tls-key needs --tls-cert")),
        };
        let current = load(&certificate, &key, client_ca.as_deref());
        let current = current.map_err(|why| SqlState::BAD_CONFIGURATION.error(why))?.into();
        if key.metadata().is_ok_and(|file| file.permissions().mode() & 0o004 != 0) {
            tracing::warn!("{} is not private: chmod 600 it", key.display());
        }
        Ok(Tls { plaintext, host_names, certificate, key, client_ca, current })
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        self.current.read().0.clone()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.current.read().1
    }

    pub fn announce(&self, cluster: &Cluster) {
        tracing::info!("the TLS certificate {} has the fingerprint {}", self.certificate.display(), self.fingerprint());
        cluster.publish(FINGERPRINT_FACT, self.fingerprint().to_string()).expect("a fingerprint is short");
    }

    /// Serves the files anew whenever they have changed. While they do not fit together, the old ones stay.
    pub async fn follow_renewals(self: Arc<Self>, cluster: Arc<Cluster>) {
        let mut seen = None;
        loop {
            let mut contents = Vec::new();
            for file in [&self.certificate, &self.key].into_iter().chain(&self.client_ca) {
                contents.push(tokio::fs::read(file).await.ok());
            }
            if seen.as_ref() != Some(&contents) {
                seen = Some(contents);
                match load(&self.certificate, &self.key, self.client_ca.as_deref()) {
                    Ok((config, fingerprint)) => {
                        let (_, old) = std::mem::replace(&mut *self.current.write(), (config, fingerprint));
                        if old != fingerprint {
                            self.announce(&cluster);
                        }
                    }
                    Err(why) => tracing::warn!("the node keeps its TLS certificates: {why}"),
                }
            }
            tokio::time::sleep(cluster.heartbeat() * RENEWAL).await;
        }
    }
}

fn load(certificate: &Path, key: &Path, client_ca: Option<&Path>) -> Result<(Arc<ServerConfig>, Fingerprint), String> {
    let identity = pem::identity(certificate, key)?;
    let fingerprint = Fingerprint::of(&identity.cert[0]);
    let clients = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(file) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(pem::certificates(file)?);
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), ring()).allow_unauthenticated();
            verifier.build().map_err(|why| format!("{}: {why}", file.display()))?
        }
    };
    let config = ServerConfig::builder_with_provider(ring()).with_safe_default_protocol_versions();
    let config = config.expect("ring has them").with_client_cert_verifier(clients);
    let mut config = config.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    config.alpn_protocols = ["h2", "http/1.1", "http/1.0"].map(Vec::from).into();
    // A resumed session would sign a client in by a certificate that has expired since.
    (config.send_tls13_tickets, config.session_storage) = (0, Arc::new(NoServerSessionStorage {}));
    Ok((config.into(), fingerprint))
}

/// The common name of the certificate that a client has proved to be its own; empty if it has no such name.
pub(crate) fn certified_name(connection: &ServerConnection) -> Option<String> {
    let certificate = Certificate::from_der(connection.peer_certificates()?.first()?).ok();
    let name = certificate.and_then(|it| it.tbs_certificate().subject().common_name().ok().flatten());
    Some(name.map(|name| name.value().into_owned()).unwrap_or_default())
}
