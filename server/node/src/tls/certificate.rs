//! The certificate that a node makes for itself when it is given none.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use keyway_catalog::write_atomically;
use keyway_protocol::{Result, SqlState};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use tokio_rustls::rustls::pki_types::ServerName;

const CERTIFICATE: &str = "tls-certificate.pem";
const KEY: &str = "tls-key.pem";

/// Gives the files of the certificate and of its key. Clients pin it, so one that is there is never made again.
pub(super) fn own(data_dir: &Path, listen: SocketAddr, names: &[String]) -> Result<(PathBuf, PathBuf)> {
    let (certificate, key) = (data_dir.join(CERTIFICATE), data_dir.join(KEY));
    if !certificate.exists() {
        let made = make(all_names(listen, names));
        let (public, private) =
            made.map_err(|cause| SqlState::INTERNAL.error(format!("cannot make a certificate: {cause}")))?;
        // In this order, a crash leaves no certificate without its key.
        write_atomically(&key, private.as_bytes())?;
        write_atomically(&certificate, public.as_bytes())?;
    }
    Ok((certificate, key))
}

/// On the curve P-256, as browsers take no Ed25519.
fn make(names: Vec<String>) -> Result<(String, String), rcgen::Error> {
    let (key, mut parameters) = (KeyPair::generate()?, CertificateParams::new(names)?);
    // In a file of several nodes' certificates, OpenSSL tries only one of each subject.
    parameters.distinguished_name.push(DnType::CommonName, format!("Keyway node {:.12}", keyway_catalog::secret()));
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    Ok((parameters.self_signed(&key)?.pem(), key.serialize_pem()))
}

/// All by which a client is likely to dial the node.
fn all_names(listen: SocketAddr, given: &[String]) -> Vec<String> {
    let mut names = BTreeSet::from(["localhost", "127.0.0.1", "::1"].map(String::from));
    names.extend(given.iter().cloned().chain([listen.ip().to_string()]));
    if listen.ip().is_unspecified() {
        names.extend(if_addrs::get_if_addrs().into_iter().flatten().map(|interface| interface.ip().to_string()));
    }
    if !listen.ip().is_loopback() {
        names.extend(std::fs::read_to_string("/proc/sys/kernel/hostname").map(|name| name.trim().to_owned()));
    }
    let is_wildcard = |name: &str| name.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
    names.into_iter().filter(|name| ServerName::try_from(name.as_str()).is_ok() && !is_wildcard(name)).collect()
}
