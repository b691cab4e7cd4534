//! Streams a file's rows to a query. Threads parse a little ahead of it, and none of them ever waits for it.

use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use keyway_protocol::{Column, Result, Value, schema};

use super::file::InputFile;
use super::parquet::may_hold;
use super::{Reader, Rows, Run, Runs, chunk_rows, flatten};
use crate::Prepared;
use crate::select::{Plain, Table, Term};
use crate::workers::blocking;
use crate::workers::cores;

/// A file up to this size is read by one thread, in one turn.
const SMALL_BYTES: u64 = 1 << 20;
/// What a thread reads before it hands its rows over.
const TURN_BYTES: usize = 8 << 20;
static THREADS: LazyLock<usize> = LazyLock::new(|| cores().len().min(8));

/// What a description keeps of a file.
pub struct Opened {
    pub file: Arc<InputFile>,
    pub reader: Arc<dyn Reader>,
}

pub struct Scan {
    opened: Arc<Opened>,
    table: Arc<Table>,
    /// Under the file's own names, each once.
    columns: Arc<[Column]>,
    /// The place of each output among them.
    outputs: Vec<usize>,
    schema: SchemaRef,
    hints: Vec<Term>,
    limit: Option<u64>,
}

/// Some batches, and the run that has more.
type Turn = (Vec<Result<RecordBatch>>, Option<Run>);

impl Scan {
    pub fn new(plain: Plain) -> Option<Scan> {
        let description = &plain.table.description;
        let (mut columns, mut outputs) = (Vec::<Column>::new(), Vec::new());
        for (place, column) in &plain.columns {
            let own = Column { name: description.columns.get(*place)?.column.name.clone(), ..column.clone() };
            outputs.push(columns.iter().position(|known| *known == own).unwrap_or_else(|| {
                columns.push(own);
                columns.len() - 1
            }));
        }
        Some(Scan {
            opened: description.state.clone()?.downcast().ok()?,
            table: plain.table.clone(),
            columns: columns.into(),
            outputs,
            schema: schema(&Vec::from_iter(plain.columns.into_iter().map(|(_, column)| column))),
            hints: plain.hints.to_vec(),
            limit: plain.limit,
        })
    }

    /// The runs of every piece that may hold a wanted row. Nothing is read until one is asked for.
    fn runs(self: Arc<Self>, values: Vec<Value<'static>>) -> Runs {
        let rows = chunk_rows(&self.columns, 0).min(self.limit.map_or(usize::MAX, |limit| limit.max(1) as usize));
        Box::new((0..self.opened.reader.pieces()).flat_map(move |piece| -> Runs {
            let (reader, columns) = (&self.opened.reader, &self.table.description.columns);
            let bounds = |place: usize| reader.bounds(piece, &columns[place].column);
            if !self.hints.iter().all(|hint| may_hold(hint, &bounds, &values)) {
                return Box::new(std::iter::empty());
            }
            reader
                .clone()
                .read(piece, self.columns.clone(), rows)
                .unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
        }))
    }

    fn turn(&self, mut run: Run) -> Result<Turn> {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes < TURN_BYTES {
            let Some(rows) = run.next() else { break };
            bytes += rows.as_ref().map_or(0, |rows| rows.bytes_read as usize);
            let batch = rows.and_then(|rows| self.batch(rows));
            bytes += batch.as_ref().map_or(0, RecordBatch::get_array_memory_size);
            let failed = batch.is_err();
            batches.extend(Some(batch).filter(|batch| batch.as_ref().map_or(true, |batch| batch.num_rows() > 0)));
            if failed {
                bytes = 0;
                break;
            }
        }
        self.opened.file.check_unchanged()?;
        Ok((batches, (bytes >= TURN_BYTES).then_some(run)))
    }

    fn batch(&self, rows: Rows) -> Result<RecordBatch> {
        let arrays = self.outputs.iter().map(|place| rows.arrays[*place].clone()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows.count));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)
            .map_err(|it| self.opened.file.error(it))
    }

    /// The batches of a turn, and of those that follow it in its run. Each turn starts as the one before is handed over.
    fn follow(self: Arc<Self>, (batches, run): Turn) -> crate::Rows {
        let start = move |run| {
            let scan = self.clone();
            blocking(move || scan.turn(run))
        };
        let later = stream::unfold(run.map(&start), move |turn| {
            let start = start.clone();
            async move {
                let (batches, run) = turn?.await.unwrap_or_else(|error| (vec![Err(error)], None));
                Some((stream::iter(batches), run.map(start)))
            }
        });
        stream::iter(batches).chain(later.flatten()).boxed()
    }

    fn found_in_turn(self: Arc<Self>, runs: Runs) -> impl Stream<Item = Result<Run>> {
        stream::try_unfold((self, runs), |(scan, mut runs)| {
            blocking(move || {
                let run = runs.next().transpose();
                if !matches!(run, Ok(Some(_))) {
                    scan.opened.file.check_unchanged()?;
                }
                Ok(run?.map(|run| (run, (scan, runs))))
            })
        })
    }
}

impl Prepared for Scan {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> crate::Rows {
        let runs = self.clone().runs(values);
        let runs = match self.limit {
            Some(limit) => stream::iter([Ok(limited(flatten(runs), limit))]).boxed(),
            None if self.opened.file.bytes <= SMALL_BYTES => stream::iter([Ok(flatten(runs))]).boxed(),
            None => self.clone().found_in_turn(runs).boxed(),
        };
        let scan = self.clone();
        let turns = runs.map(move |run| {
            let scan = scan.clone();
            blocking(move || scan.turn(run?))
        });
        let batches = turns.buffered(*THREADS).map_ok(move |turn| self.clone().follow(turn)).try_flatten();
        let until_error = stream::unfold(Some(batches.boxed()), async |batches| {
            let mut batches = batches?;
            let batch = batches.next().await?;
            let rest = batch.is_ok().then_some(batches);
            Some((batch, rest))
        });
        until_error.fuse().boxed()
    }
}

fn limited(mut run: Run, mut left: u64) -> Run {
    Box::new(std::iter::from_fn(move || {
        Some(if left == 0 { None } else { run.next() }?.map(|rows| {
            let count = left.min(rows.count as u64) as usize;
            left -= count as u64;
            Rows { arrays: rows.arrays.iter().map(|array| array.slice(0, count)).collect(), count, ..rows }
        }))
    }))
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.columns.iter().map(|column| column.name.as_str()));
        write!(f, "read {} ({})", self.opened.file.path.display(), names.join(", "))?;
        self.limit.map_or(Ok(()), |limit| write!(f, " limit {limit}"))
    }
}
