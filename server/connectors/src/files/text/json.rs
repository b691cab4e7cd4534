//! Splits a line of JSON Lines into cells. Numbers stay as they are written, so that no digit is lost.

use std::collections::HashMap;
use std::fmt;

use keyway_catalog::definition::MAX_COLUMNS;
use keyway_protocol::fold;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::lines::split_line;
use super::rows::Found;
use crate::cells::{Cell, JsonText};

/// The keys of a file's objects, each with the place of its cell in a row.
#[derive(Clone)]
pub struct Keys {
    pub names: Vec<String>,
    places: HashMap<String, usize>,
    /// Whether a new key adds a column, or is passed over.
    growing: bool,
    /// For each key, the last row that had it.
    seen: Vec<u64>,
    rows: u64,
}

impl Keys {
    pub fn all() -> Keys {
        Keys { growing: true, ..Keys::only(Vec::new()) }
    }

    pub fn only(names: Vec<String>) -> Keys {
        let places = names.iter().enumerate().map(|(place, name)| (fold(name), place)).collect();
        Keys { seen: vec![0; names.len()], names, places, growing: false, rows: 0 }
    }

    /// The names that some row has had.
    pub fn found(&self) -> impl Iterator<Item = &String> {
        self.names.iter().zip(&self.seen).filter(|(_, row)| **row > 0).map(|(name, _)| name)
    }

    /// Reads the row that starts at an offset, and gives the offset of the next. A blank line gives no row.
    pub fn row<'a>(&mut self, text: &'a str, at: usize, cells: &mut Vec<Cell<'a>>) -> Result<(usize, Found), String> {
        let (line, next) = split_line(text, at);
        if line.trim_ascii().is_empty() {
            return Ok((next, Found::Nothing));
        }
        self.rows += 1;
        cells.resize(self.names.len(), Cell::NULL);
        let mut parser = serde_json::Deserializer::from_str(line);
        let read = parser.deserialize_map(Row { keys: self, cells }).and_then(|()| parser.end());
        read.map(|()| (next, Found::Row)).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            match error.is_data() && line.trim_ascii_start().starts_with('{') {
                true => cause.into(),
                false => {
                    format!("{cause} at character {}; each line must hold one whole JSON object", error.column().max(1))
                }
            }
        })
    }

    fn place(&mut self, key: &str, expected: usize) -> Result<Option<usize>, String> {
        if self.names.get(expected).is_some_and(|name| name == key) {
            return Ok(Some(expected));
        }
        let known = self.places.get(key).or_else(|| self.places.get(&fold(key))).copied();
        if known.is_some() || !self.growing {
            return Ok(known);
        }
        if key.is_empty() || self.names.len() == MAX_COLUMNS {
            let cause = if key.is_empty() {
                "a key is empty".into()
            } else {
                format!("there are more than {MAX_COLUMNS} keys")
            };
            return Err(format!("{cause}; declare the columns to read"));
        }
        self.places.insert(fold(key), self.names.len());
        self.names.push(key.into());
        self.seen.push(0);
        Ok(Some(self.names.len() - 1))
    }
}

struct Row<'r, 'a> {
    keys: &'r mut Keys,
    cells: &'r mut Vec<Cell<'a>>,
}

impl<'a> Visitor<'a> for Row<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        let mut expected = 0;
        while let Some((JsonText(key), value)) = object.next_entry::<JsonText, &RawValue>()? {
            let Some(place) = self.keys.place(&key, expected).map_err(Error::custom)? else { continue };
            if std::mem::replace(&mut self.keys.seen[place], self.keys.rows) == self.keys.rows {
                return Err(Error::custom(format!("the key {key:?} comes twice; names match without regard to case")));
            }
            self.cells.resize(self.keys.names.len(), Cell::NULL);
            let broken = || Error::custom(format!("the text of {key:?} holds half of a surrogate pair"));
            self.cells[place] = Cell::of_json(value.get()).ok_or_else(broken)?;
            expected = place + 1;
        }
        Ok(())
    }
}
