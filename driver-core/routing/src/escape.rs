//! Translates the `{…}` escapes of JDBC and ODBC into plain SQL.

use keyway_protocol::Result;
use sqlparser::tokenizer::TokenWithSpan;

pub(crate) fn translate(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    Ok(tokens)
}
