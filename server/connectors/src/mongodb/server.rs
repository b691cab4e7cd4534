//! A connection to a server, a replica set or a sharded cluster.

use std::time::Duration;

use keyway_catalog::definition::Fetch;
use keyway_protocol::{Error, Result, SqlState};
use mongodb::bson::error::ErrorKind::MalformedBytes;
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, ConnectionString, FindOptions, Tls};
use mongodb::{Client, Database};
use parking_lot::Mutex;

use crate::Settings;

const FOUND_WITHIN: Duration = Duration::from_secs(5);
/// A server's own batches are of 16 MB. Smaller ones are fetched while the last is decoded.
const FETCHED_ROWS: u32 = 16_384;
const TIME_EXPIRED: i32 = 50;
/// The codes of a server that is stopping, or is no longer the primary.
const LEAVING: [i32; 9] = [6, 7, 89, 91, 189, 10107, 11600, 11602, 13436];

pub struct Server {
    settings: Settings,
    address: ConnectionString,
    /// With its pool. It is made at the first use, and again after a refused password.
    client: Mutex<Option<Client>>,
}

impl Server {
    pub fn new(settings: Settings) -> Result<Server> {
        // The library's message may quote the password.
        let advice = "expected mongodb://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with MongoDB's own options, and \
                      with any of :/?#[]@% in the password percent-encoded";
        let address = ConnectionString::parse(settings.url()).map_err(|_| settings.bad_url(advice))?;
        Ok(Server { settings, address, client: Mutex::default() })
    }

    /// Without a name, the URL's.
    pub async fn database(&self, name: Option<&str>) -> Result<Database> {
        let unnamed = || self.settings.bad_url("the URL names no database, so a source needs a `schema`");
        let name = name.or(self.address.default_database.as_deref()).ok_or_else(unnamed)?;
        if let Some(client) = &*self.client.lock() {
            return Ok(client.database(name));
        }
        let client = Client::with_options(self.options().await?).map_err(|error| self.explain(error))?;
        Ok(self.client.lock().get_or_insert(client).database(name))
    }

    async fn options(&self) -> Result<ClientOptions> {
        let mut options = ClientOptions::parse(self.address.clone()).await.map_err(|error| self.explain(error))?;
        options.server_selection_timeout.get_or_insert(FOUND_WITHIN);
        options.app_name.get_or_insert_with(|| "keyway".into());
        if let Some(user) = self.settings.get("user")? {
            let credential = options.credential.get_or_insert_default();
            credential.username = Some(user);
            // The library notes these only for a URL that has a user.
            let (_, query) = self.settings.url().split_once('?').unwrap_or_default();
            let source =
                url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name.eq_ignore_ascii_case("authSource"));
            credential.source = credential
                .source
                .take()
                .or(source.map(|(_, source)| source.into()))
                .or(self.address.default_database.clone());
        }
        if let Some(password) = self.settings.secret("password")? {
            options.credential.get_or_insert_default().password = Some(password);
        }
        if let Some(Tls::Enabled(tls)) = &mut options.tls {
            for path in tls.ca_file_path.iter_mut().chain(&mut tls.cert_key_file_path) {
                *path = self.settings.path(&path.to_string_lossy());
            }
        }
        Ok(options)
    }

    pub fn explain(&self, error: mongodb::error::Error) -> Error {
        let unavailable = |what: String| SqlState::SOURCE_UNAVAILABLE.error(what);
        match *error.kind {
            ErrorKind::Command(failure) => match failure.code {
                TIME_EXPIRED => SqlState::TIMEOUT.error("the query_timeout has passed"),
                code if LEAVING.contains(&code) => {
                    unavailable(format!("the server is going away: {}", failure.message))
                }
                // The rest may repeat the whole command.
                _ => SqlState::SOURCE_FAILED.error(format!(
                    "{} ({})",
                    failure.message.split(" to execute command").next().unwrap_or_default(),
                    failure.code_name
                )),
            },
            ErrorKind::ServerSelection { message, .. } => {
                // It describes the whole topology, with each server's last error.
                let cause = message.split_once("Error: Kind: ").and_then(|(_, rest)| rest.split(", labels").next());
                unavailable(format!("no server can be reached ({})", cause.unwrap_or("none that suits has answered")))
            }
            kind @ (ErrorKind::Io(_) | ErrorKind::ConnectionPoolCleared { .. } | ErrorKind::DnsResolve { .. }) => {
                unavailable(format!("the connection is lost: {kind}"))
            }
            // The library takes the end of the connection for the end of a reply.
            ErrorKind::Bson(cause) if matches!(cause.kind, MalformedBytes { .. }) => {
                unavailable("the connection is lost in the middle of a reply".into())
            }
            ErrorKind::Authentication { message, .. } => {
                self.client.lock().take();
                SqlState::SOURCE_FAILED.error(format!("the server refuses the login: {message}"))
            }
            kind => SqlState::SOURCE_FAILED.error(kind.to_string()),
        }
    }
}

/// What every `find` of a source has.
pub fn options(fetch: &Fetch) -> FindOptions {
    let timeout = (fetch.query_timeout > 0).then(|| Duration::from_secs(fetch.query_timeout.into()));
    FindOptions::builder().max_time(timeout).batch_size(fetch.rowset.unwrap_or(FETCHED_ROWS)).build()
}

/// For BSON that cannot be read.
pub fn garbled(cause: impl std::fmt::Display) -> Error {
    SqlState::SOURCE_FAILED.error(format!("a document cannot be read: {cause}"))
}
