//! Columns and constant columns, as GaianDB declares them.

use keyway_catalog::definition::declared_type;
use keyway_protocol::{Column, Result};

use super::{invalid, items};

pub struct Declared {
    pub name: String,
    /// In Keyway's SQL.
    pub ty: String,
}

impl Declared {
    /// One column of a list.
    pub fn read(text: &str) -> Result<Declared> {
        let (name, ty) = name_and_rest(text);
        if name.is_empty() || ty.is_empty() {
            return Err(invalid(format!("the column {text:?} needs a name and a type")));
        }
        Ok(Declared { name, ty: keyway_type(ty) })
    }

    pub fn sql(&self) -> String {
        let is_plain = self.name.starts_with(|c: char| c.is_ascii_alphabetic())
            && self.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let Declared { name, ty } = self;
        if is_plain { format!("{name} {ty}") } else { format!("\"{}\" {ty}", name.replace('"', "\"\"")) }
    }
}

/// The name may be in double quotes.
fn name_and_rest(text: &str) -> (String, &str) {
    let mut is_quoted = false;
    let ends = |next: char| {
        is_quoted ^= next == '"';
        !is_quoted && next.is_whitespace()
    };
    let (name, rest) = text.split_once(ends).unwrap_or((text, ""));
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    (quoted.map_or(name.into(), |name| name.replace("\"\"", "\"")), rest.trim())
}

/// Derby's own names, and its default for a decimal. Any other type is written alike.
fn keyway_type(ty: &str) -> String {
    let words = Vec::from_iter(ty.split_whitespace()).join(" ").to_uppercase();
    let other = match words.split('(').next().unwrap_or_default().trim() {
        _ if words.ends_with("FOR BIT DATA") => "BYTEA",
        "LONGVARBINARY" | "BLOB" => "BYTEA",
        "LONGVARCHAR" | "LONG VARCHAR" | "CLOB" => "VARCHAR",
        "BIT" => "BOOLEAN",
        "DEC" | "DECIMAL" | "NUMERIC" if !words.contains('(') => "DECIMAL(5,0)",
        _ => ty,
    };
    other.into()
}

/// Each is a column and then its value, as in `OFFICE VARCHAR(50) Main Street`.
pub fn constants(list: &str) -> Result<Vec<(Declared, String)>> {
    let read = |text: &str| {
        let (name, rest) = name_and_rest(text);
        let word = rest.find(|c: char| c.is_whitespace() || c == '(').unwrap_or(rest.len());
        let end = match rest[word..].trim_start() {
            after if after.starts_with('(') => rest.find(')').map_or(rest.len(), |close| close + 1),
            after => {
                let two_words = [("double", "precision"), ("long", "varchar")].into_iter().find(|(first, second)| {
                    rest[..word].eq_ignore_ascii_case(first) && after.to_ascii_lowercase().starts_with(second)
                });
                two_words.map_or(word, |(_, second)| rest.len() - after.len() + second.len())
            }
        };
        let (ty, value) = (&rest[..end], rest[end..].trim());
        if value.is_empty() {
            return Err(invalid(format!("the constant {text:?} needs a name, a type and a value")));
        }
        let quoted = value.strip_prefix('\'').and_then(|value| value.strip_suffix('\''));
        Ok((Declared { name, ty: keyway_type(ty) }, quoted.map_or(value.into(), |value| value.replace("''", "'"))))
    };
    items(list).map(read).collect()
}

/// As a table declares them, each able to be NULL.
pub fn declaration<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let declared = |column: &Column| Declared { name: column.name.clone(), ty: declared_type(column) }.sql();
    Vec::from_iter(columns.into_iter().map(declared)).join(", ")
}
