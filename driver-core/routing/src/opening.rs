//! Which kind of definition a statement is, by its first words.

use sqlparser::tokenizer::{Token, TokenWithSpan};

pub(crate) fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

fn begins(tokens: &[TokenWithSpan], words: &str) -> bool {
    let mut tokens = tokens.iter();
    words.split(' ').all(|word| tokens.next().is_some_and(|next| is_word(&next.token, word)))
}

pub(crate) fn is_definition(tokens: &[TokenWithSpan]) -> bool {
    ["create", "alter", "drop", "grant", "revoke"].iter().any(|verb| begins(tokens, verb))
        && !begins(tokens, "alter session")
}

/// Such a statement may hold a password.
pub(crate) fn may_hold_password(tokens: &[TokenWithSpan]) -> bool {
    let has_one = |next: &TokenWithSpan| ["connection", "user", "role"].iter().any(|kind| is_word(&next.token, kind));
    is_definition(tokens) && tokens.iter().take(4).any(has_one)
}

pub(crate) fn is_access(tokens: &[TokenWithSpan]) -> bool {
    let has_kind = tokens.get(1..).is_some_and(|rest| ["user", "role", "token"].iter().any(|kind| begins(rest, kind)));
    begins(tokens, "grant") || begins(tokens, "revoke") || has_kind && is_definition(tokens)
}

pub(crate) fn is_function(tokens: &[TokenWithSpan]) -> bool {
    begins(tokens, "create function") || begins(tokens, "create or replace function")
}
