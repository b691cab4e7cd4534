//! The one pass over a statement's text.

use std::io::Write;

use keyway_protocol::{Result, SqlState, Value};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::hints::{self, Hints};
use crate::prefix::{self, Prefix};
use crate::tokens::{Offsets, syntax, tokenize};
use crate::{dblink, definition, escape, gaian};

/// PostgreSQL's own limit.
const MAX_PARAMETERS: usize = 65_535;
/// Of a user or a token. A token itself is longer.
const LONGEST_NAME: usize = 63;

/// A place in a statement that holds a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Literal(Value<'static>),
    /// From 0.
    Parameter(usize),
}

impl Slot {
    /// `parameters` has passed [`Statement::check_parameters`].
    pub fn value<'a>(&'a self, parameters: &'a [Value<'a>]) -> &'a Value<'a> {
        match self {
            Slot::Literal(value) => value,
            Slot::Parameter(index) => &parameters[*index],
        }
    }
}

/// A scanned statement. Statements that differ only in their values, spacing and comments have one shape.
#[derive(Clone, Debug)]
pub struct Statement {
    prefix: Prefix,
    parameters: usize,
    slots: Vec<Slot>,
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
        if is_function || definition::is_function(&tokens) {
            definition::name_arguments(&mut tokens);
        }
        let parameters = number_parameters(&mut tokens)?;
        let prefix = prefix::take(&mut tokens, sql)?;
        let last = || tokens.iter().rfind(|last| last.token != Token::SemiColon);
        let last = definition::is_definition(&tokens).then(last).flatten();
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
        Ok(Statement { prefix, parameters, slots, shape, uses_dblink, definition, hints: hints::read(sql)?, tokens })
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

    /// Its text without its prefix and comments, and with `?` for each value, since any may be a password.
    pub fn masked(&self) -> String {
        let (mut text, mut end) = (String::new(), None);
        // After a mistake, a password may be any word.
        let takes_secrets = self.uses_dblink || dblink::begins(&self.tokens, &["call"]);
        let is_garbled = (takes_secrets || definition::may_hold_password(&self.tokens)) && self.parse().is_err();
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

    pub fn check_parameters(&self, given: usize) -> Result<()> {
        if given != self.parameters {
            let message = format!("the statement has {} parameter(s), and {given} were given", self.parameters);
            return Err(SqlState::WRONG_PARAMETER_COUNT.error(message));
        }
        Ok(())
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
