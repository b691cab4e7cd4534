//! Cuts input into statements and backslash commands, as its lines arrive.

use std::io::{BufRead, BufReader, Read};

use keyway::routing::{MAX_STATEMENT, split};
use keyway_protocol::{Error, SqlState};

use super::Stop;

pub struct Step {
    pub text: String,
    pub is_command: bool,
    /// The line of the input that it starts on.
    pub line: usize,
}

pub struct Steps<'a> {
    pub list: Vec<Step>,
    /// The input's name, if its line numbers are worth showing.
    pub source: Option<&'a str>,
}

#[derive(Default)]
pub struct Script {
    /// Whole lines that are not yet part of a step.
    pending: String,
    /// The lines before `pending`.
    lines: usize,
    ready: Vec<Step>,
}

impl Script {
    /// Takes one line, without its line feed.
    pub fn push(&mut self, line: &str) {
        if line.trim_start().starts_with('\\') && !self.is_in_quotes() {
            let number = self.lines + self.pending.matches('\n').count() + 1;
            self.ready.push(Step { text: line.into(), is_command: true, line: number });
        } else {
            self.pending.push_str(line);
        }
        self.pending.push('\n');
    }

    fn is_in_quotes(&mut self) -> bool {
        self.cut();
        !split(&format!("{};", self.pending)).1.is_empty()
    }

    /// The steps that are complete.
    pub fn take(&mut self) -> Vec<Step> {
        self.cut();
        std::mem::take(&mut self.ready)
    }

    /// After [`Self::take`], whether a statement has begun and not ended.
    pub fn is_unfinished(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The steps that are left at the end of the input, where a statement needs no semicolon.
    pub fn finish(mut self) -> Vec<Step> {
        let mut steps = self.take();
        let text = self.pending.trim_end().to_owned();
        steps.extend(self.is_unfinished().then_some(Step { text, is_command: false, line: self.lines + 1 }));
        steps
    }

    fn cut(&mut self) {
        let (statements, rest) = split(&self.pending);
        let mut counted = 0;
        let mut lines_before = |piece: &str| {
            let start = piece.as_ptr().addr() - self.pending.as_ptr().addr();
            self.lines += self.pending[std::mem::replace(&mut counted, start)..start].matches('\n').count();
            self.lines
        };
        for text in statements {
            self.ready.push(Step { text: text.into(), is_command: false, line: lines_before(text) + 1 });
        }
        lines_before(rest);
        self.pending = rest.into();
    }
}

/// Runs each step as soon as it is complete, so a program can feed statements through a pipe and await each result.
pub fn read(
    input: impl Read,
    source: Option<&str>,
    mut run: impl FnMut(Steps) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let (mut input, mut script, mut bytes) =
        (BufReader::with_capacity(256 << 10, input), Script::default(), Vec::new());
    let name = source.unwrap_or("-c");
    for number in 1.. {
        bytes.clear();
        let read = input.by_ref().take(MAX_STATEMENT as u64 + 1).read_until(b'\n', &mut bytes);
        if read.map_err(|cause| Error::io(name, cause))? == 0 {
            break;
        }
        let refusal = |state: SqlState, cause: String| state.error(format!("{name}, line {number}: {cause}"));
        if bytes.len().max(script.pending.len().saturating_sub(input.capacity())) > MAX_STATEMENT {
            run(Steps { list: script.take(), source })?;
            if bytes.len().max(script.pending.len()) > MAX_STATEMENT {
                let cause = format!("a line or a statement is over the limit of {MAX_STATEMENT} bytes");
                return Err(refusal(SqlState::LIMIT_EXCEEDED, cause).into());
            }
        }
        let line =
            std::str::from_utf8(&bytes).map_err(|_| refusal(SqlState::BAD_FILE, "the text is not UTF-8".into()))?;
        let line = line.strip_prefix('\u{feff}').filter(|_| number == 1).unwrap_or(line);
        script.push(line.strip_suffix('\n').unwrap_or(line));
        // Cutting reads an unfinished statement from its start, so it waits until no more lines are at hand.
        if !input.buffer().contains(&b'\n') {
            run(Steps { list: script.take(), source })?;
        }
    }
    run(Steps { list: script.finish(), source })
}
