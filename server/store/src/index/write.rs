//! Writes an index from keys in order.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, RecordBatch, UInt64Array};
use keyway_catalog::manifest::StoredFile;

use super::{Place, SCHEMA, shared, word};
use crate::{BATCH_BYTES, FileWriter};

/// An entry's offset, word and place.
const ENTRY_BYTES: usize = 20;

pub struct IndexWriter<W: Write> {
    file: FileWriter<W>,
    keys: BinaryBuilder,
    places: Vec<u64>,
}

impl<W: Write> IndexWriter<W> {
    pub fn new(out: W) -> io::Result<Self> {
        Ok(IndexWriter { file: FileWriter::new(out, &SCHEMA)?, keys: BinaryBuilder::new(), places: Vec::new() })
    }

    /// Adds one row. Rows come in the order of their encoded keys, and then of their places.
    pub fn push(&mut self, key: &[u8], row: Place) -> io::Result<()> {
        if let Some(last) = self.places.last_mut()
            && (Place(*last).batch(), Place(*last).rows().end) == (row.batch(), row.rows().start)
            && let [.., start, _] = self.keys.offsets_slice()
            && self.keys.values_slice()[*start as usize..] == *key
        {
            *last += 1;
            return Ok(());
        }
        if self.keys.values_slice().len() + self.places.len() * ENTRY_BYTES >= BATCH_BYTES {
            self.end_page()?;
        }
        self.keys.append_value(key);
        self.places.push(row.0);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<(StoredFile, W)> {
        if !self.places.is_empty() {
            self.end_page()?;
        }
        self.file.finish()
    }

    fn end_page(&mut self) -> io::Result<()> {
        let (keys, places) = (self.keys.finish(), std::mem::take(&mut self.places));
        let shared = shared(keys.value(0), keys.value(places.len() - 1));
        let words = UInt64Array::from_iter_values(keys.iter().flatten().map(|key| word(&key[shared..])));
        let columns: Vec<ArrayRef> = vec![Arc::new(keys), Arc::new(words), Arc::new(UInt64Array::from(places))];
        self.file.write(&RecordBatch::try_new(SCHEMA.clone(), columns).map_err(io::Error::other)?).map(drop)
    }
}
