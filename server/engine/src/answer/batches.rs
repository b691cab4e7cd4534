//! An answer's rows, as batches of bounded size.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use keyway_protocol::Result;
use keyway_protocol::batch::{self, Slice};
use parking_lot::Mutex;

use super::{Answer, Source, slices};
use crate::heading::counted;
use crate::partial::Gap;
use crate::peers::Batches;
use crate::shortcut::Slices;

/// A batch ends after about this many bytes, so that it stays in the processor's cache on its way out.
const BATCH_BYTES: usize = 128 << 10;
const PREFETCHED_RUNS: usize = 32;

impl Answer {
    /// Appends one batch, after [`Self::poll_ready`] gave true.
    pub fn write(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.afresh.is_some() {
            self.keep_afresh(None);
        }
        let heading = self.pending.as_ref().and(self.heading()).cloned();
        let rows_left = self.rows_left;
        let mut room = Room { bytes: BATCH_BYTES, rows: &mut self.rows_left };
        if let (Some((rows, left)), Some(heading)) = (&mut self.pending, heading) {
            let slice = room.fit(Slice { arrays: rows.columns(), rows: left.clone() }, &heading.places);
            left.start = slice.rows.end;
            batch::write(&[slice], &heading.places, out);
            self.pending.take_if(|(_, left)| left.start == left.end);
        } else if let Source::Stored(_, runs) = &mut self.source {
            let Slices { scan, columns } = slices(&self.plan);
            let (mut slices, mut fitted) = (Vec::new(), 0);
            while !runs.is_empty() && room.bytes > 0 && *room.rows > 0 {
                if fitted == slices.len() {
                    for run in runs.iter().rev().take(PREFETCHED_RUNS) {
                        let arrays = scan.table.store.batch(run.partition, run.batch)?.columns();
                        slices.push(Slice { arrays, rows: run.rows.start as usize..run.rows.end as usize });
                    }
                    batch::prefetch(&slices[fitted..], columns);
                }
                slices[fitted] = room.fit(slices[fitted].clone(), columns);
                runs.last_mut().into_iter().for_each(|run| run.rows.start = slices[fitted].rows.end as u32);
                runs.pop_if(|run| run.rows.is_empty());
                fitted += 1;
            }
            slices.truncate(fitted);
            batch::write(&slices, columns, out);
        }
        self.rows_written += rows_left - self.rows_left;
        self.tracked.iter().for_each(|tracked| tracked.set_rows(self.rows_written));
        Ok(())
    }

    /// The rows for another query, or else a row for each count. At their end, the function gives what they lack.
    pub(crate) fn into_batches(mut self) -> (Batches, impl FnOnce() -> Vec<Gap> + Send + use<>) {
        let (columns, gaps) = (self.heading().map(|it| it.columns.clone()), Arc::new(Mutex::new(Vec::new())));
        let (schema, found) = (keyway_protocol::schema(columns.as_deref().unwrap_or_default()), gaps.clone());
        let mut is_counted = columns.is_some();
        let mut next = move |cx: &mut Context<'_>| {
            if !ready!(self.poll_ready(cx))? {
                found.lock().extend(self.plan.iter().flat_map(|plan| plan.bindings.take_gaps()));
                return Poll::Ready(Ok(
                    (!std::mem::replace(&mut is_counted, true)).then(|| counted(&self.take_counts()))
                ));
            }
            let mut bytes = Vec::new();
            self.write(&mut bytes)?;
            let columns = columns.as_deref().unwrap_or_default();
            Poll::Ready(batch::Batch::new(bytes)?.into_arrow(columns, schema.clone()).map(Some))
        };
        let rows = futures::stream::poll_fn(move |cx| next(cx).map(Result::transpose));
        (Box::pin(rows), move || std::mem::take(&mut *gaps.lock()))
    }
}

/// What is left of a batch's bytes and of a result's rows.
struct Room<'a> {
    bytes: usize,
    rows: &'a mut u64,
}

impl Room<'_> {
    /// The first rows of a slice that fit, and at least one.
    fn fit<'a>(&mut self, mut slice: Slice<'a>, columns: &[usize]) -> Slice<'a> {
        slice.rows.end = slice.rows.start + (slice.rows.len() as u64).min(*self.rows) as usize;
        let mut size = slice.size(columns);
        let whole = size <= self.bytes;
        while size > self.bytes + self.bytes / 4 && slice.rows.len() > 1 {
            slice.rows.end = slice.rows.start + (slice.rows.len() * self.bytes / size).max(1);
            size = slice.size(columns);
        }
        self.bytes = if whole { self.bytes - size } else { 0 };
        *self.rows -= slice.rows.len() as u64;
        slice
    }
}
