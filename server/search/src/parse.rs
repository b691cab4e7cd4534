//! Reads what a person types into a search box. Syntax that makes no sense is taken for punctuation, never an error.

use keyway_protocol::{Result, SqlState};

use crate::language::words;

const MAX_BYTES: usize = 64 << 10;
/// Of parentheses. Deeper ones are punctuation.
const MAX_DEPTH: usize = 32;
const QUOTES: [char; 4] = ['"', '“', '”', '„'];
/// Other marks, as in `e-mail` and `3.14`, hold words together as a phrase.
const SEPARATORS: [char; 11] = ['(', ')', ',', ';', '&', '|', '+', '!', '?', '、', '，'];

pub(crate) enum Condition {
    /// By the number that it was given.
    Phrase(usize),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Phrase(&'a str),
    Not,
    Or,
    Open,
    Close,
}

/// `number` is given the text of each phrase. A query without words holds for nothing.
pub(crate) fn parse(text: &str, mut number: impl FnMut(&str) -> usize) -> Result<Condition> {
    if text.len() > MAX_BYTES {
        return Err(SqlState::LIMIT_EXCEEDED.error(format!("a search is longer than {} KB", MAX_BYTES >> 10)));
    }
    Ok(group(&mut paired(tokens(text)).into_iter(), &mut number).unwrap_or(Condition::Any(Vec::new())))
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let ends = |c: char| c.is_whitespace() || QUOTES.contains(&c) || SEPARATORS.contains(&c);
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        // A mark that follows a word, as in `5"` and `f(x)-y`, begins nothing.
        let is_free = !text[..text.len() - rest.len()].ends_with(|c: char| c.is_alphanumeric() || c == ')');
        let is_negation = || after.starts_with(|c: char| c.is_alphabetic() || c == '(' || QUOTES.contains(&c));
        let quoted = || after.split_once(QUOTES).filter(|_| is_free && QUOTES.contains(&first));
        let (token, left) = match first {
            '(' => (Some(Token::Open), after),
            ')' => (Some(Token::Close), after),
            '-' if is_free && is_negation() => (Some(Token::Not), after),
            _ if ends(first) => quoted().map_or((None, after), |(phrase, left)| (Some(Token::Phrase(phrase)), left)),
            _ => match rest.split_at(rest.find(ends).unwrap_or(rest.len())) {
                ("AND", left) => (None, left),
                ("OR", left) => (Some(Token::Or), left),
                ("NOT", left) => (Some(Token::Not), left),
                (phrase, left) => (Some(Token::Phrase(phrase)), left),
            },
        };
        tokens.extend(token.filter(|token| !matches!(token, Token::Phrase(phrase) if words(phrase).next().is_none())));
        rest = left;
    }
    tokens
}

/// Without the parentheses that lack a partner or lie too deep.
fn paired(tokens: Vec<Token>) -> Vec<Token> {
    let mut kept = Vec::from_iter(tokens.iter().map(|token| !matches!(token, Token::Open | Token::Close)));
    let mut open = Vec::new();
    for (place, token) in tokens.iter().enumerate() {
        match token {
            Token::Open => open.push(place),
            Token::Close => {
                if let Some(start) = open.pop().filter(|_| open.len() < MAX_DEPTH) {
                    (kept[start], kept[place]) = (true, true);
                }
            }
            _ => {}
        }
    }
    tokens.into_iter().zip(kept).filter_map(|(token, kept)| kept.then_some(token)).collect()
}

/// Up to the closing parenthesis, or the end. `None` if it has no words.
fn group<'a>(
    tokens: &mut impl Iterator<Item = Token<'a>>,
    number: &mut impl FnMut(&str) -> usize,
) -> Option<Condition> {
    let (mut any, mut all, mut negated) = (Vec::new(), Vec::new(), false);
    while let Some(token) = tokens.next().filter(|token| *token != Token::Close) {
        let operand = match token {
            Token::Phrase(phrase) => Some(Condition::Phrase(number(phrase))),
            Token::Open => group(tokens, number),
            Token::Or => {
                any.extend(joined(std::mem::take(&mut all), Condition::All));
                None
            }
            _ => None,
        };
        all.extend(operand.map(|operand| if negated { Condition::Not(operand.into()) } else { operand }));
        negated = token == Token::Not && !negated;
    }
    any.extend(joined(all, Condition::All));
    joined(any, Condition::Any)
}

fn joined(mut parts: Vec<Condition>, join: fn(Vec<Condition>) -> Condition) -> Option<Condition> {
    if parts.len() > 1 { Some(join(parts)) } else { parts.pop() }
}
