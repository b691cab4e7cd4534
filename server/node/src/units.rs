//! Sizes and times, as options give them.

use std::time::Duration;

pub(crate) fn parse_size(text: &str) -> Result<usize, String> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    let bytes = shift.zip(number.parse::<usize>().ok()).and_then(|(shift, number)| number.checked_mul(1 << shift));
    bytes.filter(|bytes| *bytes > 0).ok_or("expected a whole number and KB, MB or GB, such as 64MB".into())
}

pub(crate) fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000)];
    let read = |(unit, length): (&str, u64)| Some(u64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * length);
    let milliseconds = units.into_iter().find_map(read).filter(|time| (10..=1000 * 3_600_000).contains(time));
    milliseconds.map(Duration::from_millis).ok_or("expected a whole number and ms, s, m or h, from 10ms to 1000h")
}
