//! What a statement does, as far as a driver must know before it sends one a second time.

use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Statement, gaian};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Begin,
    Commit,
    Rollback,
    /// Anything that is not known to be one of the others.
    Unknown,
}

impl Statement {
    /// Whether it is an `INSERT`, `UPDATE`, `DELETE` or `TRUNCATE`.
    pub fn is_write(&self) -> bool {
        matches!(self.tokens.first().map(keyword), Some(INSERT | UPDATE | DELETE | TRUNCATE))
    }

    /// Whether it is a write that gives no rows, and so may be sent as a batch.
    pub fn only_counts(&self) -> bool {
        self.is_write() && self.tokens.iter().all(|token| keyword(token) != RETURNING)
    }

    /// Told from the words alone, so it holds for a statement that is too deep for a driver to parse.
    pub fn effect(&self) -> Effect {
        let writes = |token| matches!(keyword(token), INSERT | UPDATE | DELETE | MERGE | INTO | CALL);
        let may_write = self.uses_dblink() || gaian::has_sub_query(&self.tokens) || self.tokens.iter().any(writes);
        match self.tokens.iter().find(|token| token.token != Token::LParen).map(keyword) {
            Some(SELECT | WITH | VALUES | TABLE | EXPLAIN) if !may_write => Effect::Read,
            Some(BEGIN | START) => Effect::Begin,
            Some(COMMIT | END) => Effect::Commit,
            Some(ROLLBACK) if self.tokens.iter().all(|token| keyword(token) != TO) => Effect::Rollback,
            _ => Effect::Unknown,
        }
    }
}

fn keyword(token: &TokenWithSpan) -> Keyword {
    if let Token::Word(word) = &token.token { word.keyword } else { NoKeyword }
}
