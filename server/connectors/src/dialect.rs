//! How each kind of database spells names and values.

use std::collections::HashSet;

use keyway_catalog::definition::Relation;
use keyway_protocol::fold;

/// MySQL names a computed column by all of its text, but a subquery's column by no more characters than this.
const MYSQL_LONGEST_NAME: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
    /// Any database behind ODBC, with the character that quotes its names.
    Odbc {
        quote: Option<char>,
    },
}

impl Dialect {
    pub fn name(self, name: &str) -> String {
        let quote = match self {
            Dialect::Postgres | Dialect::Odbc { quote: None } => '"',
            // SQLite takes an unknown name in double quotes for a string.
            Dialect::MySql | Dialect::Sqlite => '`',
            Dialect::Odbc { quote: Some(quote) } => quote,
        };
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }

    /// As it stands after `FROM`, before its alias.
    pub fn relation(self, relation: &Relation) -> String {
        match relation {
            Relation::Table { schema: Some(schema), name } => format!("{}.{}", self.name(schema), self.name(name)),
            Relation::Table { name, .. } => self.name(name),
            // The query may end in a comment.
            Relation::Query(query) => format!("({}\n)", unterminated(query)),
        }
    }

    /// Whether a select can name each column of a subquery. SQLite would silently take the first of a name.
    pub fn tells_apart<'a>(self, mut names: impl Iterator<Item = &'a str>) -> bool {
        let mut seen = HashSet::new();
        names.all(|name| {
            let is_too_long = self == Dialect::MySql && name.chars().count() > MYSQL_LONGEST_NAME;
            let is_repeated = !seen.insert(if self == Dialect::Postgres { name.into() } else { fold(name) });
            !(name.is_empty() || is_too_long || is_repeated)
        })
    }

    /// A query with an alias, and with other names for its columns.
    pub fn renamed(self, query: &Relation, alias: &str, names: &[&str]) -> String {
        let (query, names) =
            (self.relation(query), Vec::from_iter(names.iter().map(|name| self.name(name))).join(", "));
        match self {
            Dialect::Postgres | Dialect::Odbc { .. } => format!("{query} {alias} ({names})"),
            Dialect::MySql | Dialect::Sqlite => {
                format!("(WITH keyway_query ({names}) AS {query} SELECT * FROM keyway_query) {alias}")
            }
        }
    }

    /// The place of a bound value, counted from 1.
    pub fn placeholder(self, number: usize) -> String {
        if self == Dialect::Postgres { format!("${number}") } else { "?".into() }
    }
}

/// A query without its last semicolon and the comments after that. Where a quote follows one, it may be in a string.
fn unterminated(query: &str) -> &str {
    let is_idle = |line: &str| {
        let line = line.trim_start_matches(|c: char| c == ';' || c.is_whitespace());
        line.is_empty() || line.starts_with("--")
    };
    let unquoted = query.rfind(['\'', '"', '`', '$', ']', '*']).unwrap_or(0);
    let mut ends = query[unquoted..].match_indices(';').map(|(place, _)| unquoted + place);
    query[..ends.find(|end| query[*end..].lines().all(is_idle)).unwrap_or(query.len())].trim_end()
}
