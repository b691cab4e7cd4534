//! Turns stored messages into rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, TimestampMicrosecondArray};
use futures::{StreamExt, TryFutureExt, stream};
use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, Result, SqlState, Type, Value, schema};

use super::columns::{Columns, Cut, Parts};
use crate::cells::Builder;
use crate::inbox::{self, Inbox, Span};
use crate::select::{Plain, Term};
use crate::{Prepared, Rows, conform};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 1 << 20;

pub struct Read {
    inbox: Option<Arc<Inbox>>,
    columns: Arc<Columns>,
    /// Places among `columns`, each with the column that it is read into.
    outputs: Vec<(usize, Column)>,
    /// How the time of receipt compares with slots.
    bounds: Vec<(Comparison, usize)>,
    limit: usize,
}

/// What is still to be read.
#[derive(Clone, Copy)]
struct Rest {
    span: Span,
    rows: usize,
    /// Whether it is an error for messages of the span to have expired.
    is_whole: bool,
}

impl Read {
    pub fn new(inbox: Option<Arc<Inbox>>, select: Plain) -> Option<Read> {
        let columns = select.table.description.state.clone()?.downcast::<Columns>().ok()?;
        let is_time = |place: &usize| matches!(columns.all[*place].1, Cut::Received);
        let bound = |hint: &Term| {
            let Term::Compare(left, comparison, right) = hint else { return None };
            match (left.unwidened(), right.unwidened()) {
                (Term::Column(place), Term::Slot(slot, _)) if is_time(place) => Some((*comparison, *slot)),
                (Term::Slot(slot, _), Term::Column(place)) if is_time(place) => Some((comparison.swapped(), *slot)),
                _ => None,
            }
        };
        let bounds = select.hints.iter().filter_map(bound).collect();
        let limit = select.limit.map_or(usize::MAX, |rows| rows as usize);
        Some(Read { inbox, columns, outputs: select.columns, bounds, limit })
    }

    /// The part of a span that the query's filters leave.
    fn narrowed(&self, mut span: Span, values: &[Value]) -> Span {
        use Comparison::*;
        for (comparison, slot) in &self.bounds {
            let Value::TimestampTz(time) = values[*slot] else { continue };
            if matches!(comparison, Equal | Greater | GreaterOrEqual) {
                span.from = span.from.max(time);
            }
            if matches!(comparison, Equal | Less | LessOrEqual) {
                span.to = span.to.min(time.saturating_add(1));
            }
        }
        span
    }

    fn rows(self: Arc<Self>, values: Vec<Value<'static>>, window: Option<Span>) -> Rows {
        let Some(inbox) = self.inbox.clone() else { return stream::empty().boxed() };
        let rows = async move {
            inbox.started().await;
            let span = match window {
                Some(span) => inbox.seal(span.to).await.map(|()| span)?,
                None => Span {
                    from: self.columns.expiry.map_or(0, |seconds| inbox::now() - i64::from(seconds) * 1_000_000),
                    to: inbox.aside(Inbox::last).await?.map_or(0, |last| last + 1),
                },
            };
            let rest = Rest { span: self.narrowed(span, &values), rows: self.limit, is_whole: window.is_some() };
            Ok(stream::try_unfold(Some(rest), move |rest| {
                let (read, inbox) = (self.clone(), inbox.clone());
                async move {
                    let Some(rest) = rest.filter(|rest| rest.rows > 0) else { return Ok(None) };
                    let (batch, rest) = inbox.aside(move |inbox| read.batch(inbox, rest)).await?;
                    Ok((batch.num_rows() > 0).then_some((batch, rest)))
                }
            }))
        };
        rows.try_flatten_stream().boxed()
    }

    /// No transaction outlasts a batch, so a slow reader does not keep the file's log from being folded in.
    fn batch(&self, inbox: &Inbox, rest: Rest) -> Result<(RecordBatch, Option<Rest>)> {
        let cuts = Vec::from_iter(self.outputs.iter().map(|(place, _)| &self.columns.all[*place].1));
        let builder = |(place, column)| Builder::new(column, self.columns.notation(place), 0);
        let mut builders = Vec::from_iter(self.outputs.iter().map(|(place, column)| builder((*place, column))));
        let (mut times, mut bytes, mut failure, mut is_full) = (Vec::new(), 0, None, false);
        inbox.scan(rest.span, cuts.iter().any(|cut| cut.needs_payload()), |received, message| {
            times.push(received);
            bytes += message.topic.len() + message.payload.len();
            let parts = Parts::new(&self.columns, message);
            failure = cuts.iter().zip(&mut builders).find_map(|(cut, builder)| parts.push(cut, builder).err());
            is_full = times.len() == BATCH_ROWS.min(rest.rows) || bytes >= BATCH_BYTES;
            failure.is_none() && !is_full
        })?;
        failure.map_or(Ok(()), Err)?;
        if rest.is_whole && inbox.last_expired()?.is_some_and(|expired| expired >= rest.span.from) {
            let message = "messages of this window have expired: read sooner, or give the source a longer `expiry`";
            return Err(SqlState::SOURCE_FAILED.error(message));
        }
        let (count, last) = (times.len(), times.last().copied().filter(|_| is_full));
        let times: ArrayRef =
            Arc::new(TimestampMicrosecondArray::from(times).with_data_type(Type::TimestampTz.to_arrow()));
        let columns = Vec::from_iter(self.outputs.iter().map(|(_, column)| column.clone()));
        let array = |((cut, builder), column): ((&Cut, Builder), _)| match cut {
            Cut::Received => conform(&times, Type::TimestampTz, column, false).map_err(|refusal| refusal.error),
            _ => Ok(builder.finish()),
        };
        let arrays = cuts.into_iter().zip(builders).zip(&columns).map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let batch = RecordBatch::try_new_with_options(schema(&columns), arrays, &options);
        let rest =
            last.map(|last| Rest { span: Span { from: last + 1, ..rest.span }, rows: rest.rows - count, ..rest });
        Ok((batch.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))?, rest))
    }
}

impl Prepared for Read {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        self.rows(values, None)
    }

    fn run_within(self: Arc<Self>, values: Vec<Value<'static>>, window: Span) -> Rows {
        self.rows(values, Some(window))
    }
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.outputs.iter().map(|(_, column)| column.name.as_str()));
        let range = if self.bounds.is_empty() { "" } else { " in a range of time" };
        write!(f, "stored messages{range} ({})", names.join(", "))
    }
}
