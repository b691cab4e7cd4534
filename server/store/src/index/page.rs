//! Searches one page of an index.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{AsArray, BinaryArray, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::UInt64Type;

use super::{Place, shared, word};

/// Evenly spread words fill about one cache line for each bucket.
const WORDS_PER_BUCKET: usize = 8;

pub(super) struct Page {
    /// The bytes that every key begins with.
    shared: Box<[u8]>,
    lowest: u64,
    shift: u32,
    /// Where the words begin that have each value of [`Self::bucket`], and lastly where they end.
    buckets: Box<[u16]>,
    words: ScalarBuffer<u64>,
    places: ScalarBuffer<u64>,
    /// A copy, so that choosing among pages touches none of them.
    pub last: Box<[u8]>,
    keys: BinaryArray,
}

impl TryFrom<RecordBatch> for Page {
    type Error = &'static str;

    fn try_from(batch: RecordBatch) -> Result<Self, Self::Error> {
        let numbers = |column| batch.column(column).as_primitive::<UInt64Type>().values().clone();
        let (keys, words, places) = (batch.column(0).as_binary::<i32>().clone(), numbers(1), numbers(2));
        if words.is_empty() || words.len() > usize::from(u16::MAX) || !words.is_sorted() {
            return Err("not a page of an index");
        }
        let (lowest, span) = (words[0], words[words.len() - 1] - words[0]);
        let bits = (words.len() / WORDS_PER_BUCKET).max(2).next_power_of_two().ilog2();
        let shift = (u64::BITS - span.leading_zeros()).saturating_sub(bits);
        let mut buckets = Vec::with_capacity((span >> shift) as usize + 2);
        for (entry, word) in words.iter().enumerate() {
            buckets.resize(((word - lowest) >> shift) as usize + 1, entry as u16);
        }
        buckets.push(words.len() as u16);
        let (first, last) = (keys.value(0), keys.value(words.len() - 1));
        let (shared, last) = (first[..shared(first, last)].into(), last.into());
        Ok(Page { shared, lowest, shift, buckets: buckets.into(), words, places, last, keys })
    }
}

impl Page {
    pub fn len(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn place(&self, entry: usize) -> Place {
        Place(self.places[entry])
    }

    /// The entries of a whole key.
    #[inline]
    pub fn entries_of(&self, key: &[u8]) -> Range<usize> {
        let Some(rest) = key.strip_prefix(&*self.shared) else { return 0..0 };
        let alike = self.with_word(word(rest));
        // No key begins another, so a word that holds all the rest of this one settles it.
        if rest.len() <= size_of::<u64>() {
            return alike;
        }
        let start = self.first(alike.clone(), |other| other >= key);
        start..self.first(start..alike.end, |other| other > key)
    }

    /// Where the first entry of a key's bucket is noted.
    #[inline]
    pub fn bucket_of(&self, key: &[u8]) -> Option<&u16> {
        self.buckets.get(self.bucket(word(key.strip_prefix(&*self.shared)?)))
    }

    /// Reads the lines that a search of the bucket with this first entry will.
    #[inline]
    pub fn touch(&self, entry: u16) -> u64 {
        let read = |entry: usize| self.words.get(entry).zip(self.places.get(entry)).map_or(0, |(a, b)| a ^ b);
        read(entry.into()) ^ read(usize::from(entry) + WORDS_PER_BUCKET - 1)
    }

    /// The first entry whose key is not below `bound`.
    pub fn seek(&self, bound: &[u8]) -> usize {
        let (head, rest) = bound.split_at(bound.len().min(self.shared.len()));
        match head.cmp(&self.shared) {
            Ordering::Less => 0,
            Ordering::Equal => self.first(self.with_word(word(rest)), |key| key >= bound),
            Ordering::Greater => self.len(),
        }
    }

    /// The entries that have a word or, if none has, the empty range where they would be.
    #[inline]
    fn with_word(&self, word: u64) -> Range<usize> {
        let Some(&[start, end, ..]) = self.buckets.get(self.bucket(word)..) else { return self.len()..self.len() };
        // So that the wait for the places does not follow that for the words.
        std::hint::black_box(self.touch(start));
        let words = &self.words[start.into()..end.into()];
        let before = |count| usize::from(start) + count;
        before(words.partition_point(|other| *other < word))..before(words.partition_point(|other| *other <= word))
    }

    #[inline]
    fn bucket(&self, word: u64) -> usize {
        (word.saturating_sub(self.lowest) >> self.shift) as usize
    }

    /// The first of some entries whose key has reached a point, or their end.
    fn first(&self, Range { mut start, mut end }: Range<usize>, reached: impl Fn(&[u8]) -> bool) -> usize {
        while start < end {
            let middle = start.midpoint(end);
            if reached(self.keys.value(middle)) { end = middle } else { start = middle + 1 }
        }
        start
    }
}
