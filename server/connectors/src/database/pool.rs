//! The clients of one connection: opened when they are needed, lent in the order of asking, closed when idle.
//!
//! The size bounds the clients that work at once. One whose result waits for its reader is *resting*. That reader may
//! itself be waiting for a client, as a join does, so for each resting client one more may be opened.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use futures::future::{BoxFuture, Either, select};
use keyway_catalog::definition::Relation;
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Mutex as Turns, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::driver::forbid_changes;
use super::{Client, Driver};
use crate::Description;

const IDLE_LIFE: Duration = Duration::from_secs(60);
/// How long a caller waits for an ordinary place before it takes that of a resting client.
const PATIENCE: Duration = Duration::from_millis(200);
const MAX_OVERFLOW: usize = 64;
/// A caller gives up when no client has come back for this long.
const MAX_STALL: Duration = Duration::from_secs(60);

pub struct Pool {
    pub driver: Box<dyn Driver>,
    size: usize,
    connect_timeout: Duration,
    places: Semaphore,
    overflow: AtomicUsize,
    resting: AtomicUsize,
    returns: AtomicU64,
    /// The one that was used last is last.
    idle: Mutex<Vec<(Instant, Session)>>,
    /// When an attempt to connect last got no answer.
    silent: Mutex<Option<Instant>>,
    /// When the database was last probed, and whether it answered.
    probed: Turns<Option<(Instant, bool)>>,
    sweeper: Once,
}

struct Session {
    client: Box<dyn Client>,
    /// A lease may be dropped on any thread.
    runtime: Handle,
}

/// A place in the pool, and the client that fills it.
pub struct Lease {
    pool: Arc<Pool>,
    is_overflow: bool,
    session: Option<Session>,
    /// The client has been idle and has not answered since, so it may have been lost unnoticed.
    unproven: bool,
    /// A statement may be running, which dropping the lease must stop.
    pub busy: bool,
    /// The session may have state, such as a transaction, that the next user must not meet.
    pub altered: bool,
}

/// While this lives, a client waits for its user and not for its database.
pub struct Rest(Arc<Pool>);

impl Pool {
    pub fn new(driver: Box<dyn Driver>, size: usize, connect_timeout: Duration) -> Arc<Pool> {
        let (overflow, resting, returns, idle, silent, probed) = Default::default();
        let (places, sweeper) = (Semaphore::new(size), Once::new());
        Arc::new(Pool {
            driver,
            size,
            connect_timeout,
            places,
            overflow,
            resting,
            returns,
            idle,
            silent,
            probed,
            sweeper,
        })
    }

    pub async fn take(self: &Arc<Self>) -> Result<Lease> {
        let lease = match self.try_place() {
            Some(lease) => lease,
            None => Box::pin(self.wait()).await?,
        };
        lease.filled().await
    }

    /// A client that can be had without waiting for another user.
    pub async fn spare(self: &Arc<Self>) -> Option<Lease> {
        self.try_place()?.filled().await.ok()
    }

    pub fn rest(self: &Arc<Self>) -> Rest {
        self.resting.fetch_add(1, Relaxed);
        Rest(self.clone())
    }

    /// Waits for an answer. A slow database is told from a frozen one by whether it still answers a new client.
    pub async fn watch<T>(self: &Arc<Self>, answer: impl Future<Output = Result<T>>) -> Result<T> {
        let mut answer = pin!(answer);
        loop {
            if let Ok(answer) = timeout(self.connect_timeout, &mut answer).await {
                return answer;
            }
            // On a task of its own, since other waiters share it and this one may not be polled.
            let probe = tokio::spawn(self.clone().probe());
            match select(&mut answer, probe).await {
                Either::Left((answer, _)) => return answer,
                Either::Right((Ok(false), _)) => return Err(self.silence()),
                Either::Right(_) => {}
            }
        }
    }

    async fn probe(self: Arc<Self>) -> bool {
        let mut probed = self.probed.lock().await;
        if let Some((_, answered)) = probed.filter(|(when, _)| when.elapsed() < self.connect_timeout) {
            return answered;
        }
        let began = Instant::now();
        let answered = self.open().await.is_ok() || began.elapsed() < self.connect_timeout;
        probed.insert((Instant::now(), answered)).1
    }

    fn try_place(self: &Arc<Self>) -> Option<Lease> {
        self.places.try_acquire().ok()?.forget();
        Some(self.lease(false))
    }

    fn lease(self: &Arc<Self>, is_overflow: bool) -> Lease {
        Lease { pool: self.clone(), is_overflow, session: None, unproven: false, busy: false, altered: false }
    }

    async fn wait(self: &Arc<Self>) -> Result<Lease> {
        let began = Instant::now();
        let mut moved = (began, self.returns.load(Relaxed));
        let mut turn = pin!(self.places.acquire());
        loop {
            let place = timeout(PATIENCE, &mut turn).await;
            // Or each caller in the queue would wait for the same silence in turn.
            if self.silent.lock().is_some_and(|when| when > began) && self.idle.lock().is_empty() {
                return Err(self.silence());
            }
            if let Ok(place) = place {
                place.expect("the semaphore is never closed").forget();
                return Ok(self.lease(false));
            }
            let allowed = self.resting.load(Relaxed).min(MAX_OVERFLOW);
            if self.overflow.fetch_update(Relaxed, Relaxed, |open| (open < allowed).then_some(open + 1)).is_ok() {
                return Ok(self.lease(true));
            }
            let returns = self.returns.load(Relaxed);
            if returns != moved.1 {
                moved = (Instant::now(), returns);
            } else if moved.0.elapsed() > MAX_STALL {
                let (open, seconds) = (self.size + self.overflow.load(Relaxed), MAX_STALL.as_secs());
                let message = format!("all {open} sessions with the database stayed in use for {seconds} s");
                return Err(SqlState::SOURCE_UNAVAILABLE.error(message + "; raise pool_size"));
            }
        }
    }

    async fn open(self: &Arc<Self>) -> Result<Session> {
        self.sweeper.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(self)))));
        let began = Instant::now();
        let client = timeout(self.connect_timeout, self.driver.connect()).await.unwrap_or_else(|_| Err(self.silence()));
        if client.is_err() && began.elapsed() >= self.connect_timeout {
            *self.silent.lock() = Some(Instant::now());
        }
        Ok(Session { client: client?, runtime: Handle::current() })
    }

    fn silence(&self) -> Error {
        let seconds = self.connect_timeout.as_secs();
        SqlState::SOURCE_UNAVAILABLE.error(format!("the database gave no answer within {seconds} s (connect_timeout)"))
    }
}

async fn sweep(pool: Weak<Pool>) {
    loop {
        sleep(IDLE_LIFE / 4).await;
        let Some(pool) = pool.upgrade() else { return };
        let old = Vec::from_iter(pool.idle.lock().extract_if(.., |(since, _)| since.elapsed() > IDLE_LIFE));
        drop(old);
    }
}

impl Lease {
    async fn filled(mut self) -> Result<Lease> {
        loop {
            let Some((_, mut session)) = self.pool.idle.lock().pop() else { break };
            if session.client.is_open() {
                (self.session, self.unproven) = (Some(session), true);
                return Ok(self);
            }
        }
        self.session = Some(Box::pin(self.pool.open()).await?);
        Ok(self)
    }

    pub fn client(&mut self) -> &mut dyn Client {
        &mut *self.session.as_mut().expect("a lease that is handed out is filled").client
    }

    /// The client has answered, or is about to do what must not be repeated.
    pub fn forbid_retry(&mut self) {
        self.unproven = false;
    }

    /// Replaces the client if the error means that it was lost while idle. Any other error is given back.
    pub async fn recover(&mut self, error: Error) -> Result<()> {
        if !std::mem::take(&mut self.unproven)
            || error.state() != SqlState::SOURCE_UNAVAILABLE
            || error == self.pool.silence()
        {
            return Err(error);
        }
        (self.session, self.busy) = (Some(Box::pin(self.pool.open()).await?), false);
        Ok(())
    }

    /// Makes one call. If it is the lease's first, it must be safe to repeat.
    pub async fn call<A: Sync + ?Sized, T>(
        &mut self,
        argument: &A,
        call: impl for<'a> Fn(&'a mut dyn Client, &'a A) -> BoxFuture<'a, Result<T>>,
    ) -> Result<T> {
        loop {
            self.busy = true;
            let answer = self.pool.clone().watch(call(self.client(), argument)).await;
            self.busy = answer.as_ref().is_err_and(|error| error.state() == SqlState::SOURCE_UNAVAILABLE);
            match answer {
                Ok(answer) => {
                    self.forbid_retry();
                    return Ok(answer);
                }
                Err(error) => self.recover(error).await?,
            }
        }
    }

    pub async fn describe(&mut self, relation: &Relation) -> Result<Description> {
        // A planner waits for this, and cannot be cancelled meanwhile.
        let limit = self.pool.connect_timeout;
        let described = timeout(limit, self.call(relation, |client, relation| client.describe(relation))).await;
        let description = described.unwrap_or_else(|_| Err(self.pool.silence()))?;
        let (dialect, names) = (self.client().dialect(), description.columns.iter().map(|own| &*own.column.name));
        let is_numbered = matches!(relation, Relation::Query(_)) && !dialect.tells_apart(names);
        Ok(Description { dialect: Some(dialect), is_numbered, ..description })
    }

    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.call(sql, |client, sql| client.execute(sql, &[])).await
    }

    /// For the rest of the client's life, where its database can.
    pub async fn forbid_changes(&mut self) -> Result<()> {
        self.altered = true;
        let sql = forbid_changes(self.client().dialect());
        self.execute(sql).await.map(drop)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let pool = &self.pool;
        if let Some(Session { client, runtime }) = self.session.take() {
            if self.busy {
                runtime.spawn(stop(client, pool.connect_timeout));
            } else if !self.altered && pool.idle.lock().len() < pool.size {
                pool.idle.lock().push((Instant::now(), Session { client, runtime }));
            } else {
                // A driver may close its session with a task.
                let _context = runtime.enter();
                drop(client);
            }
        }
        pool.returns.fetch_add(1, Relaxed);
        match self.is_overflow {
            true => _ = pool.overflow.fetch_sub(1, Relaxed),
            false => pool.places.add_permits(1),
        }
    }
}

/// Stops a client's statement, and then closes the client.
async fn stop(client: Box<dyn Client>, limit: Duration) {
    let cancel = client.cancel();
    _ = timeout(limit, cancel).await;
}

impl Drop for Rest {
    fn drop(&mut self) {
        self.0.resting.fetch_sub(1, Relaxed);
    }
}
