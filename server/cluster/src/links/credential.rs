//! How the ends of a link know each other: the granting one by its certificate, the dialling one by a secret.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use keyway_protocol::{Error, Result, SqlState};
use keyway_tls::ring;
use rcgen::{CertificateParams, KeyPair, PKCS_ED25519};
use rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};

/// Tells a link from any other client of TLS, and carries the version of what its ends say to each other.
pub(crate) const ALPN: &[u8] = b"keyway-link/1";
const NAME: &str = "link.keyway.invalid";
/// Begins a token, and is the number of its format.
const PREFIX: &str = "keyway-link-1";

type Attempt<T> = Result<T, Box<dyn std::error::Error>>;

/// Both are DER, in Base64.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Key {
    private: String,
    pub certificate: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    pub secret: String,
    pub certificate: String,
}

impl Key {
    pub fn generate() -> Result<Key> {
        let generate = || -> Attempt<_> {
            let pair = KeyPair::generate_for(&PKCS_ED25519)?;
            let certificate = CertificateParams::new([NAME.to_owned()])?.self_signed(&pair)?;
            Ok(Key { private: BASE64.encode(pair.serialize_der()), certificate: BASE64.encode(certificate.der()) })
        };
        generate().map_err(|cause| SqlState::INTERNAL.error(format!("cannot make a key for links: {cause}")))
    }

    pub fn server(&self) -> Attempt<Arc<ServerConfig>> {
        let (chain, key) = (vec![BASE64.decode(&self.certificate)?.into()], BASE64.decode(&self.private)?);
        let server = ServerConfig::builder_with_provider(ring()).with_protocol_versions(&[&TLS13])?;
        let mut server = server.with_no_client_auth().with_single_cert(chain, PrivatePkcs8KeyDer::from(key).into())?;
        (server.alpn_protocols, server.send_tls13_tickets) = (vec![ALPN.into()], 0);
        Ok(server.into())
    }
}

impl Token {
    /// It trusts the one node that granted the token.
    pub fn client(&self) -> Result<(Arc<ClientConfig>, ServerName<'static>)> {
        let client = || -> Attempt<_> {
            let mut roots = RootCertStore::empty();
            roots.add(BASE64.decode(&self.certificate)?.into())?;
            let client = ClientConfig::builder_with_provider(ring()).with_protocol_versions(&[&TLS13])?;
            let mut client = client.with_root_certificates(roots).with_no_client_auth();
            client.alpn_protocols = vec![ALPN.into()];
            Ok((client.into(), NAME.try_into()?))
        };
        client().map_err(|_| malformed())
    }
}

fn malformed() -> Error {
    SqlState::INVALID_PARAMETER.error("this is not a whole token, as `keyway link grant` prints one")
}

impl FromStr for Token {
    type Err = Error;

    fn from_str(text: &str) -> Result<Token> {
        let [PREFIX, secret, certificate] = Vec::from_iter(text.trim().split('.'))[..] else { return Err(malformed()) };
        let token = Token { secret: secret.into(), certificate: certificate.into() };
        token.client().map(|_| token)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}.{}.{}", self.secret, self.certificate)
    }
}
