//! PostgreSQL's SQLSTATE for a broken constraint, where only a database's message tells which kind it is.

use keyway_protocol::SqlState;

/// The words of SQLite, MySQL, MariaDB and SQL Server.
const WORDS: [(&str, SqlState); 12] = [
    ("unique constraint", SqlState::UNIQUE_VIOLATION),
    ("duplicate entry", SqlState::UNIQUE_VIOLATION),
    ("duplicate key", SqlState::UNIQUE_VIOLATION),
    ("not null constraint", SqlState::NOT_NULL_VIOLATION),
    ("cannot be null", SqlState::NOT_NULL_VIOLATION),
    ("doesn't have a default value", SqlState::NOT_NULL_VIOLATION),
    ("does not allow nulls", SqlState::NOT_NULL_VIOLATION),
    ("foreign key constraint", SqlState::FOREIGN_KEY_VIOLATION),
    ("reference constraint", SqlState::FOREIGN_KEY_VIOLATION),
    ("check constraint", SqlState::CHECK_VIOLATION),
    ("` failed for `", SqlState::CHECK_VIOLATION),
    ("' is violated", SqlState::CHECK_VIOLATION),
];

/// The earliest words count, since later ones may be a value that the message quotes.
pub fn broken_constraint(message: &str) -> Option<SqlState> {
    let message = message.to_lowercase();
    let found = WORDS.iter().filter_map(|(words, state)| Some((message.find(words)?, *state)));
    found.min_by_key(|(at, _)| *at).map(|(_, state)| state)
}
