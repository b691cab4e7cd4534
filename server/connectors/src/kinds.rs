//! The connectors that there are.

use std::sync::Arc;

use keyway_catalog::definition::Connection;
use keyway_protocol::Result;

use crate::database::{mysql, postgres};
use crate::manifest::Manifest;
use crate::{Connector, Settings, database};

type Open = fn(Settings) -> Result<Arc<dyn Connector>>;

static KINDS: &[(&Manifest, Open)] = &[
    // Files
    (&crate::files::LOCAL, crate::files::open),
    (&crate::files::S3, crate::files::open),
    // Servers
    (&postgres::MANIFEST, postgres::open),
    (&mysql::MANIFEST, mysql::open),
    #[cfg(feature = "mongodb")]
    (&crate::mongodb::MANIFEST, crate::mongodb::open),
    #[cfg(feature = "web")]
    (&crate::web::MANIFEST, crate::web::open),
    // Databases that are called in the node's own process
    (&database::sqlite::MANIFEST, database::sqlite::open),
    (&database::odbc::MANIFEST, database::odbc::open),
    (&crate::memory::MANIFEST, crate::memory::open),
    // Streams
    #[cfg(feature = "mqtt")]
    (&crate::mqtt::MANIFEST, crate::mqtt::open),
    // Programs of their own
    #[cfg(feature = "flight")]
    (&crate::flight::MANIFEST, crate::flight::open),
];

/// The Cargo feature that each scheme needs. It is looked up only for a scheme that no connector opens.
static FEATURES: &[(&str, &[&str])] = &[
    ("flight", &["grpc", "grpc+tls"]),
    ("mongodb", &["mongodb"]),
    ("mqtt", &["mqtt", "mqtts"]),
    ("web", &["http", "https"]),
];

pub fn manifests() -> impl Iterator<Item = &'static Manifest> {
    KINDS.iter().map(|(manifest, _)| *manifest)
}

/// Checks a connection's definition. Nothing is opened until the connector is used.
pub fn connect(connection: &Connection) -> Result<Arc<dyn Connector>> {
    let scheme = connection.url.0.split_once(':').unwrap_or_default().0.to_ascii_lowercase();
    let Some((manifest, open)) = KINDS.iter().find(|(manifest, _)| manifest.schemes.contains(&&*scheme)) else {
        if let Some((feature, _)) = FEATURES.iter().find(|(_, schemes)| schemes.contains(&&*scheme)) {
            return Err(connection.url.error(format!("this program is built without the Cargo feature {feature:?}")));
        }
        let known =
            Vec::from_iter(manifests().flat_map(|manifest| manifest.schemes).map(|scheme| format!("{scheme}:")));
        return Err(connection.url.error(format!("the URL must begin with one of {}", known.join(", "))));
    };
    open(Settings::new(connection, manifest)?)
}
