//! `LIKE` patterns, `SIMILAR TO` and regular expressions.
//!
//! PostgreSQL's regular expressions are translated into the regex library's, and what the two would read
//! differently is refused.

use std::cell::RefCell;
use std::rc::Rc;

use keyway_protocol::Type::{BigInt, Boolean, Int, Text};
use keyway_protocol::Value;
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Hir, HirKind};

use super::{Call, functions};
use crate::error::{Result, fail, failure};

functions! {
    "regexp_like"(Text, Text, Text; 1) -> Boolean = |c| {
        Ok(compiled(c.text(1), c.text(2))?.first.is_match(c.text(0)).into())
    },
    "regexp_count"(Text, Text) -> Int = |c| {
        Ok((compiled(c.text(1), "")?.matches(c.text(0), true)?.len() as i64).into())
    },
    "regexp_replace"(Text, Text, Text, Text; 1) -> Text = replace,
    "regexp_replace"(Text, Text, Text, BigInt) -> Text = |_| {
        fail!(NOT_SUPPORTED, "regexp_replace takes no start position")
    },
    "substring"(Text, Text) -> Text = |c| {
        let found = compiled(c.text(1), "")?.matches(c.text(0), false)?.pop();
        let part = found.and_then(|found| found.get_group(usize::from(found.group_len() > 1)));
        Ok(part.map(|span| &c.text(0)[span]).into())
    },
}

/// A pattern's characters, each with whether the escape character, the second argument, came before it.
fn unescaped(call: Call<'_>) -> Result<Vec<(char, bool)>> {
    let mut escapes = call.text(1).chars();
    let (escape, None) = (escapes.next(), escapes.next()) else { fail!(INVALID_ESCAPE, "ESCAPE takes one character") };
    let (mut characters, mut result) = (call.text(0).chars(), Vec::new());
    while let Some(next) = characters.next() {
        result.push(match Some(next) == escape {
            true => (characters.next().ok_or_else(|| failure!(INVALID_ESCAPE, "a pattern ends in its escape"))?, true),
            false => (next, false),
        });
    }
    Ok(result)
}

/// A `LIKE` pattern as Arrow reads it, with a backslash as the escape.
pub fn like_pattern(call: Call<'_>) -> Result<Value<'_>> {
    let mut pattern = String::new();
    for (character, escaped) in unescaped(call)? {
        if character == '\\' || (escaped && matches!(character, '%' | '_')) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    Ok(pattern.into())
}

/// The regular expression that a `SIMILAR TO` pattern stands for.
pub fn similar_pattern(call: Call<'_>) -> Result<Value<'_>> {
    let (mut pattern, mut brackets) = (String::from("^(?:"), 0);
    for (character, escaped) in unescaped(call)? {
        match character {
            '"' if escaped => fail!(NOT_SUPPORTED, "SIMILAR TO with escaped double quotes is not supported"),
            _ if escaped => pattern.extend(['\\', character]),
            '\\' => pattern.push_str("\\\\"),
            '%' if brackets == 0 => pattern.push_str(".*"),
            '_' if brackets == 0 => pattern.push('.'),
            '(' if brackets == 0 => pattern.push_str("(?:"),
            '.' | '^' | '$' if brackets == 0 => pattern.extend(['\\', character]),
            ']' if brackets == 1 && (pattern.ends_with('[') || pattern.ends_with("[^")) => pattern.push(']'),
            _ => {
                brackets = (brackets + i32::from(character == '[') - i32::from(character == ']')).max(0);
                pattern.push(character);
            }
        }
    }
    Ok((pattern + ")$").into())
}

struct Compiled {
    source: (String, String),
    /// Prefers the earlier of two alternatives, as Perl does.
    first: Regex,
    /// Finds the longest match, as PostgreSQL does.
    longest: Regex,
    /// Whether PostgreSQL's rules for the parts of a match could choose other parts.
    doubtful: bool,
}

fn compiled(pattern: &str, flags: &str) -> Result<Rc<Compiled>> {
    thread_local!(static RECENT: RefCell<Vec<Rc<Compiled>>> = const { RefCell::new(Vec::new()) });
    const KEPT: usize = 16;
    RECENT.with_borrow_mut(|recent| {
        if let Some(found) = recent.iter().find(|kept| kept.source.0 == pattern && kept.source.1 == flags) {
            return Ok(found.clone());
        }
        if let Some(flag) = flags.chars().find(|flag| !matches!(flag, 'i' | 'c' | 'g')) {
            fail!(NOT_SUPPORTED, "the regular expression flag {flag:?} is not supported");
        }
        let (body, ignore_case) = match pattern.strip_prefix("(?i)") {
            Some(rest) => (rest, true),
            None => (pattern, flags.rfind('i') > flags.rfind('c')),
        };
        let translated = translate(body)?;
        let options = syntax::Config::new().dot_matches_new_line(true).case_insensitive(ignore_case);
        let invalid = || failure!(INVALID_REGEX, "{pattern:?} is not a valid regular expression, or is too large");
        let tree = syntax::parse_with(&translated, &options).map_err(|_| invalid())?;
        let build = |kind| {
            Regex::builder().configure(Regex::config().match_kind(kind)).build_from_hir(&tree).map_err(|_| invalid())
        };
        let (first, longest) = (build(MatchKind::LeftmostFirst)?, build(MatchKind::All)?);
        let doubtful = is_doubtful(&tree, tree.properties().explicit_captures_len() > 0);
        recent.truncate(KEPT - 1);
        recent.insert(0, Rc::new(Compiled { source: (pattern.into(), flags.into()), first, longest, doubtful }));
        Ok(recent[0].clone())
    })
}

/// PostgreSQL gives each part of a pattern, from the left, as much of the match as it can have.
fn is_doubtful(tree: &Hir, captures: bool) -> bool {
    let own = match tree.kind() {
        HirKind::Repetition(repeated) => {
            !repeated.greedy || (repeated.max != Some(1) && tree.properties().explicit_captures_len() > 0)
        }
        HirKind::Alternation(choices) if captures => {
            let hides = |earlier: &Hir, later: &Hir| match (earlier.kind(), later.kind()) {
                (HirKind::Literal(earlier), HirKind::Literal(later)) => later.0.starts_with(&earlier.0),
                _ => {
                    later.properties().maximum_len().is_none_or(|most| Some(most) > earlier.properties().minimum_len())
                }
            };
            choices
                .iter()
                .enumerate()
                .any(|(index, later)| choices[..index].iter().any(|earlier| hides(earlier, later)))
        }
        _ => false,
    };
    own || tree.kind().subs().iter().any(|part| is_doubtful(part, captures))
}

/// The pattern in the library's syntax.
fn translate(pattern: &str) -> Result<String> {
    let refuse = |what: &str| fail!(NOT_SUPPORTED, "{what:?} is not supported in a regular expression");
    let (mut result, mut rest) = (String::new(), pattern);
    // Where the members of the open bracket expression begin.
    let mut members: Option<usize> = None;
    while let Some(next) = rest.chars().next() {
        let start = rest;
        rest = &rest[next.len_utf8()..];
        match (next, members) {
            ('\\', _) => {
                let escaped =
                    rest.chars().next().ok_or_else(|| failure!(INVALID_REGEX, "a pattern ends in a backslash"))?;
                rest = &rest[escaped.len_utf8()..];
                match escaped {
                    'd' => result.push_str("[0-9]"),
                    'D' => result.push_str("[^0-9]"),
                    's' | 'S' | 'w' | 'W' | 't' | 'n' | 'r' | 'f' | 'v' | 'A' => result.extend(['\\', escaped]),
                    'y' => result.push_str("\\b"),
                    'Y' => result.push_str("\\B"),
                    'm' => result.push_str("\\<"),
                    'M' => result.push_str("\\>"),
                    'Z' => result.push_str("\\z"),
                    _ if escaped.is_alphanumeric() => return refuse(&format!("\\{escaped}")),
                    _ => result.push_str(&literal(escaped)),
                }
            }
            ('[', None) => {
                result.push('[');
                if let Some(after) = rest.strip_prefix('^') {
                    result.push('^');
                    rest = after;
                }
                members = Some(result.len());
            }
            ('[', Some(_)) if rest.starts_with([':', '.', '=']) => {
                let Some((name, after)) = rest[1..].split_once(":]") else { return refuse(&start[..2]) };
                result.push_str(match name {
                    "alpha" => "\\p{Alphabetic}",
                    "alnum" => "\\p{Alphabetic}0-9",
                    "upper" => "\\p{Uppercase}",
                    "lower" => "\\p{Lowercase}",
                    "digit" | "space" | "blank" | "punct" | "xdigit" | "cntrl" | "ascii" => &start[..name.len() + 4],
                    _ => return refuse(name),
                });
                rest = after;
            }
            (']', Some(first)) if first < result.len() => {
                result.push(']');
                members = None;
            }
            ('-', Some(_)) if rest.starts_with('-') => return refuse("--"),
            ('[' | ']' | '&' | '~', Some(_)) => result.push_str(&literal(next)),
            ('(', None) if rest.starts_with('?') && !rest.starts_with("?:") => return refuse("(?"),
            ('{', None) if !rest.starts_with(|c: char| c.is_ascii_digit()) => result.push_str(&literal(next)),
            _ => result.push(next),
        }
    }
    Ok(result)
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

impl Compiled {
    /// The first match, or all of them.
    fn matches(&self, text: &str, all: bool) -> Result<Vec<Captures>> {
        let (mut found, mut from) = (Vec::new(), 0);
        while from <= text.len() && (all || found.is_empty()) {
            let mut captures = self.first.create_captures();
            self.first.search_captures(&Input::new(text).range(from..), &mut captures);
            let Some(span) = captures.get_group(0) else { break };
            let longest = self.longest.search_half(&Input::new(text).range(span.start..).anchored(Anchored::Yes));
            if self.doubtful || longest.is_some_and(|longest| longest.offset() != span.end) {
                fail!(
                    NOT_SUPPORTED,
                    "the parts of a match of {:?} are ambiguous; \
                     put longer alternatives first, and use no lazy quantifier or repeated group",
                    self.source.0
                );
            }
            from =
                span.end + if span.is_empty() { text[span.end..].chars().next().map_or(1, char::len_utf8) } else { 0 };
            found.push(captures);
        }
        Ok(found)
    }
}

fn replace(call: Call<'_>) -> Result<Value<'_>> {
    let (source, flags) = (call.text(0), call.text(3));
    let (mut result, mut copied) = (String::new(), 0);
    for found in compiled(call.text(1), flags)?.matches(source, flags.contains('g'))? {
        let group = |index| found.get_group(index).map_or(0..0, |span| span.range());
        result.push_str(&source[copied..group(0).start]);
        copied = group(0).end;
        let mut replacement = call.text(2).chars().peekable();
        while let Some(next) = replacement.next() {
            match replacement.next_if(|after| next == '\\' && matches!(after, '1'..='9' | '&' | '\\')) {
                None | Some('\\') => result.push(next),
                Some(name) => result.push_str(&source[group(name.to_digit(10).unwrap_or(0) as usize)]),
            }
            call.fits(result.len())?;
        }
    }
    Ok((result + &source[copied..]).into())
}
