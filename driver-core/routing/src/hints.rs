//! GaianDB's options in comments: `-- GDB_TIMEOUT=1000` and `-- GDB_WID=name`.

use std::time::Duration;

use keyway_protocol::Result;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use crate::grammar::Grammar;
use crate::tokens::syntax;

const MAX_WORKLOAD: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    pub timeout: Option<Duration>,
    /// A name by which the statement is found among those that run.
    pub workload: Option<String>,
}

/// `sql` has been tokenized once without a fault.
pub(crate) fn read(sql: &str) -> Result<Option<Box<Hints>>> {
    if !sql.contains("GDB_TIMEOUT") && !sql.contains("GDB_WID") {
        return Ok(None);
    }
    let mut hints = Hints::default();
    for token in Tokenizer::new(&Grammar::default(), sql).tokenize_with_location().unwrap_or_default() {
        let Token::Whitespace(Whitespace::SingleLineComment { comment, .. } | Whitespace::MultiLineComment(comment)) =
            &token.token
        else {
            continue;
        };
        let value = |name: &str| {
            let value = comment
                .match_indices(name)
                .find_map(|(at, _)| comment[at + name.len()..].trim_start().strip_prefix('='));
            value?.trim_start().split(|c: char| c.is_whitespace() || c == ',' || c == ';').next()
        };
        let mistake = |message: String| syntax(message, token.span.start);
        if let Some(text) = value("GDB_TIMEOUT") {
            let wrong = |_| mistake("GDB_TIMEOUT takes a whole number of milliseconds".into());
            let milliseconds = text.parse::<u32>().map_err(wrong)?;
            hints.timeout = (milliseconds > 0).then(|| Duration::from_millis(milliseconds.into()));
        }
        if let Some(name) = value("GDB_WID") {
            if !(1..=MAX_WORKLOAD).contains(&name.len()) {
                return Err(mistake(format!("GDB_WID takes a name of up to {MAX_WORKLOAD} bytes")));
            }
            hints.workload = Some(name.into());
        }
    }
    Ok((hints != Hints::default()).then(|| hints.into()))
}
