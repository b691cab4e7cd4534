//! Asks an outside connector for rows, and holds them to what it has described.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow_flight::Ticket;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_protocol::{Column, Result, Value, schema};

use super::condition::Condition;
use super::link::Link;
use super::messages::{Request, type_of};
use super::{Described, broken, limited, table_of};
use crate::database::flow::within;
use crate::manifest::Operation;
use crate::select::{Select, Term};
use crate::{Prepared, Rows, conform};

pub struct Read {
    link: Arc<Link>,
    /// Without its filters.
    request: Request,
    /// Those that do not always fit are hints, and are left out when they do not.
    conditions: Vec<Condition>,
    /// What the program must send.
    fields: Vec<Field>,
    /// Places among those, each with the column that it is read into.
    outputs: Vec<(usize, Column)>,
    schema: SchemaRef,
    /// A limit that the program does not keep itself.
    own_limit: Option<u64>,
    timeout: u32,
}

impl Read {
    pub fn new(link: &Arc<Link>, select: &Select) -> Option<Read> {
        let unfiltered = Select { filters: Vec::new(), ..select.clone() };
        let plain = unfiltered.plain()?;
        let Described { offer, fields } = plain.table.description.state.as_ref()?.downcast_ref()?;
        let offered = |term| Condition::of(term, fields).filter(|it| offer.filters.contains(&it.test));
        let exact = conjuncts(&select.filters).into_iter().map(|term| offered(term).filter(|it| it.always_fits));
        let mut conditions = exact.collect::<Option<Vec<_>>>()?;
        conditions.extend(conjuncts(&select.hints).into_iter().filter_map(offered));

        let projects = offer.can(Operation::Project);
        let mut places = Vec::from_iter(plain.columns.iter().map(|(place, _)| *place));
        places.sort_unstable();
        places.dedup();
        if !projects {
            places = (0..fields.len()).collect();
        } else if places.is_empty() {
            // Not every library has batches without columns.
            let width = |place: &usize| fields[*place].data_type().primitive_width().unwrap_or(usize::MAX);
            places.extend((0..fields.len()).min_by_key(width));
        }
        let output = |(place, column): &(usize, Column)| Some((places.binary_search(place).ok()?, column.clone()));
        let outputs = plain.columns.iter().map(output).collect::<Option<_>>()?;
        let fields = Vec::from_iter(places.iter().map(|place| fields[*place].clone()));
        let columns = projects.then(|| fields.iter().map(|field| field.name().clone()).collect());
        let (limit, own_limit) = if offer.can(Operation::Limit) { (select.limit, None) } else { (None, select.limit) };
        let (request, fetch) = table_of(link, &plain.table.leaf.origin).ok()?;
        Some(Read {
            link: link.clone(),
            request: Request { columns, limit, ..request },
            conditions,
            fields,
            outputs,
            schema: schema(&select.columns()),
            own_limit,
            timeout: fetch.query_timeout,
        })
    }

    async fn start(self: Arc<Self>, values: Vec<Value<'static>>) -> Result<Rows> {
        let mut request = self.request.clone();
        for condition in &self.conditions {
            match condition.bind(&values) {
                Ok(Some(bound)) => request.filters.push(bound),
                Ok(None) => return Ok(stream::empty().boxed()),
                Err(error) if condition.always_fits => return Err(error),
                Err(_) => {}
            }
        }
        let asking =
            self.link.call(Ticket::new(request.bytes()), async |mut client, request| client.do_get(request).await);
        let messages = FlightDataDecoder::new(asking.await?.into_inner().map_err(FlightError::from));
        let next = async |(read, mut messages, mut count): (Arc<Read>, FlightDataDecoder, u64)| {
            let batch = read.next(&mut messages).await?;
            count += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
            if let Some(limit) = read.request.limit.filter(|limit| count > *limit) {
                return Err(broken(format_args!("sent more rows than the limit of {limit}")));
            }
            Ok(batch.map(|batch| (batch, (read, messages, count))))
        };
        Ok(stream::try_unfold((self, messages, 0), next).boxed())
    }

    async fn next(&self, messages: &mut FlightDataDecoder) -> Result<Option<RecordBatch>> {
        let failure = |error| match error {
            FlightError::Tonic(status) => self.link.failure(&status),
            other => broken(format_args!("sent a stream that cannot be read: {other}")),
        };
        while let Some(message) = messages.try_next().await.map_err(failure)? {
            match message.payload {
                DecodedPayload::None => {}
                DecodedPayload::Schema(schema) => self.check(&schema)?,
                DecodedPayload::RecordBatch(batch) => return self.fitted(&batch).map(Some),
            }
        }
        messages.schema().map(|_| None).ok_or_else(|| broken("ended its stream without a schema"))
    }

    fn check(&self, sent: &Schema) -> Result<()> {
        let typed = |field: &Field| (field.name().clone(), type_of(field));
        if sent.fields().iter().map(|field| typed(field)).eq(self.fields.iter().map(typed)) {
            return Ok(());
        }
        let shown = |field: &Field| format!("{} {}", field.name(), field.data_type());
        let sent = Vec::from_iter(sent.fields().iter().map(|field| shown(field))).join(", ");
        let due = Vec::from_iter(self.fields.iter().map(shown)).join(", ");
        Err(broken(format_args!("sent the columns ({sent}) in place of ({due})")))
    }

    fn fitted(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let array = |(place, column): &(usize, Column)| {
            let own = type_of(&self.fields[*place]).ok_or_else(|| broken("has a column that cannot be read"))?;
            conform(batch.column(*place), own, column, false).map_err(|refusal| refusal.error)
        };
        let arrays = self.outputs.iter().map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).map_err(broken)
    }
}

fn conjuncts(terms: &[Term]) -> Vec<&Term> {
    terms.iter().flat_map(|term| if let Term::And(terms) = term { conjuncts(terms) } else { vec![term] }).collect()
}

impl Prepared for Read {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        let (limit, timeout) = (self.own_limit, self.timeout);
        // Arrow's reader panics on a batch whose buffers lie outside its message.
        let rows = AssertUnwindSafe(stream::once(self.start(values)).try_flatten()).catch_unwind();
        let rows = rows.map(|batch| batch.unwrap_or_else(|_| Err(broken("sent a batch that cannot be read"))));
        within(timeout, limited(rows.boxed(), limit))
    }
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.request.columns.as_ref().map_or("*".into(), |columns| columns.join(", "));
        write!(f, "DoGet {} ({columns})", self.request.table.as_deref().unwrap_or_default())?;
        for (place, Condition { column, test, slots, .. }) in self.conditions.iter().enumerate() {
            let values = match slots.len() {
                0 => String::new(),
                1 => " ?".into(),
                count => format!(" ({count} values)"),
            };
            write!(f, " {} {column} {test}{values}", if place == 0 { "where" } else { "and" })?;
        }
        self.request.limit.map_or(Ok(()), |limit| write!(f, " limit {limit}"))
    }
}
