//! Serves any connector over Flight, so that it can run outside the node.

mod rows;
mod service;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use keyway_catalog::definition::{Origin, Relation};
use keyway_protocol::{Error, Result, SqlState};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

use super::MANIFEST;
use super::messages::{MAX_MESSAGE, PROTOCOL, Request};
use crate::Connector;
use crate::filter::Test;
use crate::manifest::{Offer, Operation, words};

/// It offers columns, filters and limits, and does itself whichever of them the connector declines.
pub struct Adapter {
    connector: Arc<dyn Connector>,
    /// If there are any, no other table is served.
    named: BTreeMap<String, Origin>,
    /// Digests are compared in constant time.
    authorization: Option<blake3::Hash>,
    identity: Option<Identity>,
}

impl Adapter {
    pub fn new(connector: Arc<dyn Connector>) -> Adapter {
        Adapter { connector, named: BTreeMap::new(), authorization: None, identity: None }
    }

    /// Serves a source, such as a query or some files, under a name. Only named sources are served then.
    pub fn table(mut self, name: &str, origin: Origin) -> Adapter {
        self.named.insert(name.into(), origin);
        self
    }

    /// Refuses calls without this token.
    pub fn token(self, token: &str) -> Adapter {
        Adapter { authorization: Some(blake3::hash(format!("Bearer {token}").as_bytes())), ..self }
    }

    /// Serves only TLS, with a chain of certificates and its key in PEM.
    pub fn tls(self, certificates: &[u8], key: &[u8]) -> Adapter {
        Adapter { identity: Some(Identity::from_pem(certificates, key)), ..self }
    }

    /// Serves until it is dropped. Off loopback it needs a token and TLS.
    pub async fn serve(mut self, listener: TcpListener) -> Result<()> {
        let address = listener.local_addr().map_err(|cause| Error::io("the listener", cause))?;
        if !address.ip().is_loopback() && (self.authorization.is_none() || self.identity.is_none()) {
            return Err(SqlState::BAD_CONFIGURATION.error(format!("to serve {address}, give a token and TLS")));
        }
        let failed = |cause| SqlState::IO.error(format!("cannot serve {address}: {cause:?}"));
        let mut server = Server::builder();
        if let Some(identity) = self.identity.take() {
            server = server.tls_config(ServerTlsConfig::new().identity(identity)).map_err(failed)?;
        }
        let service = FlightServiceServer::new(self).max_decoding_message_size(MAX_MESSAGE);
        server.serve_with_incoming(service, TcpIncoming::from(listener).with_nodelay(Some(true))).await.map_err(failed)
    }

    fn offer(&self) -> Offer {
        let manifest = self.connector.manifest();
        let lists = manifest.can(Operation::ListTables) || !self.named.is_empty();
        let operations = MANIFEST.operations.iter().filter(|operation| lists || **operation != Operation::ListTables);
        Offer {
            protocol: PROTOCOL,
            name: manifest.name.into(),
            operations: operations.map(words).collect(),
            filters: Test::ALL.into(),
            properties: Vec::new(),
        }
    }

    async fn tables(&self, request: &Request) -> Result<Vec<String>> {
        match self.named.is_empty() {
            true => self.connector.tables(request.schema.as_deref()).await,
            false => Ok(self.named.keys().filter(|_| request.schema.is_none()).cloned().collect()),
        }
    }

    fn origin(&self, request: &Request) -> Result<Origin> {
        let (schema, name) = (request.schema.clone(), request.table.clone().unwrap_or_default());
        if self.named.is_empty() {
            return Ok(Origin::Database { relation: Relation::Table { schema, name }, fetch: Default::default() });
        }
        let found = self.named.get(&name).filter(|_| schema.is_none()).cloned();
        found.ok_or_else(|| SqlState::UNKNOWN_TABLE.error(format!("there is no table {name:?}")))
    }
}
