//! How each kind of database spells names and values.

use keyway_catalog::definition::Relation;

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
            Relation::Query(query) => {
                format!("({}\n)", query.trim_end_matches(|c: char| c == ';' || c.is_whitespace()))
            }
        }
    }

    /// The place of a bound value, counted from 1.
    pub fn placeholder(self, number: usize) -> String {
        if self == Dialect::Postgres { format!("${number}") } else { "?".into() }
    }
}
