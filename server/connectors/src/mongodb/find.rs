//! Runs a select as one `find`, and reads its raw batches into arrays.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_protocol::{Column, Result, Value, schema};
use mongodb::bson::{Document, RawBsonRef, RawDocument, doc};
use mongodb::options::Collation;
use mongodb::raw_batch_cursor::RawBatch;

use super::cell::{descend, push};
use super::fields::{Collection, Text};
use super::filter::Filter;
use super::server::{Server, garbled, options};
use crate::cells::{Builder, Notation};
use crate::select::{Input, Select, Term};
use crate::workers::blocking;
use crate::{Prepared, Rows, ahead};

const BATCH_BYTES: usize = 2 << 20;
/// A reply of this size is decoded off the runtime's threads.
const HEAVY_BYTES: usize = 128 << 10;

pub struct Find {
    server: Arc<Server>,
    collection: Arc<Collection>,
    filter: Filter,
    projection: Option<Document>,
    limit: Option<u64>,
    schema: SchemaRef,
    /// The outputs, and then the filter's other columns: the server also matches an array by any of its items, and
    /// that must be an error and not a row. Each has its field's place, and the place of the first key among `keys`.
    reads: Vec<(usize, usize, Column)>,
    keys: Vec<String>,
}

impl Find {
    pub fn new(server: Arc<Server>, select: &Select) -> Option<Find> {
        let (Input::Table(table), None, []) = (&select.from, &select.group, &*select.order) else { return None };
        let own = &table.description.columns;
        let collection = table.description.state.clone()?.downcast::<Collection>().ok()?;
        let translated = |term| Filter::new(term, &collection, own);
        let mut filters = select.filters.iter().map(translated).collect::<Option<Vec<_>>>()?;
        filters.extend(select.hints.iter().filter_map(translated));
        let filter = Filter::All(filters);

        let output = |(term, column): &(Term, Column)| {
            if let Term::Column(place) = term { Some((*place, column.clone())) } else { None }
        };
        let mut columns = select.outputs.iter().map(output).collect::<Option<Vec<_>>>()?;
        for place in BTreeSet::from_iter(filter.columns()) {
            if !columns.iter().any(|(read, column)| *read == place && column.ty == own[place].column.ty) {
                columns.push((place, own[place].column.clone()));
            }
        }
        let fields = || columns.iter().map(|(place, _)| &collection.fields[*place]);
        let keys = Vec::from_iter(BTreeSet::from_iter(fields().map(|field| field.0[0].clone())));
        let projection = projection(fields().map(|field| &field.0[..field.nameable()]).collect());
        let read = |(place, column): (usize, Column)| {
            Some((place, keys.binary_search(&collection.fields[place].0[0]).ok()?, column))
        };
        let reads = columns.into_iter().map(read).collect::<Option<_>>()?;
        let schema = schema(&select.columns());
        Some(Find { server, collection, filter, projection, limit: select.limit, schema, reads, keys })
    }

    async fn start(self: Arc<Self>, values: Vec<Value<'static>>) -> Result<Rows> {
        let Collection { database, name, fetch, text, .. } = &*self.collection;
        let mut options = options(fetch);
        options.projection = self.projection.clone();
        options.limit = self.limit.and_then(|limit| limit.try_into().ok());
        options.collation = (*text == Text::ByDefault).then(|| Collation::builder().locale("simple").build());
        let collection = self.server.database(Some(database)).await?.collection::<Document>(name);
        let cursor = collection.find(self.filter.document(&values)).with_options(options).batch().await;
        let server = self.server.clone();
        let mut replies =
            cursor.map_err(|error| server.explain(error))?.map_err(move |error| server.explain(error)).boxed();
        let first = replies.try_next().await?;
        let is_heavy = |reply: &RawBatch| reply.as_raw_document().as_bytes().len() > HEAVY_BYTES;
        let later = if first.as_ref().is_some_and(is_heavy) { ahead(replies, 1) } else { replies };
        let decoded =
            stream::iter(first.map(Ok)).chain(later).and_then(move |reply| {
                let find = self.clone();
                async move {
                    if is_heavy(&reply) { blocking(move || find.batches(&reply)).await } else { find.batches(&reply) }
                }
            });
        Ok(decoded.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten().boxed())
    }

    fn batches(&self, reply: &RawBatch) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut documents, mut bytes) = (Vec::new(), Vec::new(), 0);
        for document in reply.doc_slices().map_err(garbled)? {
            let document = document.map_err(garbled)?.as_document().ok_or_else(|| garbled("it is no document"))?;
            documents.push(document);
            bytes += document.as_bytes().len() + 8 * self.reads.len();
            if bytes >= BATCH_BYTES {
                batches.push(self.batch(&documents)?);
                (documents, bytes) = (Vec::new(), 0);
            }
        }
        batches.extend((!documents.is_empty()).then(|| self.batch(&documents)).transpose()?);
        Ok(batches)
    }

    fn batch(&self, documents: &[&RawDocument]) -> Result<RecordBatch> {
        let notation = Notation::plain(false);
        let mut builders =
            Vec::from_iter(self.reads.iter().map(|(.., column)| Builder::new(column, &notation, documents.len())));
        let mut values = vec![None; self.keys.len()];
        // Documents mostly have their keys in the order of the one before.
        let mut order = Vec::<(&str, Option<usize>)>::new();
        for document in documents {
            values.fill(None);
            for (member, place) in document.iter_elements().zip(0..) {
                let member = member.map_err(garbled)?;
                let key = member.key().as_str();
                if order.get(place).is_none_or(|(expected, _)| *expected != key) {
                    order.truncate(place);
                    order.push((key, self.keys.binary_search_by(|own| own.as_str().cmp(key)).ok()));
                }
                if let Some(wanted) = order[place].1.filter(|wanted| values[*wanted].is_none()) {
                    values[wanted] = Some(member.value().map_err(garbled)?);
                }
            }
            for ((field, key, column), builder) in self.reads.iter().zip(&mut builders) {
                let (value, keys) = (values[*key].unwrap_or(RawBsonRef::Null), &self.collection.fields[*field].0);
                push(builder, column, descend(value, &keys[1..], column)?)?;
            }
        }
        let arrays = builders.into_iter().take(self.schema.fields().len()).map(Builder::finish).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(documents.len()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).expect("builders make their types"))
    }
}

/// `None` if some field can be had only with the whole document.
fn projection(fields: BTreeSet<&[String]>) -> Option<Document> {
    let (mut projection, mut last) = (Document::new(), None::<&[String]>);
    for field in fields {
        // To name a field and one within it is an error.
        if field.is_empty() {
            return None;
        } else if last.is_none_or(|outer| !field.starts_with(outer)) {
            projection.insert(field.join("."), 1);
            last = Some(field);
        }
    }
    if projection.is_empty() {
        return Some(doc! { "_id": 1 });
    } else if !projection.keys().any(|name| name.split('.').next() == Some("_id")) {
        projection.insert("_id", 0);
    }
    Some(projection)
}

impl Prepared for Find {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        // To the server, a limit of 0 is none.
        let start = (self.limit != Some(0)).then(|| self.start(values));
        stream::iter(start).then(|start| start).try_flatten().boxed()
    }
}

impl fmt::Display for Find {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |projection: &Document| {
            Vec::from_iter(projection.iter().filter(|(_, on)| on.as_i32() == Some(1)).map(|(name, _)| &**name))
                .join(", ")
        };
        write!(f, "find {} in {}", self.projection.as_ref().map_or("*".into(), named), self.collection.name)?;
        if !matches!(&self.filter, Filter::All(filters) if filters.is_empty()) {
            write!(f, " WHERE {}", self.filter)?;
        }
        self.limit.map_or(Ok(()), |limit| write!(f, " LIMIT {limit}"))
    }
}
