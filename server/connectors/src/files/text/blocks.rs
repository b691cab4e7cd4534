//! Turns a file's bytes into blocks of text that end where a row ends.

use std::io::{Read, Take};
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use keyway_protocol::{Result, SqlState};
use memchr::memchr_iter;

use super::csv::Syntax;
use super::lines::{count_lines, split_line, whole_lines};
use crate::files::file::InputFile;

const BLOCK_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;
const MAX_ROW_BYTES: usize = 64 << 20;

/// A range of a file's bytes that starts and ends between rows.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    pub line: u64,
}

#[derive(Default)]
pub struct Block {
    pub text: String,
    /// The line that it starts on.
    pub line: u64,
}

impl Block {
    /// About how many rows it has.
    pub fn lines_hint(&self) -> usize {
        memchr_iter(b'\n', self.text.as_bytes()).count() + 1
    }

    pub fn line_at(&self, offset: usize) -> u64 {
        self.line + count_lines(&self.text.as_bytes()[..offset])
    }
}

enum Input {
    Plain(Take<Box<dyn Read + Send>>),
    Gzipped(Box<MultiGzDecoder<Take<Box<dyn Read + Send>>>>),
}

pub struct Blocks {
    file: Arc<InputFile>,
    input: Input,
    decoder: Decoder,
    bytes: Vec<u8>,
    /// Text that has been decoded and not handed out.
    pending: Block,
    ended: bool,
    unread: u64,
}

impl Blocks {
    pub fn whole(file: &Arc<InputFile>) -> Result<Self> {
        Blocks::open(file, Span { start: 0, end: file.bytes, line: 1 })
    }

    pub fn open(file: &Arc<InputFile>, span: Span) -> Result<Self> {
        let encoding = file.options.encoding.as_ref().map_or(Ok(UTF_8), |label| {
            let unknown =
                || label.error(format!("{label:?} is not an encoding such as \"windows-1252\" or \"utf-16le\""));
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)
        })?;
        let input = file.read(span.start..span.end)?;
        Ok(Blocks {
            file: file.clone(),
            unread: input.limit(),
            input: if file.gzipped {
                Input::Gzipped(Box::new(MultiGzDecoder::new(input)))
            } else {
                Input::Plain(input)
            },
            // A byte-order mark overrides the encoding. Only UTF-8 is ever read from the middle.
            decoder: if span.start == 0 { encoding.new_decoder() } else { UTF_8.new_decoder_without_bom_handling() },
            bytes: vec![0; if file.gzipped { READ_BYTES } else { READ_BYTES.min(file.bytes as usize + 1) }],
            pending: Block { text: String::new(), line: span.line },
            ended: false,
        })
    }

    /// Whether the text so far is the file's own bytes, so that an offset in one is an offset in the other.
    pub fn is_verbatim(&self) -> bool {
        !self.file.gzipped && self.decoder.encoding() == UTF_8
    }

    /// The bytes of the file that were read since the last call.
    pub fn take_bytes_read(&mut self) -> u64 {
        let unread = match &self.input {
            Input::Plain(input) => input.limit(),
            Input::Gzipped(input) => input.get_ref().limit(),
        };
        std::mem::replace(&mut self.unread, unread) - unread
    }

    /// Passes over everything before a line, whatever quotes it holds, and gives the bytes of text that this was.
    pub fn skip_to(&mut self, line: u64) -> Result<u64> {
        let mut skipped = 0;
        while self.pending.line < line
            && let Some(block) = self.next(None, READ_BYTES)?
        {
            let (mut at, mut reached) = (0, block.line);
            while reached < line && at < block.text.len() {
                (at, reached) = (split_line(&block.text, at).1, reached + 1);
            }
            self.pending.text.insert_str(0, &block.text[at..]);
            (self.pending.line, skipped) = (reached, skipped + at as u64);
        }
        Ok(skipped)
    }

    pub fn next_block(&mut self, syntax: Option<&Syntax>) -> Result<Option<Block>> {
        self.next(syntax, BLOCK_BYTES)
    }

    /// Whole rows of about `size` bytes. Without a syntax, every line is a row.
    pub fn next(&mut self, syntax: Option<&Syntax>, mut size: usize) -> Result<Option<Block>> {
        loop {
            self.pending.text.reserve((size + READ_BYTES).saturating_sub(self.pending.text.len()).min(self.room()));
            while self.pending.text.len() < size && !self.ended {
                self.decode_more()?;
            }
            // The other half of a CRLF may be yet to come.
            let text = self.pending.text.strip_suffix('\r').unwrap_or(&self.pending.text).as_bytes();
            let end = match syntax {
                _ if self.ended => self.pending.text.len(),
                Some(syntax) => syntax.whole_rows(text),
                None => whole_lines(text),
            };
            if end > 0 {
                let rest = Block { text: self.pending.text.split_off(end), line: self.pending.line_at(end) };
                return Ok(Some(std::mem::replace(&mut self.pending, rest)));
            } else if self.ended {
                return Ok(None);
            } else if text.len() >= MAX_ROW_BYTES - 1 {
                let hint = if syntax.is_some() { "; is a quote left open?" } else { "" };
                let message = format!("the row is longer than {} MB{hint}", MAX_ROW_BYTES >> 20);
                return Err(SqlState::LIMIT_EXCEEDED.error(message).context(self.file.line(self.pending.line)));
            }
            size = (self.pending.text.len() * 2).min(MAX_ROW_BYTES);
        }
    }

    /// Keeps thousands of small files from each taking a whole block.
    fn room(&self) -> usize {
        if self.file.gzipped { usize::MAX } else { self.file.bytes as usize }
    }

    fn decode_more(&mut self) -> Result<()> {
        let count = match &mut self.input {
            Input::Plain(input) => input.read(&mut self.bytes),
            Input::Gzipped(input) => input.read(&mut self.bytes),
        };
        let count = count.map_err(|cause| self.file.unreadable(cause))?;
        self.ended = count == 0;
        let text = &mut self.pending.text;
        text.reserve(self.decoder.max_utf8_buffer_length_without_replacement(count).expect("a read is small"));
        match self.decoder.decode_to_string_without_replacement(&self.bytes[..count], text, self.ended).0 {
            DecoderResult::InputEmpty => Ok(()),
            _ => {
                let (name, line) = (self.decoder.encoding().name(), self.pending.line_at(self.pending.text.len()));
                let message = format!("the text is not {name}; name its encoding, as in encoding = \"windows-1252\"");
                Err(SqlState::BAD_FILE.error(message).context(self.file.line(line)))
            }
        }
    }
}
