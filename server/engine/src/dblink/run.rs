//! One call's statement, which runs once however often its plan reads it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::{StreamExt, TryStreamExt, stream};
use keyway_catalog::definition::Fetch;
use keyway_connectors::database::may_hold_secret;
use keyway_connectors::{Connector, Passed, Rows};
use keyway_dialect::error;
use keyway_protocol::{Column, Error, Result, SqlState};
use tokio::sync::Mutex;

use crate::effect::SideEffects;
use crate::heading::{count_column, counted};

pub struct Run {
    label: String,
    connector: Arc<dyn Connector>,
    text: String,
    fetch: Fetch,
    /// Those of the whole statement, if this is one.
    side_effects: Option<SideEffects>,
    /// None for a statement that gives a count.
    described: Vec<Column>,
    /// How often the plan may read the rows. For more than once, they are kept.
    pub readers: AtomicUsize,
    started: AtomicBool,
    kept: Mutex<Option<Kept>>,
}

struct Kept {
    batches: Vec<RecordBatch>,
    rest: Rows,
    failure: Option<Error>,
    memory: MemoryReservation,
}

impl Run {
    pub fn new(
        label: String,
        connector: Arc<dyn Connector>,
        text: String,
        fetch: Fetch,
        side_effects: Option<SideEffects>,
    ) -> Run {
        let (described, readers, started, kept) = Default::default();
        Run { label, connector, text, fetch, side_effects, described, readers, started, kept }
    }

    pub async fn describe(&mut self) -> Result<()> {
        self.described = self.connector.passed_columns(&self.text).await.map_err(blame(&self.label))?;
        Ok(())
    }

    pub fn columns(&self) -> Vec<Column> {
        match self.described.is_empty() {
            true => vec![count_column()],
            false => self.described.iter().map(|column| Column { nullable: true, ..column.clone() }).collect(),
        }
    }

    pub fn rows(self: Arc<Self>, context: Arc<TaskContext>) -> Rows {
        if self.readers.load(Relaxed) < 2 {
            return self.start();
        }
        let next = move |place: usize| {
            let (run, context) = (self.clone(), context.clone());
            async move {
                // Readers are polled at their own pace, so none may hold the lock while it is not polled.
                let mut task = tokio::task::JoinSet::new();
                task.spawn(async move { run.kept(place, &context).await });
                let batch = task.join_all().await.remove(0)?;
                Ok(batch.map(|batch| (batch, place + 1)))
            }
        };
        stream::try_unfold(0, next).boxed()
    }

    async fn kept(&self, place: usize, context: &TaskContext) -> Result<Option<RecordBatch>> {
        let mut kept = self.kept.lock().await;
        let kept = kept.get_or_insert_with(|| {
            let memory = MemoryConsumer::new("dblink").register(context.memory_pool());
            Kept { batches: Vec::new(), rest: self.start().fuse().boxed(), failure: None, memory }
        });
        if place == kept.batches.len()
            && kept.failure.is_none()
            && let Some(batch) = kept.rest.next().await
        {
            let reserve = |batch: RecordBatch| kept.memory.try_grow(batch.get_array_memory_size()).map(|()| batch);
            match batch.and_then(|batch| reserve(batch).map_err(error)) {
                Ok(batch) => kept.batches.push(batch),
                Err(failure) => kept.failure = Some(failure),
            }
        }
        kept.failure.clone().map_or_else(|| Ok(kept.batches.get(place).cloned()), Err)
    }

    fn start(&self) -> Rows {
        let (connector, text, fetch) = (self.connector.clone(), self.text.clone(), self.fetch.clone());
        let (again, described) = (self.started.swap(true, Relaxed), self.described.clone());
        let side_effects = self.side_effects.clone();
        let rows = async move {
            if again {
                return Err(SqlState::INTERNAL.error("the plan would run the statement twice"));
            }
            side_effects.iter().for_each(SideEffects::begin);
            let note = move |failure: &Error| side_effects.iter().for_each(|changes| changes.fail(failure));
            match connector.pass(&text, &fetch).await.inspect_err(&note)? {
                Passed::Rows(columns, rows) if columns == described => Ok(rows.inspect_err(note).boxed()),
                Passed::Count(count) if described.is_empty() => Ok(stream::iter([Ok(counted(&[count]))]).boxed()),
                _ => Err(SqlState::SOURCE_FAILED.error("the statement's columns changed while the query was planned")),
            }
        };
        stream::once(rows).try_flatten().map_err(blame(&self.label)).boxed()
    }
}

fn blame(label: &str) -> impl Fn(Error) -> Error + use<> {
    let context = format!("dblink {label}");
    move |error| error.context(&context)
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "connection={}", self.label)?;
        if let (Some(column), threads @ 2..) = (&self.fetch.split_column, self.fetch.num_threads) {
            write!(f, ", split_column={column}, num_threads={threads}")?;
        }
        match may_hold_secret(&self.text) {
            true => write!(f, ", sql=(withheld)"),
            false => write!(f, ", sql={}", Vec::from_iter(self.text.lines().map(str::trim)).join(" ")),
        }
    }
}
