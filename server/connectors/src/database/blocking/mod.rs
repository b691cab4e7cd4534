//! Makes a client of a library that blocks, by giving each session a thread.

mod batches;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Error, Result, SqlState, Value};
use tokio::sync::oneshot;

use super::{Cancel, Client, Dialect};
use crate::Description;
use crate::cells::Notation;
pub use batches::Batches;

/// What a C program's threads have, and so what the libraries expect.
const STACK: usize = 8 << 20;

/// Stops a session's statement from another thread. It may block.
pub type Interrupt = Arc<dyn Fn() + Send + Sync>;

/// A [`Client`] whose calls block. It never leaves its thread.
pub trait Session: 'static {
    fn dialect(&self) -> Dialect;

    fn product(&self) -> Dialect {
        self.dialect()
    }

    fn interrupt(&self) -> Interrupt;

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>>;

    fn describe(&mut self, relation: &Relation) -> Result<Description>;

    fn primary_key(&mut self, _schema: Option<&str>, _table: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn table_schemas(&mut self, _schema: Option<&str>, _table: &str) -> Result<Vec<Option<String>>> {
        Ok(Vec::new())
    }

    fn query(&mut self, sql: &str, values: &[Value], rowset: Option<u32>, batches: &mut Batches) -> Result<()>;

    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64>;
}

type Job = Box<dyn FnOnce(&mut dyn Session) + Send>;

/// Its thread closes the session and ends when it is dropped.
struct Threaded {
    jobs: mpsc::Sender<Job>,
    dialect: Dialect,
    product: Dialect,
    interrupt: Interrupt,
    lost: Arc<AtomicBool>,
}

/// The last batch travels with the end, so that a short result costs one hand-off.
enum Delivery {
    Batch(RecordBatch),
    End(Result<Option<RecordBatch>>),
}

pub async fn connect<S: Session>(open: impl FnOnce() -> Result<S> + Send + 'static) -> Result<Box<dyn Client>> {
    let ((jobs, queue), (answer, opened)) = (mpsc::channel::<Job>(), oneshot::channel());
    let serve = move || match open() {
        Ok(mut session) => {
            let _ = answer.send(Ok((session.dialect(), session.product(), session.interrupt())));
            queue.into_iter().for_each(|job| job(&mut session));
        }
        Err(error) => drop(answer.send(Err(error))),
    };
    let started = thread::Builder::new().name("database".into()).stack_size(STACK).spawn(serve);
    started.map_err(|cause| Error::io("cannot start a thread", cause))?;
    let (dialect, product, interrupt) = opened.await.map_err(|_| ended())??;
    Ok(Box::new(Threaded { jobs, dialect, product, interrupt, lost: Arc::default() }))
}

fn ended() -> Error {
    SqlState::SOURCE_UNAVAILABLE.error("the session ended unexpectedly")
}

fn owned(sql: &str, values: &[Value]) -> (String, Vec<Value<'static>>) {
    (sql.into(), values.iter().cloned().map(Value::into_owned).collect())
}

impl Threaded {
    /// If the thread has ended, the job is dropped, and with it the channel of its answer.
    fn start(&self, job: impl FnOnce(&mut dyn Session) + Send + 'static) {
        let _ = self.jobs.send(Box::new(job));
    }

    async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        self.start(move |session| drop(answer.send(job(session))));
        self.noting_loss(answered.await.unwrap_or_else(|_| Err(ended())))
    }

    fn noting_loss<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| _ = self.lost.fetch_or(error.state() == SqlState::SOURCE_UNAVAILABLE, Relaxed))
    }
}

#[async_trait]
impl Client for Threaded {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn product(&self) -> Dialect {
        self.product
    }

    fn is_open(&mut self) -> bool {
        !self.lost.load(Relaxed)
    }

    fn cancel(&self) -> Cancel {
        let (interrupt, lost) = (self.interrupt.clone(), self.lost.clone());
        let cancel = async move {
            lost.store(true, Relaxed);
            let _ = tokio::task::spawn_blocking(move || interrupt()).await;
        };
        cancel.boxed()
    }

    async fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        let schema = schema.map(str::to_owned);
        self.call(move |session| session.tables(schema.as_deref())).await
    }

    async fn describe(&mut self, relation: &Relation) -> Result<Description> {
        let relation = relation.clone();
        self.call(move |session| session.describe(&relation)).await
    }

    async fn primary_key(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<String>> {
        let (schema, table) = (schema.map(str::to_owned), table.to_owned());
        self.call(move |session| session.primary_key(schema.as_deref(), &table)).await
    }

    async fn table_schemas(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<Option<String>>> {
        let (schema, table) = (schema.map(str::to_owned), table.to_owned());
        self.call(move |session| session.table_schemas(schema.as_deref(), &table)).await
    }

    fn query<'a>(
        &'a mut self,
        sql: &'a str,
        values: &'a [Value<'a>],
        columns: &'a [Column],
        rowset: Option<u32>,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        let ((sql, values), columns) = (owned(sql, values), columns.to_vec());
        // The thread fills one batch while another waits.
        let (sender, deliveries) = tokio::sync::mpsc::channel(1);
        self.start(move |session| {
            let deliver = |batch| sender.blocking_send(Delivery::Batch(batch)).is_ok();
            let notation = Notation::plain(false);
            let mut batches = Batches::new(&columns, &notation, &deliver);
            let last = session.query(&sql, &values, rowset, &mut batches).and_then(|()| batches.finish());
            let _ = sender.blocking_send(Delivery::End(last));
        });
        let client = &*self;
        let next = move |deliveries: Option<tokio::sync::mpsc::Receiver<Delivery>>| async move {
            let mut deliveries = deliveries?;
            match deliveries.recv().await.unwrap_or_else(|| Delivery::End(Err(ended()))) {
                Delivery::Batch(batch) => Some((Ok(batch), Some(deliveries))),
                Delivery::End(last) => Some((client.noting_loss(last).transpose()?, None)),
            }
        };
        stream::unfold(Some(deliveries), next).fuse().boxed()
    }

    async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        let (sql, values) = owned(sql, values);
        self.call(move |session| session.execute(&sql, &values)).await
    }
}
