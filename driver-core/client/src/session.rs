//! A session with a node: the client itself, for any transport.

use std::future::poll_fn;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use keyway_protocol::frame::{Query, Reply, Request, Welcome};
use keyway_protocol::key::TablespaceMap;
use keyway_protocol::{Error, Result, SqlState, Type, Value};
use keyway_routing::{KeySources, Statement, TableRoute};

use crate::cancel::{Address, Canceller};
use crate::config::Config;
use crate::connection::{Connection, Message};
use crate::handshake;
use crate::row::Columns;
use crate::rows::{Rows, WINDOW};
use crate::transport::Transport;

const REMEMBERED_SHAPES: usize = 256;

/// One session. Clones share it, and any number of results may be open on it.
pub struct Client<T>(Arc<Session<T>>);

struct Session<T> {
    connection: Mutex<Connection<T>>,
    welcome: Welcome,
    address: Arc<Address>,
    last_request: AtomicU32,
    routes: Mutex<Option<Routes>>,
}

/// The tablespace's map, and where the key of each shape comes from under it.
struct Routes {
    map: TablespaceMap,
    shapes: HashMap<Box<[u8]>, Option<KeySources>>,
}

/// What a statement takes and gives.
#[derive(Clone, Debug)]
pub struct Description {
    /// Each parameter's type, where the statement implies one.
    pub parameters: Vec<Option<Type>>,
    /// None for a statement without a result.
    pub columns: Arc<Columns>,
}

/// A query that has not been sent, but can already be cancelled.
pub struct Ticket(u32);

impl<T> Clone for Client<T> {
    fn clone(&self) -> Self {
        Client(self.0.clone())
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Transport> Client<T> {
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_with(&Config::parse(url)?).await
    }

    pub async fn connect_with(config: &Config) -> Result<Self> {
        Self::connect_then(config, |_| ()).await.map(|(client, ())| client)
    }

    pub(crate) async fn connect_then<R>(config: &Config, inspect: fn(&T) -> R) -> Result<(Self, R)> {
        let (transport, welcome, host) = handshake::open(config).await?;
        let seen = inspect(&transport);
        let address = Arc::new(Address { host: host.clone(), token: welcome.token.clone(), config: config.clone() });
        let (connection, last_request, routes) = (Connection::new(transport, host).into(), 0.into(), None.into());
        Ok((Client(Arc::new(Session { connection, welcome, address, last_request, routes })), seen))
    }

    /// The node, user and tablespace of the session.
    pub fn server(&self) -> &Welcome {
        &self.0.welcome
    }

    /// Runs a statement with a value for each `?`, and returns when its first rows are there.
    pub async fn query(&self, sql: &str, parameters: &[Value<'_>]) -> Result<Rows<T>> {
        self.execute(self.ticket(), Query { sql, parameters: parameters.into(), ..Query::default() }).await
    }

    pub fn ticket(&self) -> Ticket {
        // Request 0 stands for the session itself.
        let next = || self.0.last_request.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        Ticket(Some(next()).filter(|id| *id != 0).unwrap_or_else(next))
    }

    /// Can cancel the query that is run with this ticket.
    pub fn canceller(&self, ticket: &Ticket) -> Canceller<T> {
        Canceller::new(&self.0.address, ticket.0)
    }

    /// Like [`Self::query`], with a key, a row limit, a timeout or a way to cancel.
    pub async fn execute(&self, ticket: Ticket, query: Query<'_>) -> Result<Rows<T>> {
        Rows::start(self.send(ticket, &Request::Execute { query, credit: WINDOW })?).await
    }

    /// Checks a statement, and finds its parameters and columns, without running it.
    pub async fn describe(&self, sql: &str) -> Result<Description> {
        let mut replies = self.send(self.ticket(), &Request::Describe { sql })?;
        let mut description = Description { parameters: Vec::new(), columns: Columns::none() };
        loop {
            match replies.next().await? {
                Message::Columns(columns) => description.columns = columns,
                Message::Other(Reply::Parameters(types)) => description.parameters = types,
                Message::Other(Reply::End(_)) => return Ok(description),
                _ => {}
            }
        }
    }

    /// One round trip that does nothing.
    pub async fn ping(&self) -> Result<()> {
        self.send(self.ticket(), &Request::Ping)?.next().await.map(drop)
    }

    /// The partitions that a statement names, as far as the driver can tell from its text: one entry for each
    /// keyed table of the session's tablespace that it mentions. `None` if it cannot tell.
    pub async fn route(&self, sql: &str, parameters: &[Value<'_>]) -> Result<Option<Vec<TableRoute>>> {
        let statement = Statement::scan(sql)?;
        statement.check_parameters(parameters.len())?;
        let known = lock(&self.0.routes).take();
        let mut routes = match known {
            Some(routes) => routes,
            None => Routes { map: self.map().await?, shapes: HashMap::default() },
        };
        let Routes { map, shapes } = &mut routes;
        if shapes.len() == REMEMBERED_SHAPES {
            shapes.clear();
        }
        let sources = shapes.entry(statement.shape().into()).or_insert_with(|| KeySources::detect(&statement, map));
        let route = sources.as_ref().map(|sources| sources.route(&statement, parameters, map));
        *lock(&self.0.routes) = Some(routes);
        Ok(route)
    }

    async fn map(&self) -> Result<TablespaceMap> {
        match self.send(self.ticket(), &Request::Map)?.next().await? {
            Message::Other(Reply::Map(map)) => Ok(map),
            _ => Err(unexpected()),
        }
    }

    /// Sets how long the server may stay silent before it counts as lost.
    pub fn set_network_timeout(&self, timeout: Option<Duration>) -> Result<()> {
        self.connection().set_timeout(timeout)
    }

    /// Ends the session now, rather than when its last clone and result are dropped.
    pub fn close(&self) {
        self.connection().fail(SqlState::CONNECTION_CLOSED.error("the connection is closed"));
    }

    /// Forgets the map if a reply came from another version.
    pub(crate) fn saw_version(&self, version: u64) {
        lock(&self.0.routes).take_if(|routes| routes.map.version != version);
    }

    fn connection(&self) -> MutexGuard<'_, Connection<T>> {
        lock(&self.0.connection)
    }

    fn send(&self, Ticket(id): Ticket, request: &Request) -> Result<Replies<T>> {
        self.connection().open(id, request)?;
        Ok(Replies { client: self.clone(), id })
    }
}

pub(crate) fn unexpected() -> Error {
    SqlState::PROTOCOL_VIOLATION.error("the server's reply does not fit the request")
}

/// The replies to one request. Dropping it tells the server to stop.
pub(crate) struct Replies<T: Transport> {
    pub client: Client<T>,
    id: u32,
}

impl<T: Transport> Replies<T> {
    pub async fn next(&mut self) -> Result<Message> {
        match poll_fn(|cx| self.client.connection().poll_next(self.id, cx)).await? {
            Message::Other(Reply::Error(error)) => Err(error),
            message => Ok(message),
        }
    }

    /// Whether [`Self::next`] would not have to wait, and would give a batch only if `batches` is set.
    pub fn is_ready(&self, batches: bool) -> bool {
        self.client.connection().peek(self.id).is_some_and(|next| batches || !matches!(next, Message::Batch(_)))
    }

    pub fn grant(&self, bytes: u32) {
        self.client.connection().follow_up(self.id, &Request::Credit { bytes });
    }
}

impl<T: Transport> Drop for Replies<T> {
    fn drop(&mut self) {
        self.client.connection().forget(self.id);
    }
}
