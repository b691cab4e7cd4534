//! Vertica's spellings of `dblink`, and errors that quote nothing of a statement that may hold a password.

use keyway_protocol::{Error, Result, SqlState};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::tokens::syntax;

const FORM: &str = "SELECT DBLINK(USING PARAMETERS name = value, …) OVER()";

fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found.value.eq_ignore_ascii_case(word))
}

/// Whether the tokens begin with these words, brackets and dots.
pub(crate) fn begins(tokens: &[TokenWithSpan], pattern: &[&str]) -> bool {
    let matches = |(found, wanted): (&TokenWithSpan, &&str)| match *wanted {
        "(" => found.token == Token::LParen,
        ")" => found.token == Token::RParen,
        "." => found.token == Token::Period,
        word => is_word(&found.token, word),
    };
    tokens.len() >= pattern.len() && tokens.iter().zip(pattern).all(matches)
}

/// Also where a mistake keeps it from being used.
pub(crate) fn is_named(tokens: &[TokenWithSpan]) -> bool {
    let names = |next: &TokenWithSpan| match &next.token {
        Token::Word(word) => may_hold_secret(&word.value),
        // It may be a statement within this one.
        Token::SingleQuotedString(text) => may_hold_secret(text),
        _ => false,
    };
    is_used(tokens) || tokens.iter().any(names)
}

/// Whether text names a function or a procedure that takes a password.
pub(crate) fn may_hold_secret(sql: &str) -> bool {
    let sql = sql.to_ascii_lowercase();
    ["dblink", "setrdbc", "gconnectx", "runsql", "setconfigpropert"].iter().any(|name| sql.contains(name))
}

/// Whether the statement calls `dblink` or sets its secret.
pub(crate) fn is_used(tokens: &[TokenWithSpan]) -> bool {
    begins(tokens, &["alter", "session"]) || tokens.windows(2).any(|pair| begins(pair, &["dblink", "("]))
}

/// Turns each of Vertica's calls into `SELECT * FROM dblink(name => value, …)`.
pub(crate) fn translate(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let (mut translated, mut rest) = (Vec::<TokenWithSpan>::new(), &tokens[..]);
    while let [first, others @ ..] = rest {
        if !begins(rest, &["dblink", "(", "using"]) {
            translated.push(first.clone());
            rest = others;
            continue;
        }
        let misshapen = || syntax(format!("syntax error: expected {FORM}"), first.span.start);
        let added = |token| TokenWithSpan::new(token, first.span);
        if !translated.last().is_some_and(|last| is_word(&last.token, "select")) || !begins(&rest[3..], &["parameters"])
        {
            return Err(misshapen());
        }
        translated.extend([Token::Mul, Token::make_keyword("FROM"), first.token.clone(), Token::LParen].map(added));
        rest = &rest[4..];
        let mut depth = 1;
        while depth > 0 {
            let mut next = rest.split_off_first().ok_or_else(misshapen)?.clone();
            match next.token {
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                Token::Eq if depth == 1 => next.token = Token::RArrow,
                _ => {}
            }
            translated.push(next);
        }
        rest = rest.get(3..).filter(|_| begins(rest, &["over", "(", ")"])).ok_or_else(misshapen)?;
        if begins(rest, &["as", "("]) {
            translated.extend([rest[0].clone(), first.clone()]);
            rest = &rest[1..];
        }
    }
    Ok(translated)
}

/// What follows `ALTER SESSION`. The secret is the statement's one slot; without a slot, it is cleared.
pub(crate) fn alter_session(parser: &mut Parser) -> Result<(), ParserError> {
    let mut word = |word| is_word(&parser.peek_token_ref().token, word).then(|| parser.advance_token()).is_some();
    let sets = word("set");
    let named = (sets || word("clear"))
        && word("udparameter")
        && (!word("for") || word("ldblink") || word("dblink"))
        && (word("dblink_secret") || !sets && word("all"));
    let has_value = |parser: &mut Parser| {
        parser.consume_token(&Token::Eq)
            && matches!(parser.next_token().token, Token::SingleQuotedString(_) | Token::Placeholder(_))
    };
    match named && (!sets || has_value(parser)) {
        true => Ok(()),
        false => parser.expected("ALTER SESSION SET UDPARAMETER FOR ldblink dblink_secret = '…'", parser.peek_token()),
    }
}

/// Keeps of a syntax error its position, and what was expected there.
pub(crate) fn discreet(error: Error) -> Error {
    if error.state() != SqlState::SYNTAX {
        return error;
    }
    let expected = error.message().split(", found").next().filter(|text| text.starts_with("syntax error: expected"));
    let hidden = "syntax error; the text is not quoted, since the statement may hold a password";
    let (line, column) = error.position().map_or((0, 0), |at| (at.line, at.column));
    SqlState::SYNTAX.error(expected.unwrap_or(hidden)).at(line.into(), column.into())
}
