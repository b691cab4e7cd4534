//! Data sources: where their rows are, their options, and their mappings.

use std::path::Path;

use keyway_protocol::{Result, SqlState, fold, same_name};
use toml_edit::{Array, DocumentMut, InlineTable, TableLike, Value};

use super::mapping::{read_map, write_map};
use super::{connections, invalid, items, split, successor, tables, unknown};
use crate::own::document::{self, set, text};

pub const FILE_CLASS: &str = "com.ibm.db2j.FileImport";
pub const SHEET_CLASS: &str = "com.ibm.db2j.GExcel";
/// In seconds: how long a database's rows stay in memory, if the option does not say.
const EXPIRY: i64 = 60;
const ORIGIN_KEYS: &str = "connection schema table query path pattern gaian_workspace sheet cells";
const OPTIONS: &str = "MAP_COLUMNS_BY_POSITION, INMEMORY [SECONDS] [INDEX ON COLUMN] and PLURALIZED [USING REGEX]";

/// A part that is `None` stays as it is.
#[derive(Clone, Default)]
pub struct SourceChange {
    pub table: String,
    /// `TABLE_DSNAME`.
    pub id: String,
    /// Whether all that it does not give is dropped.
    pub is_whole: bool,
    pub class: Option<String>,
    pub arguments: Option<String>,
    /// A connection's name, and then a table or what may follow `FROM`.
    pub connection: Option<String>,
    pub options: Option<String>,
    /// For a column's place from 1, what it reads; empty for the default.
    pub mappings: Vec<(usize, String)>,
}

/// Each stands for the column at its place in the list, unless it begins like `C7=`.
pub fn mappings(list: &str) -> Vec<(usize, String)> {
    let numbered = |entry: &str| {
        let (column, target) = entry.split_once('=')?;
        Some((column.trim().strip_prefix(['C', 'c'])?.parse().ok()?, target.trim().to_owned()))
    };
    let entries = split(list).into_iter().zip(1..).filter(|(entry, _)| !entry.is_empty());
    entries.map(|(entry, place)| numbered(entry).unwrap_or((place, entry.into()))).collect()
}

fn place(table: &mut dyn TableLike, id: &str) -> Option<usize> {
    let name = |source: &dyn TableLike| text(source, "name").or_else(|| text(source, "path"));
    document::tables(table, "sources").into_iter().position(|it| name(it).is_some_and(|name| same_name(&name, id)))
}

pub fn remove(file: &mut DocumentMut, id: &str) -> Result<()> {
    for table in tables::all(file)?.iter_mut().filter_map(|(_, table)| table.as_table_like_mut()) {
        if let Some(place) = place(table, id) {
            document::pull(table, "sources", place);
            return Ok(());
        }
    }
    Err(unknown("data source", id))
}

impl SourceChange {
    pub fn apply(&self, file: &mut DocumentMut, workspace: &Path) -> Result<()> {
        let origin = self.origin(file)?;
        let table = tables::find(file, &self.table)?;
        let (columns, known) = (tables::declared(table)?.0, place(table, &self.id));
        if known.is_none() && origin.is_none() {
            return Err(unknown("data source", &self.id));
        } else if known.is_none() {
            document::push(table, "sources");
        }
        let mut sources = document::tables(table, "sources");
        let last = sources.len() - 1;
        let source = sources.swap_remove(known.unwrap_or(last));
        if self.is_whole {
            source.clear();
        }
        set(source, "name", Some(self.id.to_uppercase()));
        let (mut map, mut is_regex) = (read_map(source, &columns), source.contains_key("pattern"));
        if let Some(origin) = origin {
            origin.write(source, workspace)?;
        }
        if let Some(options) = &self.options {
            is_regex = set_options(source, options)?;
        }
        set_regex(source, is_regex);
        for (place, target) in &self.mappings {
            let beyond = || invalid(format!("C{place} is mapped, and the table declares {} columns", columns.len()));
            let column = &columns.get(place.wrapping_sub(1)).ok_or_else(beyond)?.name;
            document::remove(&mut map, column);
            // Bare digits would be taken for a column's name.
            let target =
                if target.starts_with(|c: char| c.is_ascii_digit()) { format!("({target})") } else { target.clone() };
            map.extend((!target.is_empty()).then_some((column, target)));
        }
        write_map(source, map, &columns);
        Ok(())
    }

    fn origin(&self, file: &mut DocumentMut) -> Result<Option<Origin>> {
        if let Some(given) = self.connection.as_deref().map(str::trim) {
            let (name, from) = given.split_once(char::is_whitespace).unwrap_or((given, &self.table));
            let from = from.trim();
            let imported = from.strip_prefix("new ").and_then(|from| from.trim_start().strip_prefix(FILE_CLASS));
            if let Some((path, _)) = imported.and_then(|rest| rest.trim_start().strip_prefix("('")?.rsplit_once("')")) {
                return Ok(Some(Origin::Files { arguments: path.replace("''", "'"), is_sheet: Some(false) }));
            }
            let (connection, spell) = connections::named(file, name)?;
            let from = tables::created_as(file, from, &connection).unwrap_or(from.into());
            return Ok(Some(Origin::Database { connection, from, spell }));
        }
        let is_sheet = match self.class.as_deref().map(str::trim) {
            None => None,
            Some(FILE_CLASS) => Some(false),
            Some(SHEET_CLASS) => Some(true),
            Some(class) => {
                let advice = successor(class).unwrap_or("write a connector, as docs/connectors.md shows");
                return Err(
                    SqlState::NOT_SUPPORTED.error(format!("{class} is a Java class, and Keyway has no JVM; {advice}"))
                );
            }
        };
        match (&self.arguments, is_sheet) {
            (None, Some(_)) => {
                Err(invalid(format!("{0}_VTI needs {0}_ARGS; set both with setconfigproperties", self.id)))
            }
            (arguments, _) => Ok(arguments.clone().map(|arguments| Origin::Files { arguments, is_sheet })),
        }
    }
}

enum Origin {
    /// `spell` gives the database's spelling of a name that is not in quotes.
    Database { connection: String, from: String, spell: fn(&str) -> String },
    /// A path, or `path,sheet,first cell,last cell,has a header`.
    Files { arguments: String, is_sheet: Option<bool> },
}

impl Origin {
    fn write(self, source: &mut dyn TableLike, workspace: &Path) -> Result<()> {
        let was_sheet = text(source, "format").as_deref() == Some("spreadsheet");
        let sheet_keys = ["format", "header"].into_iter().filter(|_| was_sheet);
        ORIGIN_KEYS.split(' ').chain(sheet_keys).for_each(|key| drop(source.remove(key)));
        let (arguments, is_sheet) = match self {
            Origin::Files { arguments, is_sheet } => (arguments, is_sheet.unwrap_or(was_sheet)),
            Origin::Database { connection, from, spell } => {
                set(source, "connection", Some(connection));
                let name = |part: &str| match part.strip_prefix('"').and_then(|part| part.strip_suffix('"')) {
                    Some(quoted) => (!quoted.contains('"')).then(|| quoted.to_owned()),
                    None => part.chars().all(|c| c.is_alphanumeric() || c == '_').then(|| spell(part)),
                };
                match from.split('.').map(name).collect::<Option<Vec<_>>>().as_deref() {
                    Some([schema @ .., table]) if schema.len() < 2 => {
                        set(source, "schema", schema.first());
                        set(source, "table", Some(table));
                    }
                    _ => set(source, "query", Some(format!("SELECT * FROM {from}"))),
                }
                return Ok(());
            }
        };
        let mut parts =
            if is_sheet { Vec::from_iter(arguments.split(',').map(str::trim)) } else { vec![arguments.trim()] };
        set(source, "path", Some(parts.remove(0).replace("<GAIAN_WORKSPACE>", ".")));
        set(source, "gaian_workspace", Some(&*workspace.to_string_lossy()));
        if !is_sheet {
            return Ok(());
        }
        let header = parts.pop_if(|last| fold(last).parse::<bool>().is_ok()).map(|last| fold(last) == "true");
        let cells = match parts[..] {
            [] | [_] => None,
            [_, first, last] => Some(format!("{}:{}", first.replace(':', ""), last.replace(':', ""))),
            _ => return Err(invalid("a spreadsheet is given as 'FILE[,SHEET[,FIRST CELL,LAST CELL]][,false]'")),
        };
        set(source, "format", Some("spreadsheet"));
        set(source, "sheet", parts.first().copied());
        set(source, "cells", cells);
        set(source, "header", header);
        Ok(())
    }
}

/// True if they make the path a regular expression.
fn set_options(source: &mut dyn TableLike, options: &str) -> Result<bool> {
    let (mut by_position, mut memory, mut is_regex) = (None, None, false);
    for option in items(options) {
        let wrong = || invalid(format!("{option:?} is not an option; there are {OPTIONS}"));
        match &Vec::from_iter(option.to_uppercase().split_whitespace())[..] {
            ["MAP_COLUMNS_BY_POSITION"] => by_position = Some("position"),
            ["DOUBLE_QUOTED_COLUMNS" | "TRANSIENT" | "PLURALIZED"] | ["PLURALIZED", "USING", "WILDCARD"] => {}
            ["PLURALIZED", "USING", "REGEX"] => is_regex = true,
            ["INMEMORY", rest @ ..] => {
                let seconds = rest.first().and_then(|word| word.parse::<i64>().ok());
                let (mut held, is_database) = (InlineTable::new(), !source.contains_key("path"));
                match &rest[usize::from(seconds.is_some())..] {
                    [] => {}
                    ["INDEX", "ON", column] => set(&mut held, "indexes", Some(Array::from_iter([*column]))),
                    _ => return Err(wrong()),
                }
                set(&mut held, "expiry", seconds.or(is_database.then_some(EXPIRY)));
                memory = Some(if held.is_empty() { Value::from(true) } else { held.into() });
            }
            _ => return Err(wrong()),
        }
    }
    set(source, "match", by_position);
    set(source, "memory", memory);
    Ok(is_regex)
}

/// GaianDB has one expression for all of a path, and Keyway a folder and a pattern for what is below it.
fn set_regex(source: &mut dyn TableLike, is_regex: bool) {
    let Some(path) = text(source, "path").filter(|_| is_regex != source.contains_key("pattern")) else { return };
    if let Some(pattern) = text(source, "pattern") {
        source.remove("pattern");
        return set(source, "path", Some(format!("{}/{pattern}", path.trim_end_matches('/'))));
    }
    let plain = &path[..path.find(['*', '+', '?', '[', '(', '{', '|', '\\', '^', '$']).unwrap_or(path.len())];
    let (folder, pattern) = path.split_at(plain.rfind('/').map_or(0, |slash| slash + 1));
    set(source, "path", Some(if folder.is_empty() { "." } else { folder }));
    set(source, "pattern", Some(pattern));
}
