//! Any data source that has an ODBC driver, through unixODBC.

mod calls;
mod codes;
mod connection_string;
mod fetch;
mod product;
mod session;
mod types;

use std::sync::Arc;

use async_trait::async_trait;
use keyway_protocol::Result;
use parking_lot::Mutex;

use super::{CONNECT_TIMEOUT, Client, Driver, POOL_SIZE, blocking};
use crate::manifest::{Behaviour, Manifest, Operation::*, Property};
use crate::{Connector, Settings};
use calls::Connection;
use codes::info;
use connection_string::ConnectionString;
use product::Product;
use session::Session;

pub static MANIFEST: Manifest = Manifest {
    name: "odbc",
    schemes: &["odbc"],
    properties: &[
        Property::optional("user", "added to the connection string as UID"),
        Property::secret("password", "added to the connection string as PWD"),
        POOL_SIZE,
        CONNECT_TIMEOUT,
    ],
    behaviours: &[Behaviour::Transactional, Behaviour::NarrowsValues],
    operations: &[ListTables, Project, Filter, Group, ParallelFetch, PassThrough, Insert, Update, Delete, Truncate],
};

#[derive(Clone)]
pub struct Odbc {
    settings: Settings,
    string: ConnectionString,
    /// Only a connection shows which driver a string leads to.
    last_product: Arc<Mutex<Product>>,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    super::connector(Odbc::new(&settings)?, &settings)
}

impl Odbc {
    pub fn new(settings: &Settings) -> Result<Odbc> {
        let string = ConnectionString::parse(settings.url().split_once(':').unwrap_or_default().1);
        let string = string.map_err(|why| settings.bad_url(why))?;
        // Without its options, this driver would create a missing file.
        let is_sqlite = string.get("driver").is_some_and(|driver| driver.to_lowercase().contains("sqlite"));
        let last_product = Arc::new(Mutex::new(if is_sqlite { Product::Sqlite } else { Product::Other }));
        Ok(Odbc { settings: settings.clone(), string, last_product })
    }

    fn session(&self) -> Result<Session> {
        let expected = *self.last_product.lock();
        let mut connection = self.connection(expected)?;
        let driver = connection.info(info::DRIVER_NAME)?;
        if driver.starts_with("psqlodbca") {
            return Err(self.settings.bad_url("the driver PostgreSQL ANSI changes text; use PostgreSQL Unicode"));
        }
        let product = Product::of(&driver, &connection.info(info::DBMS_NAME)?);
        if product != expected {
            *self.last_product.lock() = product;
            drop(connection);
            connection = self.connection(product)?;
        }
        Session::new(connection, product)
    }

    fn connection(&self, product: Product) -> Result<Connection> {
        let mut string = self.string.clone();
        let (user, password) = (self.settings.get::<String>("user")?, self.settings.secret("password")?);
        for (keys, value) in [(["UID", "user"], user), (["PWD", "password"], password)] {
            match value {
                Some(_) if string.has(&keys) => {
                    return Err(self.settings.bad_url(format!("the {} is also given as a key of its own", keys[1])));
                }
                Some(value) => string.add(keys[0], &value),
                None => {}
            }
        }
        product
            .options()
            .iter()
            .filter(|(key, _)| !self.string.has(&[key]))
            .for_each(|(key, value)| string.add(key, value));
        Connection::open(string.text(), string.secrets().into(), product == Product::Sqlite)
    }
}

#[async_trait]
impl Driver for Odbc {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn connect(&self) -> Result<Box<dyn Client>> {
        let source = self.clone();
        blocking::connect(move || source.session()).await
    }
}
