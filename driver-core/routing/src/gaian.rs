//! GaianDB's spelling of its table functions, which are Java classes there.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::dblink::begins;

const CLASS: [&str; 7] = ["new", "com", ".", "ibm", ".", "db2j", "."];

/// Drops the `new com.ibm.db2j.` of `new com.ibm.db2j.GaianTable(…)`.
pub(crate) fn translate(tokens: &mut Vec<TokenWithSpan>) {
    let (mut kept, mut next) = (0, 0);
    while next < tokens.len() {
        if begins(&tokens[next..], &CLASS)
            && tokens.get(next + CLASS.len() + 1).is_some_and(|it| it.token == Token::LParen)
        {
            next += CLASS.len();
        }
        tokens.swap(kept, next);
        (kept, next) = (kept + 1, next + 1);
    }
    tokens.truncate(kept);
}

/// Whether the statement holds another as text, which may do anything.
pub(crate) fn has_sub_query(tokens: &[TokenWithSpan]) -> bool {
    tokens.windows(2).any(|pair| begins(pair, &["gaianquery", "("]))
}
