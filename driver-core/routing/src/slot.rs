//! The places in a statement that hold values, and the numbers of its parameters.

use keyway_protocol::{Result, SqlState, Value};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::tokens::syntax;

/// PostgreSQL's own limit.
const MAX_PARAMETERS: usize = 65_535;

/// A place in a statement that holds a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Literal(Value<'static>),
    /// From 0.
    Parameter(usize),
}

impl Slot {
    /// `parameters` has passed `Statement::check_parameters`.
    pub fn value<'a>(&'a self, parameters: &'a [Value<'a>]) -> &'a Value<'a> {
        match self {
            Slot::Literal(value) => value,
            Slot::Parameter(index) => &parameters[*index],
        }
    }
}

/// The index, from 0, of `$n`.
pub(crate) fn parameter_index(name: &str) -> Option<usize> {
    name.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

/// Renames each `?` to `$n`, and counts the parameters.
pub(crate) fn number_parameters(tokens: &mut [TokenWithSpan]) -> Result<usize> {
    let (mut marks, mut highest) = (0, 0);
    for TokenWithSpan { token, span } in tokens {
        let Token::Placeholder(name) = token else { continue };
        if name == "?" {
            marks += 1;
            *name = format!("${marks}");
        } else {
            let unknown = || syntax(format!("{name} is not a parameter: write ? or $1"), span.start);
            highest = highest.max(parameter_index(name).ok_or_else(unknown)?.saturating_add(1));
        }
        if marks > 0 && highest > 0 {
            return Err(syntax("a statement takes either ? or $n parameters, not both", span.start));
        }
    }
    if marks.max(highest) > MAX_PARAMETERS {
        return Err(SqlState::LIMIT_EXCEEDED.error(format!("a statement has at most {MAX_PARAMETERS} parameters")));
    }
    Ok(marks.max(highest))
}

/// Makes each `$n` a name, so that it is not taken for a parameter of the statement.
pub(crate) fn name_arguments(tokens: &mut [TokenWithSpan]) {
    for TokenWithSpan { token, .. } in tokens {
        if let Token::Placeholder(name) = token
            && parameter_index(name).is_some()
        {
            *token = Token::make_word(name, Some('"'));
        }
    }
}
