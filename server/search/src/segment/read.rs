//! Finds a query's matches in a segment.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tantivy::directory::OwnedBytes;
use tantivy::index::SegmentId;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption::{WithFreqs, WithFreqsAndPositions};
use tantivy::{DocSet, Index, InvertedIndexReader, SegmentReader, TERMINATED};

use super::files::Files;
use super::{ABSENT, FIELD, LENGTHS};
use crate::parse::Condition;
use crate::query::{Occurrences, Query, Term};

pub struct Segment {
    terms: Arc<InvertedIndexReader>,
    lengths: OwnedBytes,
}

impl Segment {
    /// The files must be as they were written.
    pub fn open(files: impl Iterator<Item = (String, Bytes)>) -> io::Result<Segment> {
        let files = Files::new(files);
        let lengths = files.named(LENGTHS).ok_or(io::ErrorKind::NotFound)?.clone();
        let terms = Index::open(files).and_then(|index| {
            let meta = index.new_segment_meta(SegmentId::generate_random(), lengths.len() as u32 / 4);
            SegmentReader::open(&index.segment(meta))?.inverted_index(FIELD)
        });
        Ok(Segment { terms: terms.map_err(io::Error::other)?, lengths })
    }

    pub fn search<'a>(&'a self, query: &'a Query) -> io::Result<Hits<'a>> {
        let postings = |term: &Term| {
            let detail = if term.has_neighbours { WithFreqsAndPositions } else { WithFreqs };
            let found = self.terms.terms().get(&term.text)?;
            found.map(|found| self.terms.read_postings_from_terminfo(&found, detail)).transpose()
        };
        Ok(Hits {
            query,
            lengths: self.lengths.as_chunks().0,
            postings: query.terms.iter().map(postings).collect::<io::Result<_>>()?,
            found: vec![Occurrences::default(); query.terms.len()],
        })
    }
}

/// Moves through a segment's matches, and only ever forwards.
pub struct Hits<'a> {
    query: &'a Query,
    lengths: &'a [[u8; 4]],
    /// For each of the query's terms that some text has.
    postings: Vec<Option<SegmentPostings>>,
    found: Vec<Occurrences>,
}

impl Hits<'_> {
    /// Gives `visit` the number and the rank of each match among some texts, which follow all that were asked for.
    #[inline]
    pub fn among(&mut self, texts: Range<u32>, mut visit: impl FnMut(u32, f64)) {
        let (query, mut text) = (self.query, texts.start);
        while text < texts.end {
            let earliest = self.earliest(&query.condition, text);
            if earliest > text {
                text = earliest;
                continue;
            }
            let length = u32::from_le_bytes(self.lengths[text as usize]);
            self.read(text);
            if length != ABSENT && query.holds(&self.found) {
                visit(text, query.rank(&self.found, length));
            }
            text += 1;
        }
    }

    /// No text from `from` up to this one can meet the condition.
    fn earliest(&mut self, condition: &Condition, from: u32) -> u32 {
        match condition {
            Condition::Phrase(number) => {
                let terms = self.query.phrases[*number].terms.iter();
                terms.fold(from, |latest, term| latest.max(seek(&mut self.postings[*term], from)))
            }
            Condition::Not(_) => from,
            Condition::All(parts) => parts.iter().fold(from, |latest, part| latest.max(self.earliest(part, from))),
            Condition::Any(parts) => parts.iter().fold(TERMINATED, |first, part| first.min(self.earliest(part, from))),
        }
    }

    fn read(&mut self, text: u32) {
        for ((postings, found), term) in self.postings.iter_mut().zip(&mut self.found).zip(&self.query.terms) {
            found.count = 0;
            found.positions.clear();
            if seek(postings, text) == text
                && let Some(postings) = postings
            {
                found.count = postings.term_freq();
                if term.has_neighbours {
                    postings.positions(&mut found.positions);
                }
            }
        }
    }
}

/// The first text from `from` on that has a term.
#[inline]
fn seek(postings: &mut Option<SegmentPostings>, from: u32) -> u32 {
    match postings {
        None => TERMINATED,
        Some(postings) if postings.doc() >= from => postings.doc(),
        Some(postings) => match postings.advance() {
            next if next >= from => next,
            _ => postings.seek(from),
        },
    }
}
