//! Text to tokens.

use keyway_protocol::{Error, Result, SqlState};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, TokenizerError};

use crate::grammar::Grammar;
use crate::limits::check_size;

pub(crate) fn syntax(message: impl Into<String>, at: Location) -> Error {
    SqlState::SYNTAX.error(message).at(at.line, at.column)
}

/// The tokens before the first fault, without spaces and comments, and with one kind of string.
pub(crate) fn read(sql: &str) -> (Vec<TokenWithSpan>, Result<()>) {
    let mut tokens = Vec::with_capacity((sql.len() / 2).min(1024));
    let outcome = Tokenizer::new(&Grammar::default(), sql).tokenize_with_location_into_buf(&mut tokens);
    tokens.retain_mut(|token| {
        match &mut token.token {
            Token::Whitespace(_) => return false,
            Token::DollarQuotedString(sqlparser::ast::DollarQuotedString { value: text, .. })
            | Token::EscapedStringLiteral(text)
            | Token::NationalStringLiteral(text)
            | Token::UnicodeStringLiteral(text) => token.token = Token::SingleQuotedString(std::mem::take(text)),
            _ => {}
        }
        true
    });
    (tokens, outcome.map_err(|error| explain(error, sql)))
}

/// The tokenizer calls an `E'…'` string unterminated also where it only cannot read one of its escapes.
fn explain(TokenizerError { message, location }: TokenizerError, sql: &str) -> Error {
    let mut tokens = Vec::new();
    if message.starts_with("Unterminated encoded") {
        let rest = without_codes(&sql[Offsets::new(sql).of(location)..]);
        _ = Tokenizer::new(&Grammar::default(), &rest).tokenize_with_location_into_buf(&mut tokens);
    }
    if tokens.is_empty() {
        return syntax(message, location);
    }
    let message = "an escape in this string is not supported: each must be a whole character other than NUL, \
                   so write é as \\u00e9, not as its bytes, and \\U0001F600, not a surrogate pair";
    SqlState::NOT_SUPPORTED.error(message).at(location.line, location.column)
}

/// Text of the same length in which no backslash begins a character's code.
pub(crate) fn without_codes(sql: &str) -> String {
    let mut previous = ' ';
    let harmless = |next: char| match std::mem::replace(&mut previous, next) {
        '\\' if next.is_ascii_alphanumeric() => '_',
        _ => next,
    };
    sql.chars().map(harmless).collect()
}

pub(crate) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    check_size(sql)?;
    let (tokens, outcome) = read(sql);
    outcome.map(|()| tokens)
}

/// Turns locations, asked for in rising order, into byte offsets.
pub(crate) struct Offsets<'a> {
    rest: std::str::CharIndices<'a>,
    at: Location,
}

impl<'a> Offsets<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Offsets { rest: text.char_indices(), at: Location::new(1, 1) }
    }

    pub(crate) fn of(&mut self, location: Location) -> usize {
        while self.at < location {
            match self.rest.next() {
                Some((_, '\n')) => self.at = Location::new(self.at.line + 1, 1),
                Some(_) => self.at.column += 1,
                None => break,
            }
        }
        self.rest.offset()
    }
}
