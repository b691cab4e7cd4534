//! `CALL name(value, …)`, and the nesting of one query in another that a procedure offers.

use keyway_protocol::{Result, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::parse_query;
use crate::tokens::{Offsets, tokenize};

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// Without the schema that may stand before it.
    pub name: String,
    pub arguments: Vec<Argument>,
}

/// Slots count from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    Null,
    Slot(usize),
    /// A number with a minus sign before it.
    Negated(usize),
}

/// What follows `CALL`.
pub(crate) fn parse(parser: &mut Parser) -> Result<Call, ParserError> {
    let mut name = None;
    while name.is_none() || parser.consume_token(&Token::Period) {
        let found = parser.next_token();
        let Token::Word(word) = &found.token else { return parser.expected("the name of a procedure", found) };
        name = Some(word.value.clone());
    }
    let (mut arguments, mut slots) = (Vec::new(), 0..);
    let mut more = parser.consume_token(&Token::LParen) && !parser.consume_token(&Token::RParen);
    while more {
        let (negated, found) = (parser.consume_token(&Token::Minus), parser.next_token());
        let mut slot = || slots.next().unwrap_or_default();
        arguments.push(match &found.token {
            Token::Number(..) if negated => Argument::Negated(slot()),
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) if !negated => {
                Argument::Slot(slot())
            }
            Token::Word(word) if word.keyword == Keyword::NULL && !negated => Argument::Null,
            _ => return parser.expected("text in single quotes, a number, NULL or ?", found),
        });
        more = parser.consume_token(&Token::Comma);
        if !more {
            parser.expect_token(&Token::RParen)?;
        }
    }
    Ok(Call { name: name.unwrap_or_default(), arguments })
}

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
        crate::limits::check_size(&text)?;
    }
    if copied == 0 {
        return Err(SqlState::INVALID_PARAMETER.error("the outer query has no ? to mark the place of the nested one"));
    }
    Ok(text + &outer[copied..])
}
