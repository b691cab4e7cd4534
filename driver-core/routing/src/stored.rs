//! Parses the SQL that a definition keeps.

use keyway_protocol::{Result, SqlState};
use sqlparser::ast::{Expr, Query};
use sqlparser::parser::{Parser, ParserError};

use crate::limits::MAX_NESTING;
use crate::parser::parse_with;
use crate::{Prefix, Statement};

/// Parses stored SQL, such as a view's. It has no prefix or parameters, and keeps its literals.
pub fn parse_query(sql: &str) -> Result<Box<Query>> {
    parse_stored(sql, |parser| parser.parse_query())
}

/// Parses a stored expression, such as a key's.
pub fn parse_expression(sql: &str) -> Result<Expr> {
    parse_stored(sql, |parser| parser.parse_expr())
}

fn parse_stored<T>(sql: &str, parse: fn(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let statement = Statement::scan(sql)?;
    if statement.parameters() > 0 || *statement.prefix() != Prefix::None {
        return Err(SqlState::SYNTAX.error("stored SQL takes no parameter or prefix"));
    }
    parse_with(&statement.tokens, MAX_NESTING, parse)
}
