//! Completes the names of tables, columns and commands.

use std::rc::Rc;

use keyway::routing::parse_expression;
use keyway_protocol::fold;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use super::command::COMMANDS;
use super::connection::Connection;
use super::names::{Names, TableNames};
use super::terminal::harmless;

/// The words after which a table's name comes.
const BEFORE_TABLES: [&str; 4] = ["from", "join", "\\d", "\\describe"];

impl Names {
    /// The names that may follow `before`, in a statement whose text is `line`.
    fn after(&self, before: &str, line: &str) -> Vec<&String> {
        let qualifier = before.strip_suffix('.').map(|before| fold(before[word_start(before)..].trim_matches('"')));
        let tables =
            |keep: &dyn Fn(&TableNames) -> bool| Vec::from_iter(self.tables.iter().filter(|table| keep(table)));
        let inside = tables(&|table| Some(fold(&table.tablespace)) == qualifier);
        let wants_table = before.split_whitespace().last().is_some_and(|word| BEFORE_TABLES.contains(&&*fold(word)));
        let near = tables(&|table| self.is_near(table));
        if wants_table {
            return near
                .iter()
                .map(|table| &table.name)
                .chain(self.tables.iter().map(|table| &table.tablespace))
                .collect();
        }
        let words = Vec::from_iter(line.split(|c| !is_word(c)).map(fold));
        let named = tables(&|table| Some(fold(&table.name)) == qualifier);
        let mentioned = tables(&|table| words.contains(&fold(&table.name)));
        let owners = [named, mentioned, near].into_iter().find(|tables| !tables.is_empty()).unwrap_or_default();
        match inside.is_empty() {
            false => inside.iter().map(|table| &table.name).collect(),
            true => {
                let tables = owners.iter().map(|table| &table.name).filter(|_| qualifier.is_none());
                owners.iter().flat_map(|table| &table.columns).chain(tables).collect()
            }
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Where the name that a text ends in starts, with its opening quote or backslash.
fn word_start(text: &str) -> usize {
    match text.rfind('"').filter(|_| text.matches('"').count() % 2 == 1) {
        Some(open) => open,
        None => text.trim_end_matches(|c| is_word(c) || c == '"' || c == '\\').len(),
    }
}

/// A name as SQL must spell it.
fn spelled(name: &str, quoted: bool) -> String {
    let plain =
        name.chars().all(is_word) && !name.starts_with(|c: char| c.is_numeric()) && parse_expression(name).is_ok();
    if plain && !quoted { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// Asks the node at each Tab, so the names are those of the latest deploy.
pub struct Completion(pub Rc<Connection>);

impl Completer for Completion {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let start = word_start(&line[..cursor]);
        let word = &line[start..cursor];
        let typed = fold(word.trim_start_matches('"'));
        let mut found = Vec::new();
        if word.starts_with('\\') {
            found.extend(COMMANDS.iter().map(|[name, ..]| name.to_string()).filter(|name| name.starts_with(word)));
        } else if let Ok(names) = Names::load(&self.0) {
            let fits = |name: &&String| fold(name).starts_with(&typed) && harmless(name) == **name;
            let names = names.after(&line[..start], &[&line[..start], &line[cursor..]].concat());
            found.extend(names.into_iter().filter(fits).map(|name| spelled(name, word.starts_with('"'))));
        }
        found.sort();
        found.dedup();
        Ok((start, found))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}

impl Validator for Completion {}

impl Helper for Completion {}
