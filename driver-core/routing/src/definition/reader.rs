//! The small steps in which a definition is read.

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token};

use super::Name;
use crate::opening::is_word;
use crate::tokens::Offsets;

pub(super) enum Fault {
    Syntax(ParserError),
    /// Valid SQL that Keyway does not carry out.
    Refused(String, Location),
}

pub(super) type Result<T> = std::result::Result<T, Fault>;

impl From<ParserError> for Fault {
    fn from(error: ParserError) -> Fault {
        Fault::Syntax(error)
    }
}

pub(super) struct Reader<'a, 'p> {
    pub parser: &'a mut Parser<'p>,
    /// The statement as it was written.
    pub text: &'a str,
    offsets: Offsets<'a>,
}

/// Gives a refusal as the inner error, as a command wants it.
pub(super) fn run<T>(
    parser: &mut Parser,
    text: &str,
    read: impl FnOnce(&mut Reader) -> Result<T>,
) -> std::result::Result<keyway_protocol::Result<T>, ParserError> {
    match read(&mut Reader { parser, text, offsets: Offsets::new(text) }) {
        Ok(read) => Ok(Ok(read)),
        Err(Fault::Syntax(error)) => Err(error),
        Err(Fault::Refused(why, at)) => {
            while parser.next_token().token != Token::EOF {}
            Ok(Err(keyway_protocol::SqlState::NOT_SUPPORTED.error(why).at(at.line, at.column)))
        }
    }
}

impl Reader<'_, '_> {
    pub fn sees(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, word)| is_word(&self.parser.peek_nth_token_ref(ahead).token, word))
    }

    /// Takes all of these words, or none.
    pub fn takes(&mut self, words: &str) -> bool {
        self.sees(words).then(|| words.split(' ').for_each(|_| self.parser.advance_token())).is_some()
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        if self.takes(words) { Ok(()) } else { self.expected(&words.to_uppercase()) }
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        Ok(self.parser.expected(what, self.parser.peek_token())?)
    }

    pub fn sees_token(&self, token: Token) -> bool {
        self.parser.peek_token_ref().token == token
    }

    pub fn refuse<T>(&self, why: impl Into<String>) -> Result<T> {
        Err(Fault::Refused(why.into(), self.parser.peek_token_ref().span.start))
    }

    /// Refuses a clause that begins with one of these phrases.
    pub fn refuse_any(&self, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.sees(phrase)) {
            Some(phrase) => self.refuse(format!("{} is not supported", phrase.to_uppercase())),
            None => Ok(()),
        }
    }

    pub fn word(&mut self) -> Result<String> {
        match self.parser.peek_token_ref().token {
            Token::Word(_) => Ok(self.parser.parse_identifier()?.value),
            _ => self.expected("a name"),
        }
    }

    pub fn name(&mut self) -> Result<Name> {
        let first = self.word()?;
        Ok(match self.parser.consume_token(&Token::Period) {
            true => Name { tablespace: Some(first), name: self.word()? },
            false => Name { tablespace: None, name: first },
        })
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.parser.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parser.expect_token(&Token::LParen)?;
        let items = self.list(item)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(items)
    }

    /// Whether `CASCADE` follows, rather than `RESTRICT` or nothing.
    pub fn cascades(&mut self) -> bool {
        !self.takes("restrict") && self.takes("cascade")
    }

    /// Reads something and gives its own text, since a printed tree does not escape strings soundly.
    pub fn written<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<String> {
        let start = self.offsets.of(self.parser.get_current_token().span.end);
        read(self)?;
        let next = self.parser.peek_token_ref();
        let end = if next.token == Token::EOF { self.text.len() } else { self.offsets.of(next.span.start) };
        Ok(self.text[start..end].trim().into())
    }
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
