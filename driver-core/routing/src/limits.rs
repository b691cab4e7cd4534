//! Limits on a statement's size and depth. Trees are built, walked and dropped by recursion, so depth is
//! measured on the tokens, before there is a tree.

use keyway_protocol::{Error, Result, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// The longest statement, in bytes.
pub const MAX_STATEMENT: usize = 4 << 20;
/// How deep brackets, subqueries and `CASE` may nest.
pub const MAX_NESTING: usize = 100;
/// How many operators and set operations may be stacked on one another. `AND`, `OR` and lists do not count.
pub const MAX_DEPTH: usize = 1000;

pub(crate) fn check_size(sql: &str) -> Result<()> {
    if sql.len() > MAX_STATEMENT {
        let message = format!("the statement has {} bytes, over the limit of {MAX_STATEMENT}", sql.len());
        return Err(SqlState::LIMIT_EXCEEDED.error(message));
    }
    Ok(())
}

pub(crate) fn too_nested() -> Error {
    SqlState::TOO_COMPLEX.error(format!("the statement is nested too deeply; the limit is {MAX_NESTING} levels"))
}

/// What has been seen between one pair of brackets.
#[derive(Default)]
struct Level {
    set_operations: usize,
    /// Of the present operand of a list, `AND` or `OR`: its operators, and its deepest brackets.
    operators: usize,
    inner: usize,
    /// Of the operands before it.
    deepest: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.set_operations + self.deepest.max(self.operators + self.inner)
    }
}

/// An upper bound on the depth of the statement's tree.
pub(crate) fn depth(tokens: &[TokenWithSpan]) -> Result<usize> {
    let (mut outer, mut level, mut betweens) = (Vec::new(), Level::default(), 0);
    for token in tokens {
        let keyword = if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword };
        match (&token.token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, Keyword::CASE) => {
                level.operators += 1;
                outer.push(std::mem::take(&mut level));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) | (_, Keyword::END) if !outer.is_empty() => {
                let inner = level.depth();
                level = outer.pop().unwrap_or_default();
                level.inner = level.inner.max(inner);
            }
            (_, Keyword::BETWEEN) => (betweens, level.operators) = (betweens + 1, level.operators + 1),
            (_, Keyword::AND) if betweens > 0 => betweens -= 1,
            (Token::Comma, _) | (_, Keyword::AND | Keyword::OR | Keyword::WHEN | Keyword::SELECT) => {
                level.deepest = level.deepest.max(level.operators + level.inner);
                (level.operators, level.inner) = (0, 0);
            }
            (_, Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS) => level.set_operations += 1,
            (Token::Word(_), Keyword::NoKeyword) => {}
            (Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) | Token::Period, _) => {}
            _ => level.operators += 1,
        }
        let start = token.span.start;
        if outer.len() > MAX_NESTING {
            return Err(too_nested().at(start.line, start.column));
        }
        if level.depth() > MAX_DEPTH {
            let message = format!("the statement stacks more than {MAX_DEPTH} operators on one another");
            return Err(SqlState::TOO_COMPLEX.error(message).at(start.line, start.column));
        }
    }
    Ok(level.depth())
}
