//! Turns cells of text into typed columns, without losing or changing a value.

mod builder;
mod guess;
mod notation;
mod number;

use std::borrow::Cow;

use keyway_protocol::same_name;

pub use builder::Builder;
pub use guess::{Guess, merged, roomy};
pub use notation::{Notation, labels_total};

#[derive(Clone, Debug)]
pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub form: Form,
}

/// How a cell was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// NULL if it is empty or a null marker.
    Bare,
    /// Never NULL in a column of text. Some programs quote every cell, so it may still be a number.
    Quoted,
    /// A JSON string, without its quotes and escapes.
    JsonString,
    /// Any other JSON value, as it is written.
    Json,
}

/// A JSON string, which is borrowed unless it has escapes.
#[derive(serde::Deserialize)]
pub struct JsonText<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Cell<'a> {
    pub const NULL: Cell<'static> = Cell { text: Cow::Borrowed(""), form: Form::Bare };

    pub fn new(text: impl Into<Cow<'a, str>>, form: Form) -> Self {
        Cell { text: text.into(), form }
    }

    /// From one valid JSON value. `None` if it is a string that holds half of a surrogate pair.
    #[inline]
    pub fn of_json(json: &'a str) -> Option<Self> {
        Some(match json {
            "null" => Cell::NULL,
            _ if json.starts_with('"') && !json.contains('\\') => Cell::new(&json[1..json.len() - 1], Form::JsonString),
            _ if json.starts_with('"') => Cell::new(serde_json::from_str::<JsonText>(json).ok()?.0, Form::JsonString),
            _ => Cell::new(json, Form::Json),
        })
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_ascii_start().is_empty()
    }
}

/// Whether a part of a row has a column's name, in any case. It allocates nothing for ASCII.
pub fn is_alike(own: &str, name: &str) -> bool {
    own.eq_ignore_ascii_case(name) || !own.is_ascii() && same_name(own, name)
}

/// A value as a message shows it: quoted, and cut short.
pub fn shown(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
