//! The one pass over a statement's text.

use std::collections::HashSet;
use std::io::Write;

use keyway_protocol::{Result, SqlState, Value};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::hints::{self, Hints};
use crate::prefix::{self, Prefix};
use crate::slot::{Slot, name_arguments, number_parameters, parameter_index};
use crate::tokens::{Offsets, syntax, tokenize};
use crate::{dblink, escape, gaian, opening};

/// Each use of a parameter is a copy of it.
const MAX_REPEATED: usize = 64 << 20;

/// A scanned statement. Statements that differ only in their values, spacing and comments have one shape.
#[derive(Clone, Debug)]
pub struct Statement {
    prefix: Prefix,
    parameters: usize,
    slots: Vec<Slot>,
    /// For each further use of a parameter, its index.
    repeats: Vec<usize>,
    shape: Vec<u8>,
    uses_dblink: bool,
    /// The text of a `CREATE`, `ALTER` or `DROP`, up to its last token. Parts of it are stored as they are written.
    pub(crate) definition: Option<Box<str>>,
    hints: Option<Box<Hints>>,
    /// Without the prefix, and with escapes translated. The parameter in slot `n`, from 1, is `$n`.
    pub(crate) tokens: Vec<TokenWithSpan>,
}

impl Statement {
    pub fn scan(sql: &str) -> Result<Statement> {
        let may_hold_secret = || {
            dblink::may_hold_secret(sql)
                || ["connection", "password"].iter().any(|word| sql.to_ascii_lowercase().contains(word))
        };
        Statement::read(sql, false).map_err(|error| if may_hold_secret() { dblink::discreet(error) } else { error })
    }

    pub(crate) fn read(sql: &str, is_function: bool) -> Result<Statement> {
        let mut tokens = tokenize(sql)?;
        if is_function || opening::is_function(&tokens) {
            name_arguments(&mut tokens);
        }
        let parameters = number_parameters(&mut tokens)?;
        let prefix = prefix::take(&mut tokens, sql)?;
        let last = || tokens.iter().rfind(|last| last.token != Token::SemiColon);
        let last = opening::is_definition(&tokens).then(last).flatten();
        let definition = last.map(|last| sql[..Offsets::new(sql).of(last.span.end)].into());
        let mut tokens = escape::translate(tokens)?;
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        check_numbers(&tokens)?;
        gaian::translate(&mut tokens);
        let uses_dblink = dblink::is_used(&tokens);
        if uses_dblink {
            tokens = dblink::translate(tokens)?;
        }

        let (mut slots, mut shape) = (Vec::new(), Vec::with_capacity(sql.len() + tokens.len()));
        for TokenWithSpan { token, span } in &mut tokens {
            match token {
                Token::Word(word) => {
                    shape.push(if word.quote_style.is_some() { b'"' } else { b'w' });
                    shape.extend_from_slice(word.value.as_bytes());
                }
                Token::Number(number, _) => {
                    let value = Value::number(number).map_err(|error| error.at(span.start.line, span.start.column))?;
                    slots.push(Slot::Literal(value));
                    shape.push(b'0');
                }
                Token::SingleQuotedString(text) => {
                    slots.push(Slot::Literal(text.clone().into()));
                    shape.push(b'\'');
                }
                Token::Placeholder(name) => {
                    slots.extend(parameter_index(name).map(Slot::Parameter));
                    *name = format!("${}", slots.len());
                    shape.push(b'?');
                }
                Token::SemiColon => return Err(syntax("send one statement at a time", span.start)),
                other => _ = write!(shape, " {other}"),
            }
            // No text holds this byte, so tokens cannot run together.
            shape.push(0xFF);
        }
        let (repeats, hints) = (repeats(&slots), hints::read(sql)?);
        Ok(Statement { prefix, parameters, slots, repeats, shape, uses_dblink, definition, hints, tokens })
    }

    pub fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    /// How many values the statement needs.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    /// The literals and parameters after the prefix, in order.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn shape(&self) -> &[u8] {
        &self.shape
    }

    /// Such a statement may change data and may hold a password, so it is neither repeated nor kept.
    pub fn uses_dblink(&self) -> bool {
        self.uses_dblink
    }

    pub fn hints(&self) -> Option<&Hints> {
        self.hints.as_deref()
    }

    pub fn check_parameters(&self, given: usize) -> Result<()> {
        if given != self.parameters {
            let message = format!("the statement has {} parameter(s), and {given} were given", self.parameters);
            return Err(SqlState::WRONG_PARAMETER_COUNT.error(message));
        }
        Ok(())
    }

    /// `given` has passed [`Self::check_parameters`].
    pub fn check_repeats(&self, given: &[Value]) -> Result<()> {
        if self.repeats.iter().map(|index| given[*index].text_bytes()).sum::<usize>() > MAX_REPEATED {
            let message = format!("the statement repeats more than {} MB of its parameters", MAX_REPEATED >> 20);
            return Err(SqlState::TOO_COMPLEX.error(message));
        }
        Ok(())
    }
}

fn repeats(slots: &[Slot]) -> Vec<usize> {
    let (mut seen, index) =
        (HashSet::new(), |slot: &Slot| if let Slot::Parameter(at) = slot { Some(*at) } else { None });
    slots.iter().filter_map(index).filter(|index| !seen.insert(*index)).collect()
}

/// Refuses `1_000` and `10L`, which would otherwise be read as a smaller number with an alias.
fn check_numbers(tokens: &[TokenWithSpan]) -> Result<()> {
    for (index, token) in tokens.iter().enumerate() {
        let Token::Number(number, long) = &token.token else { continue };
        let joined = |next: &TokenWithSpan| {
            next.span.start == token.span.end && matches!(&next.token, Token::Word(word) if word.quote_style.is_none())
        };
        if *long || tokens.get(index + 1).is_some_and(joined) {
            return Err(syntax(format!("the number {number} runs into the letters after it"), token.span.start));
        }
    }
    Ok(())
}
