//! Reads one version of an object, in ranges.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use keyway_protocol::{Result, SqlState};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::request::{Request, step};
use super::{Bucket, split};
use crate::Leaf;
use crate::files::file::CHANGED;

/// Enough for the look at a file's top, and for a query with a small limit.
const FIRST_BYTES: u64 = 256 << 10;
const MOST_BYTES: u64 = 8 << 20;
/// The ranges of a download that are under way at once, past its first megabytes.
const AHEAD: usize = 3;

pub struct Object {
    bucket: Arc<Bucket>,
    key: Path,
    pub bytes: u64,
    /// Its ETag in quotes or, in a store without them, the second at which it was written.
    version: String,
}

fn version(meta: &ObjectMeta) -> String {
    match meta.e_tag.as_deref().map(|tag| tag.trim_matches('"')).filter(|tag| !tag.is_empty()) {
        Some(tag) => format!("\"{tag}\""),
        None => meta.last_modified.timestamp().to_string(),
    }
}

impl Object {
    pub fn listed(bucket: Arc<Bucket>, meta: ObjectMeta) -> Object {
        Object { bucket, version: version(&meta), bytes: meta.size, key: meta.location }
    }

    /// The version that was listed, without another request.
    pub fn of_leaf(bucket: Arc<Bucket>, leaf: &Leaf) -> Result<Object> {
        let object = || {
            let (bytes, version) = leaf.stamp.as_ref()?.split_once(' ')?;
            let key = Path::parse(split(&leaf.name)?.1).ok()?;
            Some(Object { bucket, key, bytes: bytes.parse().ok()?, version: version.into() })
        };
        object().ok_or_else(|| SqlState::SOURCE_FAILED.error(format!("{} was not listed", leaf.name)))
    }

    pub fn stamp(&self) -> String {
        format!("{} {}", self.bytes, self.version)
    }

    /// Starts to fetch a range that is within the object, and is not empty.
    pub fn fetch(self: &Arc<Self>, range: Range<u64>) -> Result<Request<Bytes>> {
        let (object, client) = (self.clone(), self.bucket.client()?);
        Request::start(async move {
            let (url, length) = (object.bucket.url(object.key.as_ref()), (range.end - range.start) as usize);
            let if_match = object.version.starts_with('"').then(|| object.version.clone());
            let options = GetOptions { range: Some(range.into()), if_match: if_match.clone(), ..GetOptions::default() };
            let mut reply = step(&url, client.get_opts(&object.key, options)).await?;
            // Not every store heeds If-Match.
            reply.meta.e_tag.take_if(|_| if_match.is_none());
            if (reply.meta.size, version(&reply.meta)) != (object.bytes, object.version.clone()) {
                return Err(SqlState::BAD_FILE.error(CHANGED).context(url));
            }
            let (mut body, mut bytes) = (reply.into_stream(), Vec::with_capacity(length));
            while let Some(more) = step(&url, body.try_next()).await?.filter(|_| bytes.len() <= length) {
                bytes.extend_from_slice(&more);
            }
            match bytes.len() == length {
                true => Ok(bytes.into()),
                false => Err(SqlState::SOURCE_UNAVAILABLE.error("the store's reply is cut short").context(url)),
            }
        })
    }
}

/// A stream of bytes that asks for more at a time, and further ahead, the longer it is read.
pub struct Download {
    object: Arc<Object>,
    /// What has not been asked for.
    rest: Range<u64>,
    size: u64,
    requests: VecDeque<Request<Bytes>>,
    bytes: Bytes,
}

impl Download {
    pub fn new(object: Arc<Object>, rest: Range<u64>) -> Download {
        Download { object, rest, size: FIRST_BYTES, requests: VecDeque::new(), bytes: Bytes::new() }
    }

    fn next(&mut self) -> Result<Bytes> {
        let ahead = if self.size < MOST_BYTES { 1 } else { AHEAD };
        while self.requests.len() < ahead && !self.rest.is_empty() {
            let end = self.rest.end.min(self.rest.start + self.size);
            self.requests.push_back(self.object.fetch(self.rest.start..end)?);
            (self.rest.start, self.size) = (end, MOST_BYTES.min(self.size * 6));
        }
        self.requests.pop_front().map_or(Ok(Bytes::new()), Request::wait)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.is_empty() {
            self.bytes = self.next().map_err(io::Error::other)?;
        }
        (&mut self.bytes).reader().read(buffer)
    }
}
