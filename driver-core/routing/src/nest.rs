//! The nesting of one query in another, which a procedure offers.

use keyway_protocol::{Result, SqlState};
use sqlparser::tokenizer::Token;

use crate::limits::check_size;
use crate::stored::parse_query;
use crate::tokens::{Offsets, tokenize};

/// The text of `outer`, with the query `inner` in the place of each parameter.
pub fn nest(outer: &str, inner: &str) -> Result<String> {
    parse_query(inner).map_err(|error| error.context("the nested query"))?;
    let mut ends = tokenize(inner)?.into_iter().filter(|token| token.token != Token::SemiColon);
    let inner = &inner[..ends.next_back().map_or(0, |last| Offsets::new(inner).of(last.span.end))];
    let tokens = tokenize(outer)?;
    let (mut text, mut offsets, mut copied) = (String::new(), Offsets::new(outer), 0);
    for (place, mark) in tokens.iter().enumerate().filter(|(_, token)| matches!(token.token, Token::Placeholder(_))) {
        let is =
            |place: Option<usize>, bracket| place.and_then(|it| tokens.get(it)).is_some_and(|it| it.token == bracket);
        let (open, close) = match is(place.checked_sub(1), Token::LParen) && is(Some(place + 1), Token::RParen) {
            true => ("", ""),
            false => ("(", ")"),
        };
        text.extend([&outer[copied..offsets.of(mark.span.start)], open, inner, close]);
        copied = offsets.of(mark.span.end);
        check_size(&text)?;
    }
    if copied == 0 {
        return Err(SqlState::INVALID_PARAMETER.error("the outer query has no ? to mark the place of the nested one"));
    }
    Ok(text + &outer[copied..])
}
