//! Scripts to statements.

use keyway_protocol::SqlState;
use sqlparser::tokenizer::Token;

use crate::prefix;
use crate::tokens::{Offsets, read, without_codes};

/// Splits a script into the statements that end with `;`, each with its prefix, and the unfinished rest.
/// The rest is empty if it holds only spaces and comments.
pub fn split(script: &str) -> (Vec<&str>, &str) {
    let (tokens, outcome) = match read(script) {
        // A string with an escape that is refused still ends, and so does its statement.
        (_, Err(error)) if error.state() == SqlState::NOT_SUPPORTED => read(&without_codes(script)),
        read => read,
    };
    let (mut statements, mut offsets) = (Vec::new(), Offsets::new(script));
    let (mut start, mut after) = (None, 0);
    for piece in tokens.split_inclusive(|token| token.token == Token::SemiColon) {
        let (first, last) = (&piece[0], &piece[piece.len() - 1]);
        let has_prefix = start.is_some();
        let from = *start.get_or_insert_with(|| offsets.of(first.span.start));
        if last.token == Token::SemiColon && (has_prefix || prefix::kind(piece).is_none()) {
            (start, after) = (None, offsets.of(last.span.end));
            statements.extend((has_prefix || piece.len() > 1).then(|| &script[from..after]));
        }
    }
    (statements, &script[start.unwrap_or(if outcome.is_ok() { script.len() } else { after })..])
}
