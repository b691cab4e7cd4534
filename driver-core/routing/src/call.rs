//! `CALL name(value, …)`.

use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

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
