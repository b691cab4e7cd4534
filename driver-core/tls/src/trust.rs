//! How a server must prove who it is.

use std::sync::Arc;

use rustls::CertificateError::{
    ApplicationVerificationFailure, Expired, ExpiredContext, NotValidYet, NotValidYetContext,
};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::Fingerprint;

/// Certificates that stand for themselves, and for those that they have signed.
#[derive(Clone, Debug)]
pub struct Authorities(Arc<(Vec<CertificateDer<'static>>, RootCertStore)>);

impl Authorities {
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Authorities {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Authorities(Arc::new((certificates, roots)))
    }
}

#[derive(Clone, Debug)]
pub enum Trust {
    Anyone,
    /// Under whatever name.
    SignedBy(Authorities),
    /// For the name that was dialled.
    NamedBy(Authorities),
    /// One of these very certificates, whatever its names and dates.
    Pinned(Vec<Fingerprint>),
}

impl Trust {
    /// `identity` is shown to a server that asks for one.
    pub fn client(self, identity: Option<Arc<CertifiedKey>>) -> ClientConfig {
        let provider = crate::ring();
        let verifier = Verifier { trust: self, algorithms: provider.signature_verification_algorithms };
        let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.expect("ring has them").dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        match identity {
            Some(identity) => config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => config.with_no_client_auth(),
        }
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

fn is_untimely(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidCertificate(Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. })
    )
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
        match &self.trust {
            Trust::Anyone => {}
            Trust::Pinned(pins) if pins.contains(&Fingerprint::of(own)) => {}
            Trust::Pinned(_) => return Err(ApplicationVerificationFailure.into()),
            Trust::SignedBy(authorities) | Trust::NamedBy(authorities) => {
                let (parsed, (trusted, roots)) = (ParsedCertificate::try_from(own)?, &*authorities.0);
                match verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, self.algorithms.all) {
                    // A self-signed certificate is often marked as an authority's, which no chain may end in.
                    Err(error) if trusted.contains(own) && !is_untimely(&error) => {}
                    signed => signed?,
                }
                if matches!(self.trust, Trust::NamedBy(_)) {
                    verify_server_name(&parsed, name)?;
                }
            }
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
