//! Translates the `{…}` escapes of JDBC and ODBC into plain SQL.

mod functions;

use std::fmt::Write;

pub use functions::{ESCAPE_FUNCTIONS, EscapeFunction, FunctionGroup};
use keyway_protocol::{Result, SqlState};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use crate::limits::{MAX_NESTING, too_nested};
use crate::slot::{number_parameters, parameter_index};
use crate::tokens::{syntax, tokenize};

type Tokens = Vec<TokenWithSpan>;

pub(crate) fn translate(tokens: Tokens) -> Result<Tokens> {
    if !tokens.iter().any(|token| token.token == Token::LBrace) {
        return Ok(tokens);
    }
    // Some functions use an argument twice, so nesting them would double the statement at each level.
    let longest = 10_000 + 16 * tokens.len();
    let (mut out, mut open) = (Tokens::with_capacity(tokens.len()), Vec::new());
    for token in tokens {
        match token.token {
            Token::LBrace if open.len() == MAX_NESTING => return Err(too_nested()),
            Token::LBrace => open.push((out.len(), token.span)),
            Token::RBrace => {
                let (start, brace) = open.pop().ok_or_else(|| syntax("this `}` closes no escape", token.span.start))?;
                let body = out.split_off(start);
                out.extend(rewrite(&body, brace)?);
                if out.len() > longest {
                    return Err(SqlState::TOO_COMPLEX.error("the statement's {fn …} escapes are nested too deeply"));
                }
            }
            _ => out.push(token),
        }
    }
    match open.pop() {
        Some((_, brace)) => Err(syntax("this escape has no closing `}`", brace.start)),
        None => Ok(out),
    }
}

/// One escape, whose inner escapes are already translated.
fn rewrite(body: &[TokenWithSpan], brace: Span) -> Result<Tokens> {
    let rest = body.get(1..).unwrap_or_default();
    let literal = |sql| match rest {
        [TokenWithSpan { token: Token::SingleQuotedString(_), .. }] => fill(sql, &[rest], brace),
        _ => Err(syntax(format!("{{{} …}} takes one quoted value", body[0]), brace.start)),
    };
    match body.first().and_then(word).as_deref() {
        Some("D") => literal("DATE $1"),
        Some("T") => literal("TIME $1"),
        Some("TS") => literal("TIMESTAMP $1"),
        Some("GUID") => literal("CAST($1 AS UUID)"),
        Some("FN") => function(rest, brace),
        Some("OJ") => Ok(rest.to_vec()),
        Some("CALL") if rest.last().is_some_and(|last| last.token != Token::RParen) => fill("$1()", &[body], brace),
        Some("CALL" | "ESCAPE" | "INTERVAL" | "LIMIT") => Ok(body.to_vec()),
        _ if matches!(body, [first, ..] if matches!(first.token, Token::Placeholder(_))) => {
            let message = "{? = call …} is not supported: procedures give results, and functions go in a SELECT";
            Err(SqlState::NOT_SUPPORTED.error(message).at(brace.start.line, brace.start.column))
        }
        _ => Err(syntax("an escape starts with d, t, ts, guid, interval, fn, oj, escape, limit or call", brace.start)),
    }
}

/// A function that is not listed is left for the server to find.
fn function(call: &[TokenWithSpan], brace: Span) -> Result<Tokens> {
    let malformed = || syntax("write a function escape as {fn NAME(…)}", brace.start);
    let name = call.first().and_then(word).ok_or_else(malformed)?;
    let arguments = match &call[1..] {
        [] => Vec::new(),
        [open, inside @ .., close] if open.token == Token::LParen && close.token == Token::RParen => arguments(inside),
        _ => return Err(malformed()),
    };
    match functions::template(&name, &arguments).map_err(|message| syntax(message, brace.start))? {
        Some(sql) => fill(&sql, &arguments, brace),
        None => Ok(call.to_vec()),
    }
}

/// Splits at the commas that no bracket encloses.
fn arguments(tokens: &[TokenWithSpan]) -> Vec<&[TokenWithSpan]> {
    let mut depth = 0;
    let separates = |token: &TokenWithSpan| {
        match token.token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth -= 1,
            _ => {}
        }
        depth == 0 && token.token == Token::Comma
    };
    if tokens.is_empty() { Vec::new() } else { tokens.split(separates).collect() }
}

/// The tokens of `sql`, with argument `n` in place of `$n`. Its own tokens take the escape's position.
fn fill(sql: &str, arguments: &[&[TokenWithSpan]], brace: Span) -> Result<Tokens> {
    let mut out = Tokens::new();
    for TokenWithSpan { token, .. } in tokenize(sql)? {
        match &token {
            Token::Placeholder(name) => {
                out.extend(parameter_index(name).into_iter().flat_map(|index| arguments[index].iter().cloned()))
            }
            _ => out.push(TokenWithSpan::new(token, brace)),
        }
    }
    Ok(out)
}

/// An unquoted word, in capitals.
fn word(token: &TokenWithSpan) -> Option<String> {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_ascii_uppercase()),
        _ => None,
    }
}

/// A statement as it reads once its escapes are translated, for `nativeSQL` and `SQLNativeSql`. Its parameters
/// are numbered if the translation moves them.
pub fn native_sql(sql: &str) -> Result<String> {
    let mut tokens = tokenize(sql)?;
    if !tokens.iter().any(|token| token.token == Token::LBrace) {
        return Ok(sql.into());
    }
    let parameters = |tokens: &Tokens| -> Vec<String> {
        tokens.iter().filter(|token| matches!(token.token, Token::Placeholder(_))).map(ToString::to_string).collect()
    };
    let marked = parameters(&tokens).iter().any(|name| name == "?");
    number_parameters(&mut tokens)?;
    let before = parameters(&tokens);
    let tokens = translate(tokens)?;
    let marked = marked && parameters(&tokens) == before;

    let (mut text, mut previous) = (String::new(), None::<&TokenWithSpan>);
    for next in &tokens {
        let touches = previous.is_none_or(|previous| {
            let written_so = previous.span.end == next.span.start && word(previous).and(word(next)).is_none();
            // A translation's own tokens lie at the start of their escape.
            let call =
                next.token == Token::LParen && next.span.start <= previous.span.start && word(previous).is_some();
            written_so || call || previous.token == Token::LParen || matches!(next.token, Token::RParen | Token::Comma)
        });
        text.push_str(if touches { "" } else { " " });
        // sqlparser's own printing does not escape quotes.
        _ = match &next.token {
            Token::SingleQuotedString(value) => write!(text, "'{}'", value.replace('\'', "''")),
            Token::Word(name) if name.quote_style.is_some() => write!(text, "\"{}\"", name.value.replace('"', "\"\"")),
            Token::Placeholder(_) if marked => write!(text, "?"),
            other => write!(text, "{other}"),
        };
        previous = Some(next);
    }
    Ok(text)
}
