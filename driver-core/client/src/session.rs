//! A session with a node or a cluster: the client itself, for any transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use keyway_protocol::frame::{Query, Reply, Request, Welcome};
use keyway_protocol::{Result, SqlState, Type, Value};
use keyway_routing::{Statement, TableRoute};

use crate::cancel::{Canceller, Ticket};
use crate::config::Config;
use crate::connection::Message;
use crate::failover;
use crate::fault::is_fault;
use crate::nodes::{Choice, Nodes, Routes, Wanted};
use crate::replies::{Replies, unexpected};
use crate::row::Columns;
use crate::rows::Rows;
use crate::transport::{Transport, WINDOW};

/// One session. Clones share it, and any number of results may be open on it.
pub struct Client<T>(Arc<Session<T>>);

struct Session<T> {
    nodes: Arc<Nodes<T>>,
    welcome: Welcome,
    last_request: AtomicU32,
}

/// What a statement takes and gives.
#[derive(Clone, Debug)]
pub struct Description {
    /// Each parameter's type, where the statement implies one.
    pub parameters: Vec<Option<Type>>,
    /// None for a statement without a result.
    pub columns: Arc<Columns>,
}

impl<T> Clone for Client<T> {
    fn clone(&self) -> Self {
        Client(self.0.clone())
    }
}

impl<T: Transport> Client<T> {
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_with(&Config::parse(url)?).await
    }

    pub async fn connect_with(config: &Config) -> Result<Self> {
        let (nodes, welcome) = Nodes::connect(config).await?;
        let client = Client(Arc::new(Session { nodes: nodes.into(), welcome, last_request: 0.into() }));
        client.keep_up().await?;
        Ok(client)
    }

    /// The node that the session began on, and the session's user and tablespace.
    pub fn server(&self) -> &Welcome {
        &self.0.welcome
    }

    /// Runs a statement with a value for each `?`, and returns when its first rows are there.
    pub async fn query(&self, sql: &str, parameters: &[Value<'_>]) -> Result<Rows<T>> {
        self.execute(self.ticket(), Query { sql, parameters: parameters.into(), ..Query::default() }).await
    }

    /// Makes a write once for each set of values, whole or not at all, and gives the rows that each changed.
    pub async fn batch<'v>(&self, sql: &str, sets: &[impl AsRef<[Value<'v>]>]) -> Result<Vec<u64>> {
        let Some(first) = sets.first() else { return Ok(Vec::new()) };
        if sets.iter().any(|set| set.as_ref().len() != first.as_ref().len()) {
            return Err(SqlState::WRONG_PARAMETER_COUNT.error("the sets of a batch differ in length"));
        }
        let parameters = sets.iter().flat_map(AsRef::as_ref).map(Value::borrowed).collect();
        let query = Query { sql, parameters, batch: sets.len().try_into().unwrap_or(u32::MAX), ..Query::default() };
        Ok(self.execute(self.ticket(), query).await?.update_counts().into())
    }

    pub fn ticket(&self) -> Ticket {
        // Request 0 stands for the session itself.
        let next = || self.0.last_request.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        Ticket::new(Some(next()).filter(|id| *id != 0).unwrap_or_else(next))
    }

    /// Can cancel the query that is run with this ticket.
    pub fn canceller(&self, ticket: &Ticket) -> Canceller<T> {
        Canceller::new(ticket)
    }

    /// Like [`Self::query`], with a key, a row limit, a timeout or a way to cancel.
    pub async fn execute(&self, ticket: Ticket, query: Query<'_>) -> Result<Rows<T>> {
        let wanted = self.keep_up().await?.map_or(Wanted::Home, |routes| routes.wanted(&query, &self.0.nodes.config));
        let request = Request::Execute { query, credit: WINDOW };
        Rows::start(failover::send(&self.0.nodes, &ticket, &request, &wanted).await?).await
    }

    /// Checks a statement, and finds its parameters and columns, without running it.
    pub async fn describe(&self, sql: &str) -> Result<Description> {
        let mut replies = self.send(&Request::Describe { sql }, Wanted::Home).await?;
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

    /// One round trip that does nothing, to any node that answers.
    pub async fn ping(&self) -> Result<()> {
        self.send(&Request::Ping, Wanted::Home).await?.next().await?;
        self.keep_up().await.map(drop)
    }

    /// The partitions that a statement names, as far as the driver can tell from its text: one entry for each
    /// keyed table of the session's tablespace that it mentions. `None` if it cannot tell.
    pub async fn route(&self, sql: &str, parameters: &[Value<'_>]) -> Result<Option<Vec<TableRoute>>> {
        let statement = Statement::scan(sql)?;
        statement.check_parameters(parameters.len())?;
        self.keep_up().await?;
        let routes = match self.0.nodes.routes() {
            Some(routes) => routes,
            None => self.learn(Wanted::Home).await?,
        };
        Ok(routes.tables(&statement, parameters))
    }

    /// Sets how long a node may stay silent before it counts as lost.
    pub fn set_network_timeout(&self, timeout: Option<Duration>) -> Result<()> {
        self.0.nodes.set_network_timeout(timeout)
    }

    /// Ends the session now, rather than when its last clone and result are dropped.
    pub fn close(&self) {
        self.0.nodes.close();
    }

    /// Fetches the map if a reply has shown it to be stale. Gives the routes, if there are nodes to choose from.
    async fn keep_up(&self) -> Result<Option<Arc<Routes<T>>>> {
        let Choice { routes, informant } = self.0.nodes.choice();
        let Some(informant) = informant else { return Ok(routes) };
        match Box::pin(self.learn(Wanted::Link(informant))).await {
            Ok(routes) => Ok(Some(routes)),
            Err(lost) if is_fault(&lost) => Err(lost),
            // Such as a tablespace that has closed, of which its statements will tell.
            Err(_) => Ok(routes),
        }
    }

    async fn learn(&self, wanted: Wanted<T>) -> Result<Arc<Routes<T>>> {
        match self.send(&Request::Map, wanted).await?.next().await? {
            Message::Other(Reply::Map(map)) => Ok(self.0.nodes.learn(map)),
            _ => Err(unexpected()),
        }
    }

    async fn send(&self, request: &Request<'_>, wanted: Wanted<T>) -> Result<Replies<T>> {
        failover::send(&self.0.nodes, &self.ticket(), request, &wanted).await
    }
}
