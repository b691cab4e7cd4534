//! What a statement in a database's own SQL may do, as far as its words tell.

use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::tokenizer::{Token, Tokenizer};

const QUERIES: [&str; 7] = ["select", "with", "table", "values", "explain", "describe", "desc"];
/// They run other statements, each of which may commit.
const CALLS: [&str; 6] = ["call", "do", "begin", "declare", "exec", "execute"];
const CHANGES: [&str; 12] = [
    "insert", "update", "delete", "merge", "create", "alter", "drop", "truncate", "grant", "revoke", "exec", "execute",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Query,
    /// One statement, which has done nothing if the database refuses it.
    Change,
    /// Any number of them.
    Script,
}

/// Whether text is anything but one plain query. `connector` is a manifest's name, if that is known.
pub fn may_change(connector: Option<&str>, text: &str) -> bool {
    Intent::of(connector, text) != Intent::Query
}

/// Whether a query to PostgreSQL surely calls no function that could leave something in its session. It goes by the
/// text itself, so that no quoting can hide a call.
pub fn calls_nothing(query: &str) -> bool {
    const HARMLESS: &str = "select from join on using where and or not in exists as over count sum min max avg";
    let is_harmless = |before: &str| {
        let word = before.trim_end().rsplit(|it: char| it.is_whitespace() || ",=<>+-*".contains(it)).next();
        word.is_none_or(|word| word.is_empty() || HARMLESS.split(' ').any(|other| word.eq_ignore_ascii_case(other)))
    };
    // `(x).f` is a call too.
    let packed = String::from_iter(query.split_whitespace());
    !["--", "/*", ").", "]."].iter().any(|mark| packed.contains(mark)) && query.rsplit('(').skip(1).all(is_harmless)
}

impl Intent {
    pub fn of(connector: Option<&str>, text: &str) -> Intent {
        let known = connector.and_then(dialect_from_str);
        let Ok(mut tokens) = Tokenizer::new(known.as_deref().unwrap_or(&GenericDialect), text).tokenize() else {
            return Intent::Script;
        };
        tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
        let mut statements = tokens.split(|token| *token == Token::SemiColon).filter(|tokens| !tokens.is_empty());
        let (Some(tokens), None) = (statements.next(), statements.next()) else { return Intent::Script };
        let first = tokens.iter().find(|token| **token != Token::LParen).unwrap_or(&Token::EOF);
        // Only a database behind ODBC may begin another statement after a select, with no semicolon.
        let verbs = if known.is_some() && is_any(first, &["select"]) { &[][..] } else { &CHANGES };
        let changes = |place: usize| {
            let is_function =
                is_any(&tokens[place], &["insert", "truncate"]) && tokens.get(place + 1) == Some(&Token::LParen);
            let is_name_or_lock = tokens[place - 1] == Token::Period || is_any(&tokens[place - 1], &["for", "key"]);
            is_any(&tokens[place], &["into"]) || is_any(&tokens[place], verbs) && !is_function && !is_name_or_lock
        };
        if is_any(first, &["show"]) || is_any(first, &QUERIES) && !(1..tokens.len()).any(changes) {
            Intent::Query
        } else if is_any(first, &CALLS) || *first == Token::LBrace {
            Intent::Script
        } else {
            Intent::Change
        }
    }
}

fn is_any(token: &Token, words: &[&str]) -> bool {
    let Token::Word(word) = token else { return false };
    word.quote_style.is_none() && words.iter().any(|other| word.value.eq_ignore_ascii_case(other))
}
