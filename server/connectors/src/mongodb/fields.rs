//! Finds a collection's columns, and the field that each is read from, by looking at its first documents.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use keyway_catalog::definition::{Fetch, MAX_COLUMNS, nearest};
use keyway_protocol::{Column, Decimal, Result, SqlState, Type, fold};
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Document, RawBsonRef, RawDocument, doc};
use mongodb::results::CollectionType;

use super::server::{Server, garbled, options};
use crate::cells::roomy;
use crate::connector::OTHERS;
use crate::{Description, SourceColumn};

/// How many documents tell the names and types. The first few will do if they have every declared name.
const SAMPLED: i64 = 1000;
const FIRST_LOOK: i64 = 20;
/// The digits of a Decimal128.
pub const DECIMAL_DIGITS: u8 = 34;

pub struct Collection {
    pub database: String,
    pub name: String,
    pub fetch: Fetch,
    pub text: Text,
    /// For each column.
    pub fields: Vec<Field>,
}

/// How a collection compares strings.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    ByCodePoint,
    /// By a collation that a query may set aside.
    ByDefault,
    /// By one that it may not, or by one that is not known.
    Otherwise,
}

/// The keys that lead to a value.
#[derive(Clone)]
pub struct Field(pub Vec<String>);

impl Field {
    /// How many of its first keys a filter or a projection can name. To them, a number may be a key or an index.
    pub fn nameable(&self) -> usize {
        let is_index = |key: &str| key.bytes().all(|letter| letter.is_ascii_digit());
        self.0.iter().take_while(|key| !is_index(key) && !key.starts_with('$') && !key.contains(['.', '\0'])).count()
    }

    pub fn dotted(&self) -> Option<String> {
        (self.nameable() == self.0.len()).then(|| self.0.join("."))
    }
}

pub async fn describe(
    server: &Server,
    schema: Option<&str>,
    name: &str,
    fetch: &Fetch,
    expected: &[Column],
) -> Result<Description> {
    let (database, explain) = (server.database(schema).await?, |error| server.explain(error));
    let text = text(server, &database, name).await?;
    let wants_types = expected.is_empty() || expected.iter().any(|column| column.name == OTHERS);
    let collection = database.collection::<Document>(name);
    let mut sample = Shape::default();
    // A field that is spelt in another case, and not seen, would pass for NULL.
    for limit in &[FIRST_LOOK, SAMPLED][usize::from(wants_types)..] {
        let found = collection.find(doc! {}).with_options(options(fetch)).limit(*limit).batch().await;
        let mut batches = found.map_err(explain)?;
        while let Some(batch) = batches.try_next().await.map_err(explain)? {
            for document in batch.doc_slices().map_err(explain)? {
                document.map_err(garbled)?.as_document().map_or(Ok(()), |document| sample.add(document))?;
            }
        }
        if expected.iter().all(|column| sample.has(&column.name)) {
            break;
        }
    }

    let mut columns = Vec::from_iter(expected.iter().filter(|column| column.name != OTHERS).cloned());
    if wants_types {
        let declared = HashSet::<String>::from_iter(columns.iter().map(|column| fold(&column.name)));
        let others = sample.members.iter().filter(|(name, _)| !name.is_empty() && !declared.contains(&fold(name)));
        columns.extend(others.map(|(name, shape)| Column::new(name, shape.ty.map_or(Type::Text, roomy))));
    }
    let mut names = HashSet::new();
    columns.retain(|column| names.insert(column.name.clone()));
    if columns.len() > MAX_COLUMNS {
        let message = format!("the documents have more than {MAX_COLUMNS} fields; declare the columns to read");
        return Err(SqlState::TOO_MANY_COLUMNS.error(message));
    } else if columns.is_empty() && expected.is_empty() {
        columns.push(Column::new("_id", Type::Text));
    }
    let fields = columns.iter().map(|column| sample.field(&column.name).map(Field)).collect::<Result<_>>()?;
    let (database_name, fetch) = (database.name().into(), fetch.clone());
    Ok(Description {
        columns: columns.into_iter().map(SourceColumn::new).collect(),
        is_untyped: true,
        rows: if text.1 { None } else { collection.estimated_document_count().await.ok() },
        state: Some(Arc::new(Collection { database: database_name, name: name.into(), fetch, text: text.0, fields })),
        ..Description::default()
    })
}

/// And whether it may be a view, which to count is to run. An error if there is no such collection.
async fn text(server: &Server, database: &mongodb::Database, name: &str) -> Result<(Text, bool)> {
    let listed = async { database.list_collections().filter(doc! { "name": name }).await?.try_next().await };
    match listed.await {
        Ok(Some(found)) => {
            let is_view = found.collection_type != CollectionType::Collection;
            let is_simple = found.options.collation.is_none_or(|collation| collation.locale == "simple");
            let collated = if is_view { Text::Otherwise } else { Text::ByDefault };
            return Ok((if is_simple { Text::ByCodePoint } else { collated }, is_view));
        }
        Err(error) => match server.explain(error) {
            // A user with rights to some collections alone may list only their names.
            error if error.message().ends_with("(Unauthorized)") => {}
            error => return Err(error),
        },
        Ok(None) => {}
    }
    let names = database.list_collection_names().authorized_collections(true).await.map_err(|it| server.explain(it))?;
    if names.iter().any(|listed| listed == name) {
        return Ok((Text::Otherwise, true));
    }
    let hint = nearest(name, names.iter().map(String::as_str)).map(|near| format!("; did you mean {near:?}?"));
    let message = format!("there is no collection {name:?} in {:?}{}", database.name(), hint.unwrap_or_default());
    Err(SqlState::SOURCE_FAILED.error(message))
}

/// What some values have been seen to be.
#[derive(Default)]
struct Shape {
    ty: Option<Type>,
    /// Of those that are documents, in the order of their first appearance.
    members: Vec<(String, Shape)>,
    places: HashMap<String, usize>,
}

impl Shape {
    fn add(&mut self, document: &RawDocument) -> Result<()> {
        for member in document {
            let (key, value) = member.map_err(garbled)?;
            let place = match self.places.get(key.as_str()) {
                Some(place) => *place,
                None if self.members.len() > MAX_COLUMNS => continue,
                None => {
                    self.places.insert(key.as_str().into(), self.members.len());
                    self.members.push((key.as_str().into(), Shape::default()));
                    self.members.len() - 1
                }
            };
            let shape = &mut self.members[place].1;
            shape.ty = shape.ty.into_iter().chain(type_of(value)).reduce(holding_both);
            value.as_document().map_or(Ok(()), |inner| shape.add(inner))?;
        }
        Ok(())
    }

    /// The keys that a name stands for. Dots separate them, unless a key has been seen with its dots.
    fn field(&self, name: &str) -> Result<Vec<String>> {
        if let Some((key, _)) = self.member(name)? {
            return Ok(vec![key.clone()]);
        }
        let Some((first, rest)) = name.split_once('.') else { return Ok(vec![name.into()]) };
        Ok(match self.member(first)? {
            Some((key, inner)) => [vec![key.clone()], inner.field(rest)?].concat(),
            None => name.split('.').map(String::from).collect(),
        })
    }

    /// Whether it is known how a name is spelt.
    fn has(&self, name: &str) -> bool {
        let inner = |name| self.member(name).ok().flatten().map(|(_, inner)| inner);
        let is_within = |(first, rest)| inner(first).is_some_and(|inner| inner.has(rest));
        inner(name).is_some() || !name.contains(char::is_alphabetic) || name.split_once('.').is_some_and(is_within)
    }

    fn member(&self, name: &str) -> Result<Option<&(String, Shape)>> {
        if let Some(place) = self.places.get(name) {
            return Ok(Some(&self.members[*place]));
        }
        let folded = fold(name);
        let mut alike = self.members.iter().filter(|(key, _)| fold(key) == folded);
        match (alike.next(), alike.next()) {
            (Some((one, _)), Some((other, _))) => Err(SqlState::SOURCE_FAILED
                .error(format!("{name:?} may be the field {one:?} or {other:?}; spell it as one"))),
            (only, _) => Ok(only),
        }
    }
}

fn type_of(value: RawBsonRef) -> Option<Type> {
    Some(match value {
        RawBsonRef::Null => return None,
        RawBsonRef::Int32(_) | RawBsonRef::Int64(_) => Type::BigInt,
        RawBsonRef::Double(_) => Type::Double,
        RawBsonRef::Decimal128(number) => match number.to_string().parse::<Decimal>() {
            Ok(number) if number.scale <= DECIMAL_DIGITS => {
                Type::Decimal { precision: number.precision().max(number.scale), scale: number.scale }
            }
            _ => Type::Json,
        },
        RawBsonRef::String(_) | RawBsonRef::ObjectId(_) => Type::Text,
        RawBsonRef::Boolean(_) => Type::Boolean,
        RawBsonRef::DateTime(_) => Type::TimestampTz,
        RawBsonRef::Binary(bytes) if bytes.subtype == BinarySubtype::Uuid => Type::Uuid,
        RawBsonRef::Binary(_) => Type::Binary,
        _ => Type::Json,
    })
}

fn holding_both(one: Type, other: Type) -> Type {
    let digits = |ty| match ty {
        Type::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => (ty == Type::BigInt).then_some((19, 0)),
    };
    match (one, other, digits(one).zip(digits(other))) {
        _ if one == other => one,
        (Type::BigInt, Type::Double, _) | (Type::Double, Type::BigInt, _) => Type::Double,
        (Type::Uuid, Type::Binary, _) | (Type::Binary, Type::Uuid, _) => Type::Binary,
        (.., Some((one, other))) if one.0.max(other.0) + one.1.max(other.1) <= keyway_protocol::MAX_PRECISION => {
            Type::Decimal { precision: one.0.max(other.0) + one.1.max(other.1), scale: one.1.max(other.1) }
        }
        _ => Type::Json,
    }
}
