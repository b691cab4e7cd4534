//! How a source writes NULL, numbers and dates, and what to advise when a cell is written another way.

use std::borrow::Cow;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{Datelike, FixedOffset};
use keyway_catalog::definition::{Empty, FileOptions};
use keyway_protocol::{Result, Type, Value};

use super::number::{evident_mark, is_grouped, is_oddly_negative, spaced_grouping};

const USUAL_NULLS: [&str; 10] = ["NA", "NaT", "N/A", "#N/A", "NULL", "\\N", "None", "nil", "-", "?"];
const USUAL_TOTALS: [&str; 5] = ["total", "totals", "subtotal", "grand total", "sum"];
const USUAL_DATES: [&str; 10] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%d/%m/%y",
    "%m/%d/%y",
];

#[derive(Clone, Debug)]
pub struct Notation {
    nulls: Vec<String>,
    /// Without one, a number must leave no doubt which of `.` and `,` is its decimal mark.
    decimal: Option<char>,
    thousands: Option<char>,
    /// The options name a mark, so a number that is written another way is text.
    numbers_stated: bool,
    date_format: Option<Vec<Item<'static>>>,
    pub round: bool,
    /// Whether a source's options can change it, so that an error may advise one.
    pub has_options: bool,
    /// Whether an empty field is empty text, in a column of text.
    pub keeps_empty_text: bool,
}

/// What a cell that is not a value in this notation would be in another.
#[derive(Clone, Copy)]
pub enum Lookalike {
    Null,
    /// The label of a row of totals.
    Total,
    /// A negative number as typesetters and accountants write it.
    Negative,
    Number,
    Date,
    /// A date or a time with a field out of range, such as `0000-00-00`.
    Impossible,
}

impl Notation {
    /// SQL's own notation.
    pub fn plain(round: bool) -> Notation {
        Notation {
            nulls: Vec::new(),
            decimal: Some('.'),
            thousands: None,
            numbers_stated: false,
            date_format: None,
            round,
            has_options: false,
            keeps_empty_text: false,
        }
    }

    pub fn new(options: &FileOptions) -> Result<Notation> {
        let (decimal, thousands) = (options.decimal.as_deref().copied(), options.thousands.as_deref().copied());
        let date_format = options.date_format.as_ref().map(|format| {
            let items = StrftimeItems::new(format).parse_to_owned().ok().filter(|_| format.contains('%'));
            items.ok_or_else(|| format.error(format!("{format:?} is not a date format such as \"%d/%m/%Y\"")))
        });
        Ok(Notation {
            nulls: options.null.as_deref().cloned().unwrap_or_default(),
            decimal: Some(decimal.unwrap_or(if thousands == Some('.') { ',' } else { '.' })),
            thousands,
            numbers_stated: decimal.or(thousands).is_some(),
            date_format: date_format.transpose()?,
            round: options.round,
            has_options: true,
            keeps_empty_text: options.empty.as_deref() == Some(&Empty::Text),
        })
    }

    /// For a file that may have either decimal mark: takes the one that some of its cells agree on, if they do.
    pub fn learn_decimal_mark<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        if !self.numbers_stated {
            let mut marks = cells.filter_map(|text| evident_mark(text.trim_ascii()));
            self.decimal = marks.next().filter(|first| marks.all(|mark| mark == *first));
        }
    }

    pub fn marks_null(&self, text: &str) -> bool {
        self.nulls.iter().any(|marker| marker == text)
    }

    /// The text with a decimal point and no grouping. `None` if it breaks the notation.
    #[inline]
    pub fn number<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        match self.decimal == Some('.') && self.thousands.is_none() {
            true => Some(text.into()),
            false => self.respelled(text),
        }
    }

    fn respelled<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        if text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-') {
            return Some(text.into());
        }
        let mark = self.decimal.or_else(|| evident_mark(text))?;
        let text = text.replace(['\u{a0}', '\u{202f}'], " ");
        let (whole, fraction) = text.split_once(mark).map_or((&*text, None), |(whole, rest)| (whole, Some(rest)));
        let whole = match self.thousands.filter(|separator| is_grouped(whole, *separator)) {
            Some(separator) => whole.replace(separator, ""),
            None if whole.contains('.') => return None,
            None => whole.into(),
        };
        Some(fraction.map_or(whole.clone(), |fraction| format!("{whole}.{fraction}")).into())
    }

    /// The text in ISO 8601, if it starts as the date format says. Otherwise it may be in ISO 8601 already.
    pub fn moment<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.date_format.as_ref().and_then(|format| iso(text, format.iter())).map_or(text.into(), Cow::Owned)
    }

    /// The type of a value that is not a number, if it is written in that type's full form.
    pub fn worded(&self, text: &str) -> Option<Type> {
        let text = self.moment(text);
        let ty = match text.as_bytes() {
            _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => Type::Boolean,
            [_, _, _, _, b'-', _, _, b'-', _, _] => Type::Date,
            [_, _, _, _, b'-', _, _, b'-', ..] if Value::names_offset(&text) => Type::TimestampTz,
            [_, _, _, _, b'-', _, _, b'-', ..] => Type::Timestamp,
            [_, _, b':', _, _, b':', _, _, fraction @ ..] if fraction.iter().all(|c| b".0123456789".contains(c)) => {
                Type::Time
            }
            bytes if bytes.len() == 36 => Type::Uuid,
            _ => return None,
        };
        Value::parse(&text, ty).is_ok().then_some(ty)
    }

    pub fn lookalike(&self, text: &str) -> Option<Lookalike> {
        let spreadsheet_error = text.starts_with('#') && text.ends_with(['!', '?']);
        if spreadsheet_error || USUAL_NULLS.iter().any(|marker| marker.eq_ignore_ascii_case(text)) {
            Some(Lookalike::Null)
        } else if labels_total(text) {
            Some(Lookalike::Total)
        } else if is_oddly_negative(text) {
            Some(Lookalike::Negative)
        } else if evident_mark(text).is_some() || is_grouped(text, ',') || is_grouped(text, '.') {
            (!self.numbers_stated).then_some(Lookalike::Number)
        } else if self.thousands.is_none() && spaced_grouping(text).is_some() {
            Some(Lookalike::Number)
        } else if date_formats(text).next().is_some() {
            Some(Lookalike::Date)
        } else {
            // If other digits would do, in any notation, the form is right.
            let ones = text.replace(|c: char| c.is_ascii_digit(), "1");
            let is_moment = |text| self.worded(text).is_some_and(|ty| is_dated(ty) || ty == Type::Time);
            let well_formed = is_moment(&ones) || date_formats(&ones).next().is_some();
            (well_formed && !is_moment(text)).then_some(Lookalike::Impossible)
        }
    }
}

impl Lookalike {
    /// What it takes for `text` to be read.
    pub fn advice(self, text: &str) -> String {
        match self {
            Lookalike::Null => format!("if it stands for no value, set null = {text:?}"),
            Lookalike::Impossible => format!("correct it, or {}", Lookalike::Null.advice(text)),
            Lookalike::Total => "if this is a row of totals, remove it".into(),
            Lookalike::Negative => "write a negative number as -1".into(),
            Lookalike::Number if let Some(separator) = spaced_grouping(text) => {
                let decimal = if text.contains(',') { "decimal = \",\" and " } else { "" };
                format!("set {decimal}thousands = \"{separator}\"")
            }
            Lookalike::Number => {
                let only = if text.contains(',') { ',' } else { '.' };
                match evident_mark(text) {
                    Some(',') if text.contains('.') => "set decimal = \",\" and thousands = \".\"".into(),
                    Some('.') if text.contains(',') => "set thousands = \",\"".into(),
                    Some(mark) => format!("set decimal = \"{mark}\""),
                    None => format!("set decimal = \"{only}\" or thousands = \"{only}\" to say what the mark means"),
                }
            }
            Lookalike::Date => {
                let formats = Vec::from_iter(date_formats(text).take(2).map(|format| format!("{format:?}")));
                format!("set date_format = {}", formats.join(" or "))
            }
        }
    }
}

pub fn labels_total(text: &str) -> bool {
    USUAL_TOTALS.iter().any(|label| label.eq_ignore_ascii_case(text.trim_end_matches(':')))
}

pub fn is_dated(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz)
}

fn date_formats(text: &str) -> impl Iterator<Item = &'static str> {
    USUAL_DATES.into_iter().filter(|format| iso(text, StrftimeItems::new(format)).is_some())
}

fn iso<'a>(text: &str, format: impl Iterator<Item = impl std::borrow::Borrow<Item<'a>>>) -> Option<String> {
    let mut parsed = Parsed::new();
    let rest = chrono::format::parse_and_remainder(&mut parsed, text, format).ok()?;
    // `%Y` also takes two digits, which would put 01/02/24 in the year 24.
    let date = parsed.to_naive_date().ok().filter(|date| date.year() >= 100)?;
    if parsed.hour_mod_12().is_none() {
        return (rest.is_empty() || (rest.starts_with([' ', 'T']) && rest.contains(':')))
            .then(|| format!("{date}{rest}"));
    }
    let offset = parsed.offset().and_then(FixedOffset::east_opt).map(|offset| offset.to_string());
    Some(format!("{date} {}{}{rest}", parsed.to_naive_time().ok()?, offset.unwrap_or_default()))
}
