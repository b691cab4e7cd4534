//! Text for a person to read: values that cannot act on the terminal, and errors that point at their cause.

use std::borrow::Cow;
use std::io::Write;

use keyway_protocol::Error;
use unicode_width::UnicodeWidthStr;

use super::script::Step;

/// How many characters of a long line are shown on each side of a mistake.
const CONTEXT: usize = 50;

/// Spells out the characters that move the cursor, start an escape sequence or reverse the text around them.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
            // JSON's spelling, so that JSON stays valid.
            _ if acts(c) => shown.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => shown.push(c),
        }
    }
    shown.into()
}

/// A line on standard error, which may be closed.
pub fn note(text: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "{text}");
}

/// The error of a step, with its place in the input and a caret under its position.
pub fn explain(error: &Error, step: &Step, source: Option<&str>) -> Error {
    let position = error.position().filter(|_| !step.is_command);
    let line = position.map_or(0, |position| position.line as usize - 1);
    let place = source.map(|source| format!("{source}, line {}: ", step.line + line)).unwrap_or_default();
    let mut message = harmless(&format!("{place}{}", error.message())).into_owned();
    if let Some((position, text)) = position.zip(step.text.lines().nth(line)) {
        let chars = Vec::from_iter(text.chars().map(|c| if c == '\t' { ' ' } else { c }));
        let at = (position.column as usize).saturating_sub(1).min(chars.len());
        let (start, end) = (at.saturating_sub(CONTEXT), (at + CONTEXT).min(chars.len()));
        let dots = |cut: bool| if cut { "..." } else { "" };
        let before = format!("{}{}", dots(start > 0), harmless(&String::from_iter(&chars[start..at])));
        let after = format!("{}{}", harmless(&String::from_iter(&chars[at..end])), dots(end < chars.len()));
        message += &format!("\n  {before}{after}\n  {}^", " ".repeat(before.width()));
    }
    error.state().error(message)
}
