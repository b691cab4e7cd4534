//! Answers a request for rows through a connector.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_catalog::definition::Origin;
use keyway_protocol::{Column, Error, Result, SqlState};

use crate::filter::{Filter, exactly};
use crate::flight::condition::filtered_type;
use crate::flight::limited;
use crate::flight::messages::{Bound, Request};
use crate::manifest::Operation;
use crate::select::{Input, Select, Table, Term, is_ordinary};
use crate::{Connector, Leaf, Rows};

/// A source as one table, with the readable columns of its first leaf.
pub struct Opened {
    connector: Arc<dyn Connector>,
    first: Table,
    others: Vec<Leaf>,
    pub columns: Vec<Column>,
}

/// A request, in terms of the columns that are fetched for it.
struct Wanted {
    /// The request's, and then those that only filters need.
    fetched: Vec<Column>,
    width: usize,
    filters: Vec<Filter>,
    limit: Option<u64>,
}

fn invalid(message: String) -> Error {
    SqlState::INVALID_PARAMETER.error(message)
}

impl Opened {
    pub async fn new(connector: &Arc<dyn Connector>, origin: &Origin) -> Result<Opened> {
        let mut others = connector.leaves(origin).await?;
        if others.iter().any(|leaf| !leaf.constants.is_empty()) {
            return Err(SqlState::NOT_SUPPORTED.error("columns that are parts of a path cannot be served"));
        }
        let leaf = others.remove(0);
        let description = connector.describe(&leaf, &[], false).await?;
        let columns = description.columns.iter().filter(|own| own.readable).map(|own| own.column.clone()).collect();
        Ok(Opened { connector: connector.clone(), first: Table { leaf, description }, others, columns })
    }

    /// A guess.
    pub fn count(&self) -> Option<u64> {
        self.first.description.rows.map(|rows| rows.saturating_mul(1 + self.others.len() as u64))
    }

    pub fn read(self, request: &Request) -> Result<(Vec<Column>, Rows)> {
        let wanted = Arc::new(self.wanted(request)?);
        let (Opened { connector, first, others, columns }, sent) = (self, wanted.fetched[..wanted.width].to_vec());
        let first = wanted.clone().rows(connector.clone(), first)?;
        let others = stream::iter(others).then(move |leaf| {
            let (connector, wanted, columns) = (connector.clone(), wanted.clone(), columns.clone());
            async move {
                let description = connector.describe(&leaf, &columns, false).await?;
                wanted.rows(connector, Table { leaf, description })
            }
        });
        Ok((sent, limited(first.chain(others.try_flatten()).boxed(), request.limit)))
    }

    fn wanted(&self, request: &Request) -> Result<Wanted> {
        let column = |name: &String| place(self.columns.iter(), name).map(|place| self.columns[place].clone());
        let named = request.columns.as_ref().map(|names| names.iter().map(column).collect::<Result<Vec<_>>>());
        let mut fetched = named.transpose()?.unwrap_or_else(|| self.columns.clone());
        let (width, mut filters) = (fetched.len(), Vec::new());
        for Bound { column: name, test, values } in &request.filters {
            let own = column(name)?;
            let ty = filtered_type(&own.to_arrow()).filter(|_| test.takes(values.len()));
            let ty = ty.ok_or_else(|| invalid(format!("column {name:?} cannot be tested so")))?;
            let values = values.iter().map(|text| exactly(&text.as_str().into(), ty)).collect::<Result<_>>()?;
            fetched.extend((!fetched.contains(&own)).then_some(own));
            filters.push(Filter { column: place(fetched.iter(), name)?, test: *test, values });
        }
        Ok(Wanted { fetched, width, filters, limit: request.limit })
    }
}

fn place<'a>(mut columns: impl Iterator<Item = &'a Column>, name: &str) -> Result<usize> {
    columns.position(|column| column.name == name).ok_or_else(|| invalid(format!("there is no column {name:?}")))
}

impl Wanted {
    fn rows(self: Arc<Self>, connector: Arc<dyn Connector>, table: Table) -> Result<Rows> {
        let own = || table.description.columns.iter().map(|own| &own.column);
        let places = self.fetched.iter().map(|column| place(own(), &column.name)).collect::<Result<Vec<_>>>()?;
        let (mut values, mut terms) = (Vec::new(), Vec::new());
        for filter in self.filters.iter().filter(|filter| filter.values.iter().all(is_ordinary)) {
            let (column, ty) = (places[filter.column], self.fetched[filter.column].ty);
            if table.description.columns[column].column.ty == ty {
                terms.push(Filter { column, ..filter.clone() }.term(ty, &mut values));
            }
        }
        let outputs = places.into_iter().map(Term::Column).zip(self.fetched.iter().cloned()).collect();
        let (plain, manifest) = (Select::of(Input::Table(table.into()), outputs), connector.manifest());
        let limit = self.limit.filter(|_| manifest.can(Operation::Limit));
        let is_whole = terms.len() == self.filters.len() && (terms.is_empty() || manifest.can(Operation::Filter));
        let whole = is_whole.then(|| Select { filters: terms.clone(), limit, ..plain.clone() });
        let whole = whole.and_then(|select| connector.clone().prepare(&select));
        let is_filtered = whole.is_some();
        let prepared = whole.or_else(|| connector.prepare(&Select { hints: terms, ..plain }));
        let prepared = prepared.ok_or_else(|| SqlState::INTERNAL.error("the connector declines a plain select"))?;
        Ok(prepared.run(values).map(move |batch| self.finish(batch?, is_filtered)).boxed())
    }

    fn finish(&self, batch: RecordBatch, is_filtered: bool) -> Result<RecordBatch> {
        let mut filters = self.filters.iter().filter(|_| !is_filtered);
        let passed = filters
            .try_fold(batch, |batch, filter| filter_record_batch(&batch, &filter.passing(batch.column(filter.column))));
        let sent = passed.and_then(|batch| batch.project(&Vec::from_iter(0..self.width)));
        sent.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))
    }
}
