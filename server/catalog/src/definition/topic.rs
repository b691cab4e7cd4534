//! A source whose rows are the messages of a broker's topics.

use keyway_protocol::Result;
use serde::{Deserialize, Serialize};

use super::MAX_COLUMNS;
use super::document::{Item, Located};

pub(super) const KEYS: &str = "topic expiry client_id delimiter pattern fields date_formats";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub filter: Located<String>,
    /// In seconds. Without it, messages stay.
    pub expiry: Option<u32>,
    /// Without one, the node makes one up and keeps it.
    pub client_id: Option<String>,
    pub delimiter: String,
    /// Its named groups are columns.
    pub pattern: Option<Located<String>>,
    /// Each after its column's name.
    pub fields: Vec<(String, Located<Field>)>,
    pub date_formats: Vec<(String, Located<String>)>,
}

/// A part of a message's payload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Field {
    /// Of the pieces between delimiters, counted from 1.
    Pieces {
        first: u32,
        last: u32,
    },
    JsonPath(String),
}

impl Topic {
    pub(super) fn read(source: &Item) -> Result<Topic> {
        if let Some(memory) = source.get("memory")? {
            return Err(memory.error("messages are stored on the node already, and are not held in memory"));
        }
        let delimiter = |item: &Item| {
            Some(item.string()?).filter(|text| !text.is_empty()).ok_or_else(|| item.error("the text is empty"))
        };
        Ok(Topic {
            filter: source.required("topic")?.located(Item::text)?,
            expiry: source.optional("expiry", |seconds| seconds.integer(1..=u32::MAX))?,
            client_id: source.optional("client_id", Item::text)?,
            delimiter: source.optional("delimiter", delimiter)?.unwrap_or(",".into()),
            pattern: source.optional("pattern", |item| item.located(Item::text))?,
            fields: source.by_column("fields", Field::read)?,
            date_formats: source.by_column("date_formats", |format| format.text())?,
        })
    }
}

impl Field {
    fn read(item: &Item) -> Result<Field> {
        if let Ok(path) = item.string() {
            return Ok(Field::JsonPath(path));
        }
        match item.each(|place| place.integer(1..=MAX_COLUMNS as u32))?[..] {
            [only] => Ok(Field::Pieces { first: only, last: only }),
            [first, last] if first <= last => Ok(Field::Pieces { first, last }),
            _ => Err(item.error("expected a piece's number, [first, last], or a JSON path such as \"$.name\"")),
        }
    }
}
