//! A streaming result.

use std::sync::Arc;

use arrow_array::RecordBatch;
use keyway_protocol::batch::Batch;
use keyway_protocol::frame::{Reply, Summary, UNKNOWN_COUNT};
use keyway_protocol::{Error, Result};

use crate::connection::Message;
use crate::replies::{Replies, unexpected};
use crate::row::{Columns, Row};
use crate::transport::{Transport, WINDOW};

/// A result, read by row or by batch. Dropping it early stops the query.
pub struct Rows<T: Transport> {
    replies: Replies<T>,
    columns: Arc<Columns>,
    /// The batch that [`Self::next_row`] is in, and the row that it gives next.
    current: Option<(Batch, usize)>,
    ahead: Option<Batch>,
    /// Bytes that were read and not yet granted again.
    consumed: u32,
    counts: Vec<u64>,
    warnings: Vec<Error>,
    end: Option<Result<Summary>>,
}

impl<T: Transport> Rows<T> {
    pub(crate) async fn start(mut replies: Replies<T>) -> Result<Self> {
        let (columns, first) = match replies.next().await? {
            Message::Columns(columns) => (columns, None),
            other => (Columns::none(), Some(other)),
        };
        let (current, ahead, consumed, counts, warnings, end) = Default::default();
        let mut rows = Rows { replies, columns, current, ahead, consumed, counts, warnings, end };
        first.into_iter().for_each(|message| rows.accept(Ok(message)));
        rows.wait().await?;
        rows.look_ahead().await;
        Ok(rows)
    }

    /// None for a statement without a result.
    pub fn columns(&self) -> &Arc<Columns> {
        &self.columns
    }

    /// The next row. A failure is returned again by every later call, so it never passes for the end.
    pub async fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        while self.current.as_ref().is_none_or(|(batch, row)| *row == batch.rows()) {
            let Some(batch) = self.next_batch().await? else { return Ok(None) };
            self.current = Some((batch, 0));
        }
        Ok(self.current.as_mut().map(|(batch, row)| {
            *row += 1;
            Row::new(&self.columns, batch, *row - 1)
        }))
    }

    /// The next rows as Arrow arrays, without a copy; first any that [`Self::next_row`] has left in its batch.
    pub async fn next_arrow(&mut self) -> Result<Option<RecordBatch>> {
        let (batch, skip) = match self.current.take().filter(|(batch, row)| *row < batch.rows()) {
            Some(begun) => begun,
            None => match self.next_batch().await? {
                Some(batch) => (batch, 0),
                None => return Ok(None),
            },
        };
        let batch = batch.into_arrow(&self.columns, self.columns.schema())?;
        Ok(Some(if skip == 0 { batch } else { batch.slice(skip, batch.num_rows() - skip) }))
    }

    /// The next batch as it came, for drivers that decode it themselves. Not to be mixed with `next_row`.
    pub async fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.wait().await?;
        let Some(batch) = self.ahead.take() else { return Ok(None) };
        self.consumed += batch.bytes().len() as u32;
        if self.consumed >= WINDOW / 4 {
            self.replies.grant(std::mem::take(&mut self.consumed));
        }
        self.look_ahead().await;
        Ok(Some(batch))
    }

    /// Whether the result is known to have ended well, with no batch left to take.
    pub fn is_finished(&self) -> bool {
        self.ahead.is_none() && self.summary().is_some()
    }

    /// The version and partitions that were read, once the end has arrived. A small result has it at once.
    pub fn summary(&self) -> Option<&Summary> {
        self.end.as_ref()?.as_ref().ok()
    }

    /// The name of the node that gives the result.
    pub fn node(&self) -> &str {
        &self.replies.link.welcome.node
    }

    /// The rows that a statement changed, as far as they are known. A query has no count.
    pub fn update_count(&self) -> Option<u64> {
        self.counts
            .iter()
            .map(|count| if *count == UNKNOWN_COUNT { 0 } else { *count })
            .reduce(|sum, count| sum + count)
    }

    /// For each statement of a batch, the rows that it changed.
    pub fn update_counts(&self) -> &[u64] {
        &self.counts
    }

    /// Those so far. One that rows are missing may come only with the result's end.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// Waits for a batch or the end.
    async fn wait(&mut self) -> Result<()> {
        while self.ahead.is_none() && self.end.is_none() {
            let message = self.replies.next().await;
            self.accept(message);
        }
        match &self.end {
            Some(Err(error)) if self.ahead.is_none() => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Takes in what has already arrived, up to a batch that there is no room for.
    async fn look_ahead(&mut self) {
        while self.end.is_none() && self.replies.is_ready(self.ahead.is_none()) {
            let message = self.replies.next().await;
            self.accept(message);
        }
    }

    fn accept(&mut self, message: Result<Message>) {
        match message {
            // A warning may come first.
            Ok(Message::Columns(columns)) if self.columns.is_empty() => self.columns = columns,
            Ok(Message::Batch(batch)) => self.ahead = Some(batch),
            Ok(Message::Other(Reply::Count(count))) => self.counts.push(count),
            Ok(Message::Other(Reply::Warning(warning))) => self.warnings.push(warning),
            Ok(Message::Other(Reply::End(summary))) => self.end = Some(Ok(summary)),
            Ok(_) => self.end = Some(Err(unexpected())),
            Err(error) => self.end = Some(Err(error)),
        }
    }
}
