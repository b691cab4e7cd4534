//! The shapes that written numbers take.

use std::fmt::LowerExp;

fn all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

/// Whether a whole number's digits are grouped by `separator`: in threes, or in twos before a last three.
pub fn is_grouped(whole: &str, separator: char) -> bool {
    let groups = Vec::from_iter(unsigned(whole).split(separator));
    let [first, middle @ .., last] = groups.as_slice() else { return false };
    let leads = first.len() <= 3 && !first.starts_with('0');
    let even = middle.iter().all(|group| group.len() == 3 || (group.len() == 2 && separator == ','));
    leads && even && last.len() == 3 && groups.iter().all(|group| all_digits(group))
}

/// The decimal mark that a number has beyond doubt: `12,5` and `1.234,5` have one, and `1,234` has none.
pub fn evident_mark(text: &str) -> Option<char> {
    [('.', ','), (',', '.')].into_iter().find_map(|(mark, separator)| {
        let (whole, fraction) = text.split_once(mark)?;
        let number = all_digits(fraction) && (all_digits(unsigned(whole)) || is_grouped(whole, separator));
        (number && !is_grouped(text, mark)).then_some(mark)
    })
}

/// `−1` with a typographic minus, `(1)` or `1-`.
pub fn is_oddly_negative(text: &str) -> bool {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let size = bracketed.or(text.strip_prefix('\u{2212}')).or(text.strip_suffix('-'));
    size.is_some_and(|size| size.split(['.', ',']).all(all_digits))
}

/// The space or apostrophe that groups a number's digits. Plain spaces alone are as likely in a phone number.
pub fn spaced_grouping(text: &str) -> Option<char> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let spaced = whole.replace(['\u{a0}', '\u{202f}'], " ");
    let is_evident = |separator| separator != ' ' || spaced != whole || !fraction.is_empty();
    let separator =
        [' ', '\''].into_iter().find(|it| spaced.contains(*it) && is_grouped(&spaced, *it) && is_evident(*it));
    separator.filter(|_| fraction.bytes().all(|c| c.is_ascii_digit()))
}

/// The digits before and after the point that a number needs.
pub struct Digits {
    pub whole: u32,
    pub scale: u32,
    pub exponent: bool,
}

impl Digits {
    /// `None` for anything but a number, and for what is more likely a code: `007`, `+4930123` or `12E3`.
    pub fn of(text: &str) -> Option<Digits> {
        let text = text.strip_prefix('-').unwrap_or(text);
        let run = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let whole = run(text);
        let (scale, rest) = match text[whole..].strip_prefix('.') {
            Some(fraction) => Some(run(fraction)).filter(|run| *run > 0).map(|run| (run, &fraction[run..]))?,
            None => (0, &text[whole..]),
        };
        if whole + scale == 0 || (whole > 1 && text.starts_with('0')) {
            return None;
        }
        let shift = match rest.strip_prefix(['e', 'E']) {
            Some(exponent) if scale > 0 || exponent.starts_with(['-', '+']) => exponent.parse::<i16>().ok()?,
            None if rest.is_empty() => 0,
            _ => return None,
        };
        let moved = |count: usize, by: i64| (count as i64 + by).max(0) as u32;
        Some(Digits {
            whole: moved(whole, shift.into()),
            scale: moved(scale, -i64::from(shift)),
            exponent: !rest.is_empty(),
        })
    }
}

/// Whether a float gives back every digit of the text that it was read from.
pub fn keeps_digits(text: &str, float: impl LowerExp) -> bool {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['.', '-', '+'], "").trim_matches('0').to_owned()
    };
    let written = digits(text);
    let places = written.len().clamp(1, 800) - 1;
    written == digits(&format!("{float:e}")) || written == digits(&format!("{float:.places$e}"))
}
