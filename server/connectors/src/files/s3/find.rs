//! Finds the objects that a key, a glob or a folder names, by the rules for local files.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use keyway_catalog::definition::Files;
use keyway_protocol::{Result, SqlState};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::request::{Request, step};
use super::{Bucket, Object};
use crate::files::file::Content;
use crate::files::listing::{Found, WILDCARDS, is_bookkeeping, is_hidden, is_leftover, spelled_folders};

const MAX_KEYS: usize = 1_000_000;
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// A path below a prefix.
struct Search {
    client: AmazonS3,
    url: String,
    prefix: String,
    path: String,
    glob: Option<Pattern>,
}

pub fn find(bucket: &Arc<Bucket>, prefix: &str, given: &str, source: &Files) -> Result<Found> {
    let path = Vec::from_iter(given.split('/').filter(|name| !["", "."].contains(name))).join("/");
    let key = Key::parse(format!("{prefix}{path}")).map_err(|error| source.path.error(error))?;
    let glob = path
        .contains(WILDCARDS)
        .then(|| Pattern::new(&path))
        .transpose()
        .map_err(|error| source.path.error(error.msg))?;
    let (url, is_glob) = (bucket.url(key.as_ref()), glob.is_some());
    let may_be_file = !is_glob && !path.is_empty() && !given.ends_with('/');
    let search =
        Search { client: bucket.renewed_client()?, url: url.clone(), prefix: prefix.into(), path: path.clone(), glob };
    let (objects, is_file) = Request::start(async move {
        // One file needs no permission to list the bucket.
        let head = if may_be_file { search.head(&key).await? } else { None };
        match head {
            Some(object) if !is_folder_marker(&object) => Ok((vec![object], true)),
            _ => Ok((search.matches().await?, false)),
        }
    })?
    .wait()?;
    if objects.is_empty() {
        return Err(source.path.error(format!("no file matches {url}")));
    }
    let base = if is_file || is_glob { spelled_folders(&path, is_glob) } else { &path };
    let file = |meta: ObjectMeta| {
        (bucket.url(meta.location.as_ref()).into(), Content::Remote(Arc::new(Object::listed(bucket.clone(), meta))))
    };
    let (root, base) = (bucket.url(prefix).into(), bucket.url(&format!("{prefix}{base}")).into());
    Ok(Found { root, base, files: objects.into_iter().map(file).collect() })
}

/// Consoles make a folder as an empty object whose key ends in a slash, which the library takes off.
fn is_folder_marker(object: &ObjectMeta) -> bool {
    let is_extension = |end: &str| end.starts_with(char::is_alphabetic) && end.chars().all(char::is_alphanumeric);
    object.size == 0 && !object.location.extension().is_some_and(is_extension)
}

impl Search {
    async fn head(&self, key: &Key) -> Result<Option<ObjectMeta>> {
        // Where a listing is allowed only below the key, the key itself is forbidden.
        let head = async {
            match self.client.head(key).await {
                Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => Ok(None),
                other => other.map(Some),
            }
        };
        step(&self.url, head).await
    }

    async fn matches(&self) -> Result<Vec<ObjectMeta>> {
        let mut objects = Vec::new();
        let folders = match self.path.find(WILDCARDS) {
            // Only the folders that match are entered, if the glob ends at their level.
            Some(wildcard) => {
                let is_shallow = !self.path[wildcard..].contains('/') && !self.path.contains("**");
                self.list(&format!("{}{}", self.prefix, &self.path[..wildcard]), is_shallow, &mut objects).await?
            }
            None => vec![format!("{}{}", self.prefix, self.path)],
        };
        for folder in folders.iter().map(|folder| folder.trim_end_matches('/')) {
            if self.glob.is_none() || folder.strip_prefix(&self.prefix).is_some_and(|path| self.names(path)) {
                self.list(format!("{folder}/").trim_start_matches('/'), false, &mut objects).await?;
            }
        }
        let parents = objects.iter().filter_map(|object| Some(object.location.as_ref().rsplit_once('/')?.0.to_owned()));
        let parents = HashSet::<String>::from_iter(parents);
        objects.retain(|object| {
            let key = object.location.as_ref();
            let is_folder = is_folder_marker(object) || (object.size == 0 && parents.contains(key));
            !is_folder && key.strip_prefix(&self.prefix).is_some_and(|path| self.wants(path))
        });
        Ok(objects)
    }

    /// Adds the objects whose keys start with `start`. A `shallow` listing gives the folders instead of entering them.
    async fn list(&self, start: &str, shallow: bool, objects: &mut Vec<ObjectMeta>) -> Result<Vec<String>> {
        let (mut folders, mut page_token) = (Vec::new(), None);
        loop {
            let options =
                PaginatedListOptions { delimiter: shallow.then(|| "/".into()), page_token, ..Default::default() };
            let page =
                step(&self.url, self.client.list_paginated(Some(start).filter(|it| !it.is_empty()), options)).await?;
            objects.extend(page.result.objects);
            folders.extend(page.result.common_prefixes.into_iter().map(String::from));
            if objects.len() + folders.len() > MAX_KEYS {
                let message = format!("more than {MAX_KEYS} keys start as the path does; spell out more of it");
                return Err(SqlState::LIMIT_EXCEEDED.error(message).context(&self.url));
            }
            page_token = page.page_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                return Ok(folders);
            }
        }
    }

    fn names(&self, path: &str) -> bool {
        let matches = |glob: &Pattern| glob.matches_with(path, MATCHING) && !path.split('/').any(is_bookkeeping);
        path == self.path || self.glob.as_ref().is_some_and(matches)
    }

    /// Whether a file is named, or lies in a folder that is.
    fn wants(&self, path: &str) -> bool {
        let is_leftover = |path: &str| is_leftover(Path::new(path));
        let folders = path.match_indices('/').map(|(end, _)| (&path[..end], &path[end + 1..]));
        let mut folders = folders.chain(self.path.is_empty().then_some(("", path)));
        (self.names(path) && (!is_leftover(path) || is_leftover(&self.path)))
            || (!is_leftover(path)
                && folders.any(|(folder, rest)| self.names(folder) && !rest.split('/').any(is_hidden)))
    }
}
