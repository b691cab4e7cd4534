//! A statement's text as logs and listings may show it.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::scan::Statement;
use crate::{dblink, opening};

/// Of a user or a token. A token itself is longer.
const LONGEST_NAME: usize = 63;

impl Statement {
    /// Its text without its prefix and comments, and with `?` for each value, since any may be a password.
    pub fn masked(&self) -> String {
        let (mut text, mut end) = (String::new(), None);
        // After a mistake, a password may be any word.
        let takes_secrets = self.uses_dblink() || dblink::begins(&self.tokens, &["call"]);
        let is_garbled = (takes_secrets || opening::may_hold_password(&self.tokens)) && self.parse().is_err();
        let (is_of_token, mut previous) =
            (self.definition.is_some() && dblink::begins(&self.tokens[1..], &["token"]), &Token::EOF);
        for TokenWithSpan { token, span } in self.tokens.iter().take(if is_garbled { 2 } else { usize::MAX }) {
            text.extend(end.replace(span.end).filter(|end| *end != span.start).map(|_| ' '));
            match token {
                Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => text.push('?'),
                Token::HexStringLiteral(_) | Token::SingleQuotedByteStringLiteral(_) => text.push('?'),
                // A value in the wrong quotes or in none, and a token where its name belongs.
                Token::Word(word) if takes_secrets && (word.quote_style.is_some() || *previous == Token::RArrow) => {
                    text.push('?')
                }
                Token::Word(word) if is_of_token && word.value.len() > LONGEST_NAME => text.push('?'),
                other => text += &other.to_string(),
            }
            previous = token;
        }
        text
    }
}
