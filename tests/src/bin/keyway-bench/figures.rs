//! How every part takes a time, sums its times up and gives its verdict.

use std::time::{Duration, Instant};

pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let (began, outcome) = (Instant::now(), work());
    (began.elapsed(), outcome)
}

/// Of an even number, the greater of the two in the middle.
pub fn median<T: Copy + PartialOrd>(mut times: Vec<T>) -> T {
    times.sort_by(|one, other| one.partial_cmp(other).expect("a time is a number"));
    times[times.len() / 2]
}

pub fn met(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "NO" }
}
