//! How far a server must prove who it is.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer>> = LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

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
        let trusted = match &self.roots {
            _ if self.mode < Mode::VerifyCa => Vec::new(),
            Some(path) => certificates(path)?,
            None => SYSTEM_ROOTS.clone(),
        };
        #[expect(deprecated, reason = "it lacks post-quantum key exchange, but is the one provider that is built")]
        let (provider, mut roots) = (ring::default_provider(), RootCertStore::empty());
        roots.add_parsable_certificates(trusted.iter().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("ring has them")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { mode: self.mode, trusted, roots, algorithms }));
        let Some((certificate, key)) = &self.identity else { return Ok(config.with_no_client_auth()) };
        // The reader's own message may quote the key.
        let unread = |_| format!("{} holds no unencrypted PEM key that can be read", key.display());
        config
            .with_client_auth_cert(certificates(certificate)?, PrivateKeyDer::from_pem_file(key).map_err(unread)?)
            .map_err(|why| format!("{}: {why}", certificate.display()))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let text = std::fs::read(path).map_err(|why| format!("{}: {why}", path.display()))?;
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&text).map(Result::ok).collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| format!("{} holds no PEM certificates", path.display()))
}

#[derive(Debug)]
struct Verifier {
    mode: Mode,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = || ParsedCertificate::try_from(own);
        // A self-signed certificate is often marked as an authority's, which no chain may end in.
        if self.mode >= Mode::VerifyCa && !self.trusted.contains(own) {
            verify_server_cert_signed_by_trust_anchor(&parsed()?, &self.roots, chain, now, self.algorithms.all)?;
        }
        if self.mode == Mode::VerifyFull {
            verify_server_name(&parsed()?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
