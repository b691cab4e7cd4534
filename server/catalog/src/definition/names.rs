//! Finds the columns that a file names.

use keyway_protocol::key::can_be_key;
use keyway_protocol::{Column, same_name};

use super::nearest;

/// Whether text is one word, and so cannot be an expression.
pub fn is_name(text: &str) -> bool {
    text.trim().chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The place of the column with a name, which may be in double quotes.
pub fn find_column(name: &str, columns: &[Column]) -> Result<usize, String> {
    const LISTED: usize = 20;
    let names = || columns.iter().map(|column| column.name.as_str());
    let find = |name: &str| names().position(|own| same_name(own, name));
    let unquoted = || Some(name.trim().strip_prefix('"')?.strip_suffix('"')?.replace("\"\"", "\""));
    find(name).or_else(|| find(name.trim())).or_else(|| find(&unquoted()?)).ok_or_else(|| {
        let hint = match nearest(name, names()) {
            Some(near) => format!("did you mean {near:?}?"),
            None => {
                let listed: Vec<_> = names().take(LISTED).map(|name| format!("{name:?}")).collect();
                format!("the columns are {}{}", listed.join(", "), if columns.len() > LISTED { ", …" } else { "" })
            }
        };
        format!("there is no column {name:?}; {hint}")
    })
}

/// The place of a column that a key, an order or an index may be made of.
pub fn sortable_column(name: &str, columns: &[Column]) -> Result<usize, String> {
    let found = find_column(name, columns)?;
    match columns[found].ty {
        ty if can_be_key(ty) => Ok(found),
        ty => Err(format!("{name:?} is of type {ty}, which has no order to sort or search by")),
    }
}
