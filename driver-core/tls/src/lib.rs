//! The TLS that drivers, nodes and connectors share: PEM files, what a server must prove, and records over any socket.

mod channel;
mod fingerprint;
pub mod pem;
mod trust;

use std::sync::Arc;

pub use channel::Channel;
pub use fingerprint::Fingerprint;
use rustls::crypto::CryptoProvider;
pub use trust::{Authorities, Trust};

/// Always passed by name, as a program may hold a second provider.
#[expect(deprecated, reason = "it lacks post-quantum key exchange, but needs no more than a C compiler")]
pub fn ring() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
