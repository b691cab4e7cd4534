//! Functions that users define, each one expression over its arguments.

use keyway_protocol::SqlState;
use sqlparser::ast::{DataType, Expr};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::reader::{self, Fault, Reader, Result};
use crate::limits::MAX_NESTING;
use crate::parser::parse_with;
use crate::{Prefix, Statement};

/// Keyway sees for itself what these promise.
const PROMISES: [&str; 7] =
    ["language sql", "immutable", "stable", "volatile", "parallel safe", "called on null input", "security invoker"];

#[derive(Clone, Debug)]
pub struct Function {
    /// The body may also name the first as the column `$1`.
    pub arguments: Vec<(Option<String>, DataType)>,
    pub returns: DataType,
    /// Whether it is NULL if an argument is.
    pub strict: bool,
    pub body: Expr,
}

/// Parses what follows a function's name in `CREATE FUNCTION`, as in `(n INT) RETURNS INT RETURN n + 1`.
pub fn parse_function(sql: &str) -> keyway_protocol::Result<Function> {
    parse(sql, |reader| reader.function())
}

fn parse<T>(sql: &str, read: impl FnOnce(&mut Reader) -> Result<T>) -> keyway_protocol::Result<T> {
    let statement = Statement::read(sql, true)?;
    if statement.parameters() > 0 || *statement.prefix() != Prefix::None {
        return Err(SqlState::SYNTAX.error("a function takes no ? or prefix; name its arguments, or write $1"));
    }
    parse_with(&statement.tokens, MAX_NESTING, |parser| reader::run(parser, sql, read))?
}

impl Reader<'_, '_> {
    pub fn arguments(&mut self) -> Result<Vec<(Option<String>, DataType)>> {
        if self.parser.consume_tokens(&[Token::LParen, Token::RParen]) {
            return Ok(Vec::new());
        }
        self.bracketed(|reader| {
            reader.refuse_any(&["out", "inout", "variadic"])?;
            reader.takes("in");
            let unnamed =
                reader.parser.maybe_parse(|parser| match (parser.parse_data_type()?, parser.peek_token()) {
                    (ty, TokenWithSpan { token: Token::Comma | Token::RParen, .. }) => Ok(ty),
                    (_, next) => parser.expected("a type", next),
                })?;
            let argument = match unnamed {
                Some(ty) => (None, ty),
                None => (Some(reader.word()?), reader.parser.parse_data_type()?),
            };
            reader.refuse_any(&["default"]).map(|()| argument)
        })
    }

    pub fn function(&mut self) -> Result<Function> {
        let arguments = self.arguments()?;
        self.expect("returns")?;
        self.refuse_any(&["table", "setof"])?;
        let (returns, mut strict, mut body) = (self.parser.parse_data_type()?, false, None);
        loop {
            if self.takes("strict") || self.takes("returns null on null input") {
                strict = true;
            } else if body.is_none() && self.takes("return") {
                body = Some(self.parser.parse_expr()?);
            } else if body.is_none() && self.takes("as") {
                body = Some(self.quoted_body()?);
            } else if PROMISES.iter().any(|promise| self.takes(promise)) {
                continue;
            } else if self.sees("language") {
                return self.refuse("a function's language is SQL");
            } else if let Some(body) = body {
                return Ok(Function { arguments, returns, strict, body });
            } else {
                return self.expected("RETURN and an expression");
            }
        }
    }

    fn quoted_body(&mut self) -> Result<Expr> {
        let at = self.parser.peek_token_ref().span.start;
        let body = parse(&self.parser.parse_literal_string()?, |reader| {
            reader.expect("select")?;
            Ok(reader.parser.parse_expr()?)
        });
        let refusal = |why: &str| format!("a function's body is SELECT and one expression, with no FROM: {why}");
        body.map_err(|error| Fault::Refused(refusal(error.message()), at))
    }
}
