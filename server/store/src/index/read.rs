//! Finds the places of a range of keys in an index.

use std::ops::Range;
use std::path::PathBuf;

use keyway_catalog::manifest::StoredFile;
use keyway_protocol::Result;
use keyway_protocol::key::KeyRange;

use super::SCHEMA;
use super::page::Page;
use crate::file::MappedFile;

pub(crate) struct Index(MappedFile<Page>);

/// A row, as its batch and its place in that batch.
type Row = (u32, u32);

impl Index {
    pub fn open(path: PathBuf, file: &StoredFile) -> Result<Self> {
        MappedFile::open(path, file, SCHEMA.clone()).map(Index)
    }

    /// Gives `visit` the batch and rows of each entry in the range for as long as it returns true, and says if it did.
    #[inline]
    pub fn visit(&self, keys: &KeyRange, mut visit: impl FnMut(u32, Range<u32>) -> bool) -> Result<bool> {
        for number in self.page_for(keys.start())?..self.0.batches() {
            let page = self.0.batch(number)?;
            let entries = match keys.is_one_key() {
                true => page.entries_of(keys.start()),
                false => page.seek(keys.start())..page.seek(keys.end()),
            };
            let goes_on = entries.end == page.len();
            if !entries.map(|entry| page.place(entry)).all(|place| visit(place.batch(), place.rows())) {
                return Ok(false);
            }
            if !goes_on {
                break;
            }
        }
        Ok(true)
    }

    /// Has the processor fetch the entries of many keys at once, which searches one after the other would not.
    pub fn prefetch<'a>(keys: impl Iterator<Item = (&'a Index, &'a [u8])>) {
        let find = |(index, key): (&'a Index, _)| {
            let number = index.page_for(key).ok().filter(|number| *number < index.0.batches())?;
            index.0.batch(number).ok().and_then(|page| Some((page, page.bucket_of(key)?)))
        };
        let buckets = Vec::from_iter(keys.filter_map(find));
        std::hint::black_box(buckets.iter().fold(0, |sum, (_, entry)| sum ^ **entry));
        std::hint::black_box(buckets.iter().fold(0, |sum, (page, entry)| sum ^ page.touch(**entry)));
    }

    /// In the index that rows are sorted by: the first row whose key is not below `bound`, if there is one.
    pub fn first_row(&self, bound: &[u8]) -> Result<Option<Row>> {
        if self.0.batches() == 0 {
            return Ok(None);
        }
        let page = self.0.batch(self.page_for(bound)?)?;
        let entry = Some(page.seek(bound)).filter(|entry| *entry < page.len());
        Ok(entry.map(|entry| page.place(entry)).map(|place| (place.batch(), place.rows().start)))
    }

    /// The first page with a key that is not below `bound`, or else the last page.
    #[inline]
    fn page_for(&self, bound: &[u8]) -> Result<u32> {
        let (mut low, mut high) = (0, self.0.batches().saturating_sub(1));
        while low < high {
            let middle = low.midpoint(high);
            if *self.0.batch(middle)?.last < *bound { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }
}
