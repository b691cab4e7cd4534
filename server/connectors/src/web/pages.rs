//! Follows a request from page to page, to its last or to an error.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use keyway_catalog::definition::Paging;
use keyway_protocol::{Result, SqlState};
use url::Url;

use super::cache::Entry;
use super::failed;
use super::layout::Layout;
use super::reply::{Node, Path, Reply};
use super::urls::set_parameter;
use crate::cells::shown;
use crate::workers::blocking;

struct Listing<F> {
    layout: Arc<Layout>,
    read: F,
    next: Option<Url>,
    /// Counts the page that is being read.
    pages: u32,
    rows: u64,
    /// As it was last told. Some services tell it only on the first page.
    total: Option<u64>,
    /// Digests of the URLs, and of the pages' rows.
    seen: HashSet<blake3::Hash>,
    cached: Option<Arc<Entry>>,
    to_cache: Option<Entry>,
}

/// What `read` makes of the rows of each page. A page is asked for when it is polled.
pub fn pages<T, F>(layout: Arc<Layout>, mut url: Url, read: F) -> BoxStream<'static, Result<T>>
where
    T: Send + 'static,
    F: Fn(&[Node]) -> Result<T> + Send + 'static,
{
    let endpoint = &layout.endpoint;
    if let Paging::Page { parameter, first } | Paging::Offset { parameter, first } = &endpoint.paging {
        set_parameter(&mut url, parameter, &first.to_string());
    }
    let key = (endpoint.cache > 0).then(|| format!("{url} {endpoint:?}"));
    let cached = key.as_ref().and_then(|key| layout.service.cache.get(key, Duration::from_secs(endpoint.cache.into())));
    let to_cache = key.filter(|_| cached.is_none()).map(Entry::new);
    let (pages, rows, total, seen) = Default::default();
    let listing = Listing { layout, read, next: Some(url), pages, rows, total, seen, cached, to_cache };
    stream::try_unfold(listing, async |mut listing| {
        let Some(url) = listing.next.take() else { return Ok(None) };
        listing.pages += 1;
        let number = listing.pages;
        listing.turn(url).await.map(Some).map_err(|error| error.context(format_args!("page {number}")))
    })
    .boxed()
}

impl<T: Send + 'static, F: Fn(&[Node]) -> Result<T> + Send + 'static> Listing<F> {
    async fn turn(mut self, url: Url) -> Result<(T, Self)> {
        let (service, max_pages) = (self.layout.service.clone(), self.layout.endpoint.max_pages);
        if self.pages > max_pages {
            return Err(
                SqlState::LIMIT_EXCEEDED.error(format!("there are more than {max_pages} pages; raise max_pages"))
            );
        } else if !self.seen.insert(blake3::hash(url.as_str().as_bytes())) {
            return Err(failed("the pages go round in a loop: this one has been asked for before"));
        }
        let reply = match self.cached.as_ref().and_then(|entry| entry.pages.get(self.pages as usize - 1)).cloned() {
            Some(reply) => reply,
            None => Arc::new(service.get(&url).await?),
        };
        self.to_cache = self.to_cache.take().and_then(|entry| service.cache.extended(entry, &reply));
        let is_heavy = reply.iter().any(Reply::is_heavy);
        let work = move || {
            let made = self.take(url, (*reply).as_ref())?;
            if let Some(total) = self.total.filter(|total| self.next.is_none() && self.rows < *total) {
                return Err(failed(format!("the pages end after {} of {total} rows", self.rows)));
            }
            self.to_cache.take_if(|_| self.next.is_none()).into_iter().for_each(|entry| service.cache.put(entry));
            Ok((made, self))
        };
        if is_heavy { blocking(work).await } else { work() }
    }

    fn take(&mut self, url: Url, reply: Option<&Reply>) -> Result<T> {
        let layout = self.layout.clone();
        let (endpoint, advice) = (&layout.endpoint, "if that means no rows, set not_found = \"empty\"");
        let reply = match reply {
            Some(reply) if !reply.has_no_content => reply,
            None if self.pages > 1 => return Err(failed("the service answers 404 Not Found")),
            None if !endpoint.may_be_absent => {
                return Err(failed(format!("the service answers 404 Not Found; {advice}")));
            }
            _ => return (self.read)(&[]),
        };
        reply.parse(endpoint.is_xml, |root| {
            let rows = root.rows(&layout.rows)?.or_else(|| endpoint.may_be_absent.then(Vec::new)).ok_or_else(|| {
                let path = endpoint.rows.as_ref().map_or("its root", |path| path);
                failed(format!("the reply has nothing at {path}; {advice}"))
            })?;
            self.rows += rows.len() as u64;
            self.next = self.after(url, reply, root, rows.is_empty())?;
            if (self.pages > 1 || self.next.is_some()) && !rows.is_empty() && !self.seen.insert(digest(&rows)) {
                return Err(failed(
                    "the pages go round in a loop: this one has the rows of an earlier one; check `paging`",
                ));
            }
            (self.read)(&rows)
        })
    }

    /// The page that follows.
    fn after(&mut self, mut url: Url, reply: &Reply, root: &Node, is_empty: bool) -> Result<Option<Url>> {
        let text = |path: &Option<Path>| -> Result<_> {
            let cell = path.as_ref().map(|path| root.value(path)).transpose()?.flatten();
            Ok(cell.filter(|cell| !cell.is_blank()).map(|cell| cell.text.trim().to_owned()))
        };
        let count =
            |text: String| text.parse::<u64>().map_err(|_| failed(format!("the total {} is no count", shown(&text))));
        self.total = text(&self.layout.total)?.map(count).transpose()?.or(self.total);
        if let Some(path) = self.layout.endpoint.total.as_ref().filter(|_| self.total.is_none() && !is_empty) {
            return Err(failed(format!("the reply has no total at {path}")));
        }
        let link = |link: &str| reply.url.join(link).map_err(|why| failed(format!("the next link is no URL: {why}")));
        let with = |name: &str, value: String| {
            set_parameter(&mut url, name, &value);
            url
        };
        Ok(match &self.layout.endpoint.paging {
            Paging::Never => None,
            Paging::Link => reply.next.as_deref().map(link).transpose()?,
            Paging::Next(_) => text(&self.layout.onward)?.as_deref().map(link).transpose()?,
            Paging::Cursor { parameter, .. } => text(&self.layout.onward)?.map(|cursor| with(parameter, cursor)),
            _ if is_empty || self.total.is_some_and(|total| self.rows >= total) => None,
            Paging::Page { parameter, first } => {
                Some(with(parameter, (u64::from(*first) + u64::from(self.pages)).to_string()))
            }
            Paging::Offset { parameter, first } => Some(with(parameter, (u64::from(*first) + self.rows).to_string())),
        })
    }
}

fn digest(rows: &[Node]) -> blake3::Hash {
    let mut digest = blake3::Hasher::new();
    // The hasher is quick only on long pieces.
    let mut piece = Vec::new();
    for row in rows {
        piece.extend_from_slice(row.text().as_bytes());
        piece.push(0);
        if piece.len() >= 64 << 10 {
            digest.update(&piece);
            piece.clear();
        }
    }
    digest.update(&piece).finalize()
}
