//! Reads certificates and keys. Each error names the file, and none quotes it.

use std::path::Path;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|why| format!("{}: {why}", path.display()))
}

/// At least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(path)?).map(Result::ok).collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| format!("{} holds no PEM certificates", path.display()))
}

/// A certificate, followed by those of its issuers, and its key. They may be in one file.
pub fn identity(certificate: &Path, key: &Path) -> Result<CertifiedKey, String> {
    let chain = certificates(certificate)?;
    let unread = |_| format!("{} holds no unencrypted PEM key that can be read", key.display());
    let private = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(unread)?;
    CertifiedKey::from_der(chain, private, &crate::ring()).map_err(|why| match why {
        rustls::Error::InconsistentKeys(_) => format!("{} is not the key of {}", key.display(), certificate.display()),
        why => format!("{}: {why}", certificate.display()),
    })
}
