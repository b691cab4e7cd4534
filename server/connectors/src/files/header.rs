//! The rules for the row that names a table's columns, in text and in spreadsheets. An error leaves the place to the caller.

use std::collections::HashSet;

use keyway_catalog::definition::Format;
use keyway_protocol::{Column, Type, Value, fold};

use super::file::InputFile;
use super::repeated;
use crate::cells::{Cell, shown};

/// The columns that the file itself must supply, if the table declares any.
pub type Needed<'a> = Option<&'a [&'a Column]>;

pub fn names_all(names: &[String], columns: &[&Column]) -> bool {
    let names = HashSet::<String>::from_iter(names.iter().map(|name| fold(name)));
    columns.iter().all(|column| names.contains(&fold(&column.name)))
}

/// The names in a header, which a message shows as `line`.
pub fn checked(mut names: Vec<String>, line: &str, file: &InputFile, needed: Needed) -> Result<Vec<String>, String> {
    let by_position = "to name the columns yourself, declare them and set header = false and skip = 1";
    let twice = |name| format!("two columns are named {name:?}; {by_position}");
    if let Some(columns) = needed {
        if !columns.is_empty() && !columns.iter().any(|column| names_all(&names, &[column])) {
            let other = if file.format == Format::Spreadsheet { "sheet" } else { "delimiter" };
            let advice = format!("set header = false if it is a row, skip if the header is below it, or {other}");
            return Err(format!("{line} names none of the declared columns; {advice}; {by_position}"));
        }
        let wanted = HashSet::<String>::from_iter(columns.iter().map(|column| fold(&column.name)));
        let read = names.iter().filter(|name| wanted.contains(&fold(name)) || file.has_constant(name));
        return repeated(read).cloned().map_or(Ok(names), |name| Err(twice(name)));
    }
    let is_value = |name: &&String| {
        name.contains(|c: char| c.is_ascii_digit())
            && [Type::Double, Type::Date].iter().any(|ty| Value::parse(name, *ty).is_ok())
    };
    if let Some(value) = names.iter().find(is_value).filter(|_| file.options.header.is_none()) {
        let advice = "set header = false if this line is a row, or header = true if it names the columns";
        return Err(format!("{} looks like a value; {advice}", shown(value)));
    }
    // Data frames leave their first column without a name.
    if names[0].is_empty() {
        names[0] = "column1".into();
    }
    if let Some(at) = names.iter().position(String::is_empty) {
        return Err(format!("column {} has no name; set skip if the header is below; {by_position}", at + 1));
    }
    repeated(&names).cloned().map_or(Ok(names), |name| Err(twice(name)))
}

/// The names of a file without a header, whose first row is `first`. With `partly`, it may have more than are needed.
pub fn numbered(
    first: &[String],
    width: usize,
    file: &InputFile,
    needed: Needed,
    partly: bool,
) -> Result<Vec<String>, String> {
    let columns = needed.unwrap_or_default();
    if file.options.skip.is_none() && columns.len() > 1 && names_all(first, columns) {
        return Err("this line names the columns; remove header = false, or set skip = 1".into());
    }
    let count = if partly || needed.is_none() { width } else { 0 };
    let numbered = (columns.len() + 1..=count).map(|number| format!("column{number}"));
    Ok(columns.iter().map(|column| column.name.clone()).chain(numbered).collect())
}

/// Whether the first of some rows is words above columns of numbers, which would make them text.
pub fn starts_with_units(rows: &[&[Cell]], file: &InputFile, needed: Needed) -> bool {
    let settled = needed.is_some() || file.options.header.is_some() || file.options.null.is_some();
    let Some((first, rest)) = rows.split_first().filter(|(_, rest)| rest.len() >= 3 && !settled) else { return false };
    let is_number = |cell: &Cell| cell.text.trim().replace(',', ".").parse::<f64>().is_ok();
    let is_unit = |(at, cell): &(usize, &Cell)| {
        let below = || rest.iter().filter_map(|row| row.get(*at)).filter(|cell| !cell.is_blank());
        !cell.is_blank() && below().next().is_some() && below().all(is_number)
    };
    let has_digit = first.iter().any(|cell| cell.text.contains(|c: char| c.is_ascii_digit()) || is_number(cell));
    let units = first.iter().enumerate().filter(is_unit).count();
    let stands_alone = units == first.iter().filter(|cell| !cell.is_blank()).count() && units < first.len();
    !has_digit && (units >= 2 || stands_alone)
}
