//! SQL under construction, with its values kept apart from its words.

use keyway_protocol::Value;

use super::Dialect;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Words(String),
    Slot(usize),
}

/// A select as SQL.
#[derive(Clone, Debug)]
pub struct Statement {
    pub text: String,
    /// For each value to bind, in order, its slot.
    pub slots: Vec<usize>,
}

/// Joins words and other [`Text`]s.
macro_rules! text {
    ($($part:expr),+) => {{
        let mut text = $crate::database::sql::text::Text::default();
        $(text.push($part);)+
        text
    }};
}

pub(super) use text;

impl Text {
    pub fn slot(slot: usize) -> Text {
        Text(vec![Piece::Slot(slot)])
    }

    pub fn push(&mut self, more: impl Into<Text>) {
        self.0.extend(more.into().0);
    }

    pub fn join(parts: impl IntoIterator<Item = Text>, separator: &str) -> Text {
        let mut joined = Text::default();
        for (place, part) in parts.into_iter().enumerate() {
            joined.push(text!(if place == 0 { "" } else { separator }, part));
        }
        joined
    }

    pub fn slots(&self) -> usize {
        self.0.iter().filter(|piece| matches!(piece, Piece::Slot(_))).count()
    }

    pub fn finish(self, dialect: Dialect) -> Statement {
        let mut statement = Statement { text: String::new(), slots: Vec::new() };
        for piece in self.0 {
            match piece {
                Piece::Words(words) => statement.text += &words,
                Piece::Slot(slot) => {
                    statement.slots.push(slot);
                    statement.text += &dialect.placeholder(statement.slots.len());
                }
            }
        }
        statement
    }
}

impl From<&str> for Text {
    fn from(words: &str) -> Text {
        words.to_owned().into()
    }
}

impl From<String> for Text {
    fn from(words: String) -> Text {
        Text(vec![Piece::Words(words)])
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Text {
        text.clone()
    }
}

impl Statement {
    /// The values to bind, given those of the slots.
    pub fn bound<'a>(&self, slots: &'a [Value<'a>]) -> Vec<Value<'a>> {
        self.slots.iter().map(|slot| slots[*slot].borrowed()).collect()
    }
}
