//! The backslash commands.

use clap::ValueEnum;
use keyway_catalog::definition::nearest;
use keyway_protocol::{SqlState, Value, same_name};

use super::names::Names;
use super::{Format, Shell, Stop, print};

/// Each command's name, its short form, its argument and what it does.
pub const COMMANDS: [[&str; 4]; 6] = [
    ["\\tables", "\\dt", "", "list the tables and views"],
    ["\\describe", "\\d", "TABLE", "list a table's columns"],
    ["\\format", "\\f", "table|csv|json", "set how results are printed"],
    ["\\timing", "\\t", "[on|off]", "print each statement's time, or stop"],
    ["\\help", "\\?", "", "show this"],
    ["\\quit", "\\q", "", "leave; so does Ctrl-D"],
];

const TABLES: &str = "SELECT table_schema AS tablespace, table_name AS name, lower(table_type) AS type, row_count \
    FROM information_schema.tables WHERE table_schema = ? OR ? ORDER BY 1, 2";
const COLUMNS: &str = "SELECT column_name AS name, CASE \
        WHEN data_type = 'numeric' THEN concat('numeric(', numeric_precision, ',', numeric_scale, ')') \
        ELSE data_type END AS type, \
    character_maximum_length AS width, is_nullable = 'YES' AS nullable \
    FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position";

pub fn run(shell: &mut Shell, line: &str) -> Result<(), Stop> {
    let line = line.trim_end_matches(';');
    let (word, argument) = line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim()));
    let Some([name, _, expected, _]) = COMMANDS.into_iter().find(|[name, short, ..]| [*name, *short].contains(&word))
    else {
        let hint = nearest(word, COMMANDS.map(|[name, ..]| name)).unwrap_or("\\help");
        return Err(SqlState::SYNTAX.error(format!("{word} is not a command; try {hint}")).into());
    };
    let usage = || SqlState::SYNTAX.error(format!("the command is {name} {expected}").trim_end());
    match (name, argument) {
        ("\\tables" | "\\describe", "") => {
            let tablespace = shell.connection.tablespace.as_str();
            shell.query(TABLES, &[tablespace.into(), tablespace.is_empty().into()])?;
        }
        ("\\describe", table) => describe(shell, table)?,
        ("\\format", format) => shell.format = Format::from_str(format, true).map_err(|_| usage())?,
        ("\\timing", "") => shell.timing = !shell.timing,
        ("\\timing", "on" | "off") => shell.timing = argument == "on",
        ("\\help", _) => print(help().as_bytes())?,
        ("\\quit", "") => return Err(Stop::Quit),
        _ => return Err(usage().into()),
    }
    Ok(())
}

fn help() -> String {
    let line =
        |[name, short, argument, what]: [&str; 4]| format!("{:24}{short:5}{what}\n", format!("{name} {argument}"));
    COMMANDS.map(line).concat() + "A statement ends with a semicolon. Tab completes a name, and Ctrl-C cancels.\n"
}

fn describe(shell: &Shell, written: &str) -> Result<(), Stop> {
    let (names, wanted) = (Names::load(&shell.connection)?, written.replace('"', ""));
    let spellings = Vec::from_iter(names.tables.iter().flat_map(|table| {
        let own = names.is_near(table).then(|| table.name.clone());
        own.into_iter().chain([format!("{}.{}", table.tablespace, table.name)]).map(move |spelling| (spelling, table))
    }));
    let Some((_, table)) = spellings.iter().find(|(spelling, _)| same_name(spelling, &wanted)) else {
        let near = nearest(&wanted, spellings.iter().map(|(spelling, _)| spelling.as_str()));
        let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        return Err(SqlState::UNKNOWN_TABLE.error(format!("there is no table {wanted:?}{hint}")).into());
    };
    shell.query(COLUMNS, &[&table.tablespace, &table.name].map(|name| Value::from(name.as_str())))
}
