//! The `key=…;` and `partition=N;` prefixes.

use keyway_protocol::{Result, Value};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::slot::{Slot, parameter_index};
use crate::tokens::{Offsets, syntax};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Prefix {
    #[default]
    None,
    /// One slot for each column of the key. Literals are text, because `007` is a number only to a numeric key.
    Key(Vec<Slot>),
    Partition(u32),
}

pub(crate) enum Kind {
    Key,
    Partition,
}

pub(crate) fn kind(tokens: &[TokenWithSpan]) -> Option<Kind> {
    match (&tokens.first()?.token, &tokens.get(1)?.token) {
        (Token::Word(word), Token::Eq) if word.value.eq_ignore_ascii_case("key") => Some(Kind::Key),
        (Token::Word(word), Token::Eq) if word.value.eq_ignore_ascii_case("partition") => Some(Kind::Partition),
        _ => None,
    }
}

/// Removes the prefix from the front of a statement's tokens.
pub(crate) fn take(tokens: &mut Vec<TokenWithSpan>, sql: &str) -> Result<Prefix> {
    let Some(kind) = kind(tokens) else { return Ok(Prefix::None) };
    let at = tokens[0].span.start;
    let Some(end) = tokens.iter().position(|token| token.token == Token::SemiColon) else {
        return Err(syntax("a prefix ends with `;`, as in `key=AFG; SELECT …`", at));
    };
    let prefix = match (kind, &tokens[2..end]) {
        (Kind::Partition, value) => match value {
            [TokenWithSpan { token: Token::Number(number, _), .. }] => number.parse().ok().map(Prefix::Partition),
            _ => None,
        }
        .ok_or_else(|| syntax("`partition=` takes a partition's number, from 0", at))?,
        (Kind::Key, value) => {
            let mut offsets = Offsets::new(sql);
            let mut part = |tokens| key_part(tokens, sql, &mut offsets);
            let parts = match value {
                [open, list @ .., close] if open.token == Token::LParen && close.token == Token::RParen => {
                    list.split(|token| token.token == Token::Comma).map(part).collect()
                }
                _ => part(value).map(|slot| vec![slot]),
            };
            let advice = "write a key as `key=AFG;`, `key='any text';` or, for several columns, `key=('x', 2);`";
            Prefix::Key(parts.ok_or_else(|| syntax(advice, at))?)
        }
    };
    tokens.drain(..=end);
    Ok(prefix)
}

fn key_part(tokens: &[TokenWithSpan], sql: &str, offsets: &mut Offsets) -> Option<Slot> {
    let text = |text: &str| Some(Slot::Literal(text.to_owned().into()));
    let is_type = |name: &str| ["date", "time", "timestamp", "uuid"].iter().any(|ty| ty.eq_ignore_ascii_case(name));
    match tokens.iter().map(|token| &token.token).collect::<Vec<_>>().as_slice() {
        [Token::Placeholder(name)] => parameter_index(name).map(Slot::Parameter),
        [Token::SingleQuotedString(value)] => text(value),
        [Token::Word(ty), Token::SingleQuotedString(value)] if is_type(&ty.value) => text(value),
        [Token::Word(word)] if word.quote_style.is_some() => text(&word.value),
        [Token::Word(word)] if word.value.eq_ignore_ascii_case("null") => Some(Slot::Literal(Value::Null)),
        _ => {
            // A bare key is taken as written. One that could be meant another way must be quoted.
            let bare = &sql[offsets.of(tokens.first()?.span.start)..offsets.of(tokens.last()?.span.end)];
            let unclear = bare.contains(|c: char| c.is_whitespace() || "'\"(),?*".contains(c));
            if unclear { None } else { text(bare) }
        }
    }
}
