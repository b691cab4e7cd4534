//! Finds where windows of so many rows end. It asks the table as the user would, so only rows that they may see count.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use datafusion::sql::sqlparser::ast::Query;
use futures::TryStreamExt;
use keyway_connectors::inbox::{self, RECEIVED, Span};
use keyway_protocol::{Error, Result, SqlState, Type, fold};

use super::{advance, plan};
use crate::live::LiveTable;
use crate::plan::Running;
use crate::planning::Afresh;

/// The most times that are fetched at once. A span that has more is halved.
const MOST_TIMES: usize = 100_000;
/// How often it looks unprompted: for other nodes' messages, and else only for a change of the table or of rights.
const LOOK_AFAR: Duration = Duration::from_millis(50);
const LOOK_HERE: Duration = Duration::from_secs(1);

pub(super) struct Counted {
    /// Gives the times of receipt.
    query: Box<Query>,
    size: usize,
    look_every: Duration,
    /// All messages before this time are counted, and so many of them are in the window that is still open.
    counted_to: i64,
    open: usize,
    /// The longest span to ask for, in microseconds.
    stride: i64,
    ends: VecDeque<i64>,
}

fn untimed() -> Error {
    SqlState::WRONG_OBJECT_TYPE.error(format!("a window of ROWS needs the table's column {RECEIVED}, as a TIMESTAMPTZ"))
}

impl Counted {
    pub fn new(streams: &[Arc<LiveTable>], size: usize, from: i64) -> Result<Counted> {
        let [table] = streams else {
            return Err(SqlState::NOT_SUPPORTED.error("a window of ROWS counts the messages of one table"));
        };
        let mut columns = table.columns(false).iter();
        columns.find(|it| fold(&it.name) == RECEIVED && it.ty == Type::TimestampTz).ok_or_else(untimed)?;
        let name = table.shape.name.clone() + if table.is_local { "_0" } else { "" };
        let [tablespace, name] = [&table.tablespace, &name].map(|name| name.replace('"', "\"\""));
        let sql = format!(r#"SELECT {RECEIVED} FROM "{tablespace}"."{name}" LIMIT {MOST_TIMES}"#);
        let look_every = if table.elsewhere.is_empty() { LOOK_HERE } else { LOOK_AFAR };
        let (query, ends) = (keyway_routing::parse_query(&sql)?, VecDeque::new());
        Ok(Counted { query, size, look_every, counted_to: from, open: 0, stride: i64::MAX, ends })
    }

    /// Waits for the next window to fill, and gives its end.
    pub async fn next(&mut self, once: &mut Afresh) -> Result<i64> {
        let mut stored = once.scope.epoch.site.subscriptions.latest.subscribe();
        loop {
            if let Some(end) = self.ends.pop_front() {
                return Ok(end);
            }
            // The times of messages that are stored together run a little ahead of the clock.
            let (from, present) = (self.counted_to, inbox::now().max(*stored.borrow_and_update() + 1));
            let to = present.min(from.saturating_add(self.stride)).max(from);
            let times = self.times(once, Span { from, to }).await?;
            if times.len() == MOST_TIMES {
                self.stride = (to - from) / 2;
                continue;
            }
            (self.counted_to, self.stride) = (to, self.stride.saturating_mul(2));
            self.count(times);
            if self.ends.is_empty() && to >= present {
                _ = tokio::time::timeout(self.look_every, stored.changed()).await;
            }
        }
    }

    fn count(&mut self, mut times: Vec<i64>) {
        times.sort_unstable();
        // Two sources may receive messages in the same microsecond, and no window ends between those.
        for together in times.chunk_by(|a, b| a == b) {
            self.open += together.len();
            if self.open >= self.size {
                self.ends.push_back(together[0] + 1);
                self.open = 0;
            }
        }
    }

    async fn times(&self, once: &mut Afresh, span: Span) -> Result<Vec<i64>> {
        advance(&mut once.scope, span)?;
        let plan = plan(&once.scope, &self.query, &[], &once.restriction).map_err(|it| it.at(0, 0))?;
        let (mut running, mut times) = (Running::start(&plan, false)?, Vec::new());
        let mut batches = futures::stream::poll_fn(|cx| running.poll_next(cx).map(Result::transpose));
        while let Some(batch) = batches.try_next().await? {
            for time in batch.column(0).as_primitive_opt::<TimestampMicrosecondType>().ok_or_else(untimed)? {
                // A mapping or a mask may have put another value in its place.
                times.push(time.filter(|time| (span.from..span.to).contains(time)).ok_or_else(untimed)?);
            }
        }
        Ok(times)
    }
}
