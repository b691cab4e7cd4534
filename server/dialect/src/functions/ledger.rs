//! Reserves memory for the text that calls build, for as long as that text lives.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use datafusion::arrow::array::{ArrayRef, make_array};
use datafusion::arrow::buffer::Buffer;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use parking_lot::Mutex;

use crate::error::Result;
use crate::value::text_bytes;

/// A result up to this size is not counted.
const SMALL: usize = 16 << 10;

/// So much of a query's text is never refused, so that an ordinary one goes on while others fill the node.
const GRANTED: usize = 4 << 20;

/// Besides a batch for each stream, so many may be on their way to the client.
const IN_TRANSIT: usize = 2;

/// The text of one plan.
#[derive(Debug)]
pub(super) struct Ledger {
    total: MemoryReservation,
    /// How many results of one call are counted. An operator that keeps more has reserved them itself.
    depth: usize,
}

/// The results of one call that are counted, oldest first.
#[derive(Debug, Default)]
pub(super) struct Entries(Mutex<VecDeque<Weak<Entry>>>);

struct Entry {
    ledger: Arc<Ledger>,
    bytes: AtomicUsize,
}

/// One result while it is built. Without a ledger, it counts nothing.
pub(super) struct Tally<'a> {
    books: Option<(&'a Arc<Ledger>, &'a Entries)>,
    entry: Option<Arc<Entry>>,
    counted: usize,
}

/// An array's text, which gives its memory back with its last use.
struct Counted {
    text: Buffer,
    _entry: Arc<Entry>,
}

impl Ledger {
    pub fn new(pool: &Arc<dyn MemoryPool>, streams: usize) -> Ledger {
        Ledger { total: MemoryConsumer::new("Text").register(pool), depth: streams + IN_TRANSIT }
    }
}

impl Entries {
    fn open(&self, ledger: &Arc<Ledger>) -> Arc<Entry> {
        let (mut entries, entry) = (self.0.lock(), Arc::new(Entry { ledger: ledger.clone(), bytes: 0.into() }));
        entries.retain(|entry| entry.strong_count() > 0);
        if entries.len() == ledger.depth {
            entries.pop_front().and_then(|oldest| oldest.upgrade()).inspect(|oldest| oldest.close());
        }
        entries.push_back(Arc::downgrade(&entry));
        entry
    }
}

impl Entry {
    fn close(&self) {
        self.ledger.total.shrink(self.bytes.swap(0, Relaxed));
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.close();
    }
}

impl<'a> Tally<'a> {
    pub fn new(books: Option<(&'a Arc<Ledger>, &'a Entries)>) -> Self {
        Tally { books, entry: None, counted: 0 }
    }

    pub fn minds(&self, bytes: usize) -> bool {
        bytes > SMALL && self.books.is_some()
    }

    /// Follows a growing result, in ever longer steps.
    #[inline]
    pub fn follow(&mut self, bytes: usize) -> Result<()> {
        if bytes > SMALL + self.counted + self.counted / 4 { self.count(bytes) } else { Ok(()) }
    }

    /// Fails if the query has no room for a result of this size.
    pub fn count(&mut self, bytes: usize) -> Result<()> {
        let Some((ledger, entries)) = self.books.filter(|_| bytes > self.counted.max(SMALL)) else { return Ok(()) };
        let more = bytes - self.counted;
        match ledger.total.size() + more {
            ..=GRANTED => ledger.total.grow(more),
            _ => ledger.total.try_grow(more)?,
        }
        self.entry.get_or_insert_with(|| entries.open(ledger)).bytes.fetch_add(more, Relaxed);
        self.counted = bytes;
        Ok(())
    }

    /// The result, whose text stays counted until it is dropped.
    #[allow(unsafe_code)]
    pub fn settle(mut self, result: ArrayRef) -> Result<ArrayRef> {
        if self.books.is_some() {
            self.count(text_bytes(&result))?;
        }
        let Some(entry) = self.entry else { return Ok(result) };
        let data = result.to_data();
        let [ends, text] = data.buffers() else { return Ok(result) };
        let buffers =
            vec![ends.clone(), bytes::Bytes::from_owner(Counted { text: text.clone(), _entry: entry }).into()];
        // SAFETY: these are the very bytes of a valid array.
        Ok(make_array(unsafe { data.into_builder().buffers(buffers).build_unchecked() }))
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}
