//! Reads TOML values so that every mistake names its file, line and key.

use std::collections::HashSet;
use std::fmt::{self, Debug, Display};
use std::ops::{Deref, RangeInclusive};
use std::path::Path;

use keyway_protocol::{Error, Result, SqlState, Type, fold};
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::nearest;

/// A value that remembers where it was written. The place takes no part in how it prints or compares.
#[derive(Clone, Serialize, Deserialize)]
pub struct Located<T> {
    value: T,
    place: String,
}

impl<T> Located<T> {
    /// A value that was given somewhere other than in a file.
    pub fn new(value: T, place: impl Into<String>) -> Self {
        Located { value, place: place.into() }
    }

    /// Its file, line and key.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// A mistake in this value.
    pub fn error(&self, message: impl Display) -> Error {
        mistake(&self.place, message)
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Debug> Debug for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T: Display> Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// A value as it is written. A column's type decides how it is read, and `ty` serves where there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Literal {
    pub text: String,
    pub ty: Type,
}

fn mistake(place: &str, message: impl Display) -> Error {
    SqlState::BAD_CONFIGURATION.error(format!("{place}: {message}"))
}

pub(super) struct Document<'a> {
    path: &'a Path,
    line_starts: Vec<usize>,
    root: DeValue<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self> {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut document = Document { path, line_starts, root: DeValue::Boolean(false) };
        let root = DeTable::parse(text).map_err(|error| {
            let line = document.line(error.span().map_or(0, |span| span.start));
            let place = format!("{}, line {line}", path.display());
            let written = text.lines().nth(line - 1).unwrap_or_default().trim();
            // Any line of a file with connections may be part of a password.
            if text.contains("connection") {
                return mistake(&place, error.message());
            }
            let written = String::from_iter(written.chars().take(80)).replace('\r', "\\r");
            mistake(&place, format!("{} in `{written}`", error.message()))
        })?;
        document.root = DeValue::Table(root.into_inner());
        Ok(document)
    }

    pub fn root(&self) -> Item<'_> {
        Item { document: self, value: &self.root, key: String::new(), offset: 0 }
    }

    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }
}

/// A value of the document, with its dotted key.
pub(super) struct Item<'a> {
    document: &'a Document<'a>,
    value: &'a DeValue<'a>,
    key: String,
    offset: usize,
}

impl<'a> Item<'a> {
    fn place(&self) -> String {
        let file = self.document.path.display();
        match self.key.as_str() {
            "" => file.to_string(),
            key => format!("{file}, line {}, {key}", self.document.line(self.offset)),
        }
    }

    pub fn error(&self, message: impl Display) -> Error {
        mistake(&self.place(), message)
    }

    fn expected(&self, what: impl Display) -> Error {
        let found = match self.value {
            DeValue::String(text) => format!("the text {text:?}"),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(truth) => truth.to_string(),
            DeValue::Datetime(moment) => moment.to_string(),
            DeValue::Array(_) => "a list".into(),
            DeValue::Table(_) => "a table".into(),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.is_array()
    }

    fn table(&self) -> Result<&'a DeTable<'a>> {
        self.value.as_table().ok_or_else(|| self.expected("a table"))
    }

    fn entry(&self, name: &Spanned<DeString>, value: &'a Spanned<DeValue<'a>>) -> Item<'a> {
        let dot = if self.key.is_empty() { "" } else { "." };
        let key = format!("{}{dot}{}", self.key, name.get_ref().escape_debug());
        Item { document: self.document, value: value.get_ref(), key, offset: name.span().start }
    }

    /// A table's entries, in the file's order.
    pub fn entries(&self) -> Result<Vec<(String, Item<'a>)>> {
        let entries = self.table()?.iter().map(|(name, value)| (name.get_ref().to_string(), self.entry(name, value)));
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|(_, item)| item.offset);
        Ok(entries)
    }

    /// Refuses a table with a key that is none of these words.
    pub fn allow(&self, words: &str) -> Result<()> {
        let known = Vec::from_iter(words.split_whitespace());
        let unknown = self.table()?.iter().filter(|(name, _)| !known.contains(&name.get_ref().as_ref()));
        match unknown.min_by_key(|(name, _)| name.span().start) {
            None => Ok(()),
            Some((name, value)) => {
                Err(self.entry(name, value).error(match nearest(name.get_ref(), known.iter().copied()) {
                    Some(near) => format!("unknown key; did you mean \"{near}\"?"),
                    None => format!("unknown key; the keys here are {}", known.join(", ")),
                }))
            }
        }
    }

    pub fn get(&self, key: &str) -> Result<Option<Item<'a>>> {
        Ok(self.table()?.get_key_value(key).map(|(name, value)| self.entry(name, value)))
    }

    pub fn required(&self, key: &str) -> Result<Item<'a>> {
        self.get(key)?.ok_or_else(|| self.error(format!("the key \"{key}\" is missing")))
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key)?.as_ref().map(read).transpose()
    }

    pub fn located<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<Located<T>> {
        Ok(Located { value: read(self)?, place: self.place() })
    }

    /// Reads a table, if there is one, whose keys are columns.
    pub fn by_column<T>(&self, key: &str, read: fn(&Self) -> Result<T>) -> Result<Vec<(String, Located<T>)>> {
        let mut seen = HashSet::new();
        let entry = |(column, item): (String, Self)| match seen.insert(fold(&column)) {
            true => Ok((column, item.located(read)?)),
            false => Err(item.error("this column is given twice")),
        };
        self.optional(key, Item::entries)?.unwrap_or_default().into_iter().map(entry).collect()
    }

    /// Reads a list. A single value stands for a list of one.
    pub fn each<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        let Some(list) = self.value.as_array() else { return Ok(vec![read(self)?]) };
        (list.iter())
            .map(|item| {
                read(&Item { value: item.get_ref(), key: self.key.clone(), offset: item.span().start, ..*self })
            })
            .collect()
    }

    pub fn at_least_one<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        Some(self.each(read)?).filter(|all| !all.is_empty()).ok_or_else(|| self.error("the list is empty"))
    }

    /// Any text, even none.
    pub fn string(&self) -> Result<String> {
        self.value.as_str().map(String::from).ok_or_else(|| self.expected("text in quotes"))
    }

    /// Text that is not blank.
    pub fn text(&self) -> Result<String> {
        Some(self.string()?).filter(|text| !text.trim().is_empty()).ok_or_else(|| self.error("the text is empty"))
    }

    /// Text, a number, a truth value or a time, with the type that TOML gives it. The error does not show the value.
    pub fn literal(&self) -> Result<Literal> {
        let (text, ty) = match self.value {
            DeValue::String(text) => (text.to_string(), Type::Text),
            DeValue::Integer(number) => match i64::from_str_radix(number.as_str(), number.radix()) {
                Ok(number) => {
                    (number.to_string(), if i32::try_from(number).is_ok() { Type::Int } else { Type::BigInt })
                }
                Err(_) => return Err(self.error("the number is too large; put it in quotes")),
            },
            DeValue::Float(number) => (number.as_str().into(), Type::Double),
            DeValue::Boolean(truth) => (truth.to_string(), Type::Boolean),
            DeValue::Datetime(moment) => match (moment.date, moment.time, moment.offset) {
                (_, None, _) => (moment.to_string(), Type::Date),
                (None, ..) => (moment.to_string(), Type::Time),
                (.., None) => (moment.to_string(), Type::Timestamp),
                _ => (moment.to_string(), Type::TimestampTz),
            },
            DeValue::Array(_) | DeValue::Table(_) => return Err(self.expected("one value")),
        };
        Ok(Literal { text, ty })
    }

    pub fn boolean(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub fn integer(&self, range: RangeInclusive<u32>) -> Result<u32> {
        (self.value.as_integer())
            .and_then(|number| u32::from_str_radix(number.as_str(), number.radix()).ok())
            .filter(|number| range.contains(number))
            .ok_or_else(|| self.expected(format!("a whole number from {} to {}", range.start(), range.end())))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let chosen = |text: &str| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        self.value.as_str().and_then(chosen).map(|(_, value)| *value).ok_or_else(|| {
            self.expected(Vec::from_iter(choices.iter().map(|(name, _)| format!("{name:?}"))).join(" or "))
        })
    }
}
