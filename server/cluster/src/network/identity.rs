//! The TLS identity that all holders of a cluster's secret share.

use std::sync::Arc;

use argon2::{Algorithm, Argon2, Params, Version};
use keyway_protocol::{Result, SqlState};
use keyway_tls::ring;
use rcgen::{CertificateParams, KeyPair, PKCS_ED25519};
use rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

const MIN_SECRET: usize = 16;
/// Tells a node from any other client of TLS, and carries the version of what nodes say to each other.
pub(crate) const ALPN: &[u8] = b"keyway-peer/1";
const NAME: &str = "peer.keyway.invalid";
/// What precedes the seed in an Ed25519 private key (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub(crate) struct Identity {
    pub(crate) client: Arc<ClientConfig>,
    pub(crate) server: Arc<ServerConfig>,
    pub(crate) name: ServerName<'static>,
}

impl Identity {
    pub fn derive(secret: &str) -> Result<Identity> {
        if secret.chars().count() < MIN_SECRET {
            let message = format!(
                "the cluster's secret needs at least {MIN_SECRET} characters; `openssl rand -hex 16` makes one"
            );
            return Err(SqlState::BAD_CONFIGURATION.error(message));
        }
        derive(secret).map_err(|cause| SqlState::INTERNAL.error(format!("cannot derive the cluster's key: {cause}")))
    }
}

fn derive(secret: &str) -> Result<Identity, Box<dyn std::error::Error>> {
    // Whoever reaches the port sees the public key and can test guesses against it, so each must be costly.
    // The memory is that of a password check, as the allocator keeps the largest block that an idle node has used.
    let mut seed = [0; 32];
    let slow = Params::new(Params::DEFAULT_M_COST, 5, 1, None)
        .map(|cost| Argon2::new(Algorithm::Argon2id, Version::V0x13, cost));
    slow.and_then(|slow| slow.hash_password_into(secret.as_bytes(), ALPN, &mut seed)).map_err(|it| it.to_string())?;
    let key = PrivatePkcs8KeyDer::from([PKCS8_PREFIX, &seed].concat());
    let pair = KeyPair::from_pkcs8_der_and_sign_algo(&key, &PKCS_ED25519)?;
    let chain = vec![CertificateParams::new([NAME.to_owned()])?.self_signed(&pair)?.der().clone()];

    let mut roots = RootCertStore::empty();
    roots.add(chain[0].clone())?;
    let (roots, ring) = (Arc::new(roots), ring());
    let mut client = ClientConfig::builder_with_provider(ring.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots.clone())
        .with_client_auth_cert(chain.clone(), key.clone_key().into())?;
    let mut server = ServerConfig::builder_with_provider(ring.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots, ring).build()?)
        .with_single_cert(chain, key.into())?;
    (client.alpn_protocols, server.alpn_protocols) = (vec![ALPN.into()], vec![ALPN.into()]);
    // All nodes have one name, so a ticket would mostly be offered to the wrong one.
    server.send_tls13_tickets = 0;
    Ok(Identity { client: client.into(), server: server.into(), name: NAME.try_into()? })
}
