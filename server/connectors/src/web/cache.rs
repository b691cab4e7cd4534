//! Keeps the replies to recent requests. A request's pages are kept and expire together, so old and new never mix.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

use super::reply::Reply;

/// What an entry or a page costs besides its text.
const OVERHEAD: usize = 512;

pub struct Cache {
    room: usize,
    /// With the bytes that they hold.
    entries: Mutex<(LruCache<String, Arc<Entry>>, usize)>,
}

pub struct Entry {
    key: String,
    asked: Instant,
    /// `None` stands for a 404.
    pub pages: Vec<Arc<Option<Reply>>>,
    bytes: usize,
}

impl Entry {
    pub fn new(key: String) -> Entry {
        Entry { bytes: 2 * key.len() + OVERHEAD, key, asked: Instant::now(), pages: Vec::new() }
    }
}

impl Cache {
    pub fn new(room: usize) -> Cache {
        Cache { room, entries: Mutex::new((LruCache::unbounded(), 0)) }
    }

    pub fn get(&self, key: &str, expiry: Duration) -> Option<Arc<Entry>> {
        self.entries.lock().0.get(key).filter(|entry| entry.asked.elapsed() < expiry).cloned()
    }

    /// `None` once the entry would not fit.
    pub fn extended(&self, mut entry: Entry, page: &Arc<Option<Reply>>) -> Option<Entry> {
        entry.bytes +=
            OVERHEAD + page.iter().map(|reply| reply.body.capacity() + reply.url.as_str().len()).sum::<usize>();
        entry.pages.push(page.clone());
        (entry.bytes <= self.room).then_some(entry)
    }

    pub fn put(&self, entry: Entry) {
        let (entries, bytes) = &mut *self.entries.lock();
        *bytes += entry.bytes;
        *bytes -= entries.put(entry.key.clone(), entry.into()).map_or(0, |replaced| replaced.bytes);
        while *bytes > self.room
            && let Some((_, oldest)) = entries.pop_lru()
        {
            *bytes -= oldest.bytes;
        }
    }
}
