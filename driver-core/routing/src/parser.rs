//! Runs sqlparser over tokens, within the limits, and words its errors.

use keyway_protocol::{Error, Result};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::grammar::Grammar;
use crate::limits;
use crate::tokens::syntax;

pub(crate) fn parse_with<T>(
    tokens: &[TokenWithSpan],
    nesting: usize,
    parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Result<T> {
    limits::depth(tokens)?;
    let end = tokens.last().map_or(Location::new(1, 1), |last| last.span.end);
    let grammar = Grammar::for_tokens(tokens.len());
    // A level of brackets takes the parser up to three of its own.
    let mut parser =
        Parser::new(&grammar).with_recursion_limit(3 * nesting).with_tokens_with_locations(tokens.to_vec());
    let parsed = parse(&mut parser).map_err(|error| explain(error, end))?;
    match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(parsed),
        TokenWithSpan { token, span } => Err(syntax(format!("syntax error at {}", clipped(&token)), span.start)),
    }
}

/// sqlparser gives a position only as the end of its message.
fn explain(error: ParserError, end: Location) -> Error {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return limits::too_nested();
    };
    let located = message.rsplit_once(" at Line: ").and_then(|(text, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((text, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (text, at) = located.unwrap_or((&message, end));
    let text = text.replacen("Expected:", "expected", 1).replacen("found: EOF", "found the end of the statement", 1);
    syntax(format!("syntax error: {}", clipped(&text.replacen("found:", "found", 1))), at)
}

fn clipped(text: &impl ToString) -> String {
    text.to_string().chars().take(200).collect()
}
