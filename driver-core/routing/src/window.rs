//! The clause `WITH WINDOW 10 SECONDS [SINCE time]`, which makes a query run again and again.

use keyway_protocol::Result;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::tokens::syntax;

const UNITS: [(&[&str], Unit); 6] = [
    (&["row"], Unit::Rows),
    (&["millisecond"], Unit::Micros(1000)),
    (&["second", "sec"], Unit::Micros(1_000_000)),
    (&["minute", "min"], Unit::Micros(60_000_000)),
    (&["hour"], Unit::Micros(3_600_000_000)),
    (&["day"], Unit::Micros(86_400_000_000)),
];

/// Its values are in the statement's slots, which are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub size: usize,
    pub unit: Unit,
    pub since: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Rows,
    Micros(i64),
}

fn is_slot(token: &Token) -> bool {
    matches!(token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_))
}

fn word(token: Option<&TokenWithSpan>) -> Option<&str> {
    let Token::Word(word) = &token?.token else { return None };
    word.quote_style.is_none().then_some(&word.value)
}

/// The clause, if there is one, and the tokens without it. It may end the query or, as in Crossdata, follow the table.
pub(crate) fn take(tokens: &[TokenWithSpan]) -> Result<Option<(Window, Vec<TokenWithSpan>)>> {
    let is = |place: usize, wanted: &str| word(tokens.get(place)).is_some_and(|it| it.eq_ignore_ascii_case(wanted));
    let has_value = |place: usize| tokens.get(place).is_some_and(|it| is_slot(&it.token));
    // A common table expression may be named `window` too.
    let names_query = |place: usize| is(place, "as") || tokens.get(place).is_some_and(|it| it.token == Token::LParen);
    let begins = |place: &usize| is(*place, "with") && is(place + 1, "window") && !names_query(place + 2);
    let Some(start) = (0..tokens.len()).find(begins) else { return Ok(None) };
    let (before, at) = (&tokens[..start], tokens[start].span.start);
    let count = |wanted: &dyn Fn(&Token) -> bool| before.iter().filter(|it| wanted(&it.token)).count();
    if count(&|it| *it == Token::LParen) > count(&|it| *it == Token::RParen) {
        return Err(syntax("WITH WINDOW belongs to the whole query, not to one in brackets", at));
    }
    let name = word(tokens.get(start + 3)).unwrap_or_default().to_ascii_lowercase();
    let unit = UNITS.iter().find(|(names, _)| names.contains(&name.strip_suffix('s').unwrap_or(&name)));
    let Some((_, unit)) = unit.filter(|_| has_value(start + 2)) else {
        let units = "ROWS, MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS";
        return Err(syntax(format!("WITH WINDOW takes a number, and then {units}"), at));
    };
    let (size, has_since) = (count(&is_slot), is(start + 4, "since"));
    if has_since && !has_value(start + 5) {
        return Err(syntax("SINCE takes a time in quotes, or a parameter", tokens[start + 4].span.start));
    }
    let window = Window { size, unit: *unit, since: has_since.then_some(size + 1) };
    Ok(Some((window, [before, &tokens[start + if has_since { 6 } else { 4 }..]].concat())))
}
