//! The driver for PostgreSQL. It speaks the protocol itself, so that rows go from the socket's buffer into Arrow's,
//! and each column comes in binary or as text, whichever can be read exactly.

mod catalog;
mod decode;
mod nested;
mod numeric;
mod statements;
mod types;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Result, Value};
use lru::LruCache;
use postgres_protocol::Oid;

use self::statements::Statement;
use self::types::Form;
use self::wire::Wire;
use super::driver::{OPERATIONS, POSTGRES_BEGIN};
use super::network::{self, Address, batches, garbled, texts};
use super::{Cancel, Client, Dialect, Driver};
use crate::manifest::{Behaviour, Manifest};
use crate::{Connector, Description, Settings};

pub static MANIFEST: Manifest = Manifest {
    name: "postgres",
    schemes: &["postgres", "postgresql"],
    properties: network::PROPERTIES,
    behaviours: &[Behaviour::Transactional, Behaviour::SharedSnapshot],
    operations: OPERATIONS,
};

/// How values are printed. The order in which `DateStyle` reads the parts of a date stays the server's.
const SET_UP: &str = "SET TimeZone = 'UTC'; SET DateStyle = ISO; SET IntervalStyle = postgres; \
    SET extra_float_digits = 3; SET bytea_output = hex; SET standard_conforming_strings = on";

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    let mut address = Address::new(&settings, 5432, &["options", "application_name"])?;
    address.socket = address.socket.map(|folder| folder.join(format!(".s.PGSQL.{}", address.port)));
    super::connector(Postgres(address.into()), &settings)
}

struct Postgres(Arc<Address>);

#[async_trait]
impl Driver for Postgres {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn connect(&self) -> Result<Box<dyn Client>> {
        let wire = Wire::open(&self.0, self.0.password()?).await.map_err(|cause| self.0.failure(cause))?;
        let (address, statements) = (self.0.clone(), LruCache::new(network::KEPT_STATEMENTS));
        let (prepared, scripts, has_just_begun, forms) = Default::default();
        let mut session = Session { address, wire, statements, prepared, scripts, has_just_begun, forms };
        session.execute(SET_UP, &[]).await?;
        Ok(Box::new(session))
    }
}

struct Session {
    address: Arc<Address>,
    wire: Wire,
    statements: LruCache<String, Arc<Statement>>,
    /// How many statements have been given a name.
    prepared: u64,
    /// How many have been run. Only a script begins or ends a transaction, or changes a table's columns.
    scripts: u64,
    /// Whether a transaction is open that has done nothing yet.
    has_just_begun: bool,
    /// Of the types that the catalog was asked about.
    forms: HashMap<Oid, Form>,
}

#[async_trait]
impl Client for Session {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn is_open(&mut self) -> bool {
        self.wire.socket.is_open()
    }

    fn cancel(&self) -> Cancel {
        let (address, peer, key) = (self.address.clone(), self.wire.socket.peer.clone(), self.wire.key);
        Box::pin(async move { _ = wire::cancel(&address, &peer, key).await })
    }

    async fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        Ok(texts(self, catalog::TABLES, &[schema.into()]).await?.into_iter().map(|[name]| name).collect())
    }

    async fn describe(&mut self, relation: &Relation) -> Result<Description> {
        self.description(relation).await
    }

    fn query<'a>(
        &'a mut self,
        sql: &'a str,
        values: &'a [Value<'a>],
        columns: &'a [Column],
        rowset: Option<u32>,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        batches(self.start(sql, values, columns), columns, rowset)
    }

    async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        if values.is_empty() {
            (self.scripts, self.has_just_begun) =
                (self.scripts + 1, sql == POSTGRES_BEGIN && !self.wire.in_transaction);
            self.wire.script(sql).await?;
        } else {
            self.start(sql, values, &[]).await?;
        }
        self.wire.finish().await
    }
}

fn parsed<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| garbled())
}
