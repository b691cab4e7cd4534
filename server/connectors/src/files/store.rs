//! Where files are: on this machine, or in an S3-compatible store.

use std::path::PathBuf;
use std::sync::Arc;

use keyway_catalog::definition::Files;
use keyway_protocol::Result;

use super::file::{Content, InputFile};
use super::s3::{self, Bucket, Object};
use super::{listing, local};
use crate::manifest::{Behaviour, Manifest, Operation, Property};
use crate::{Leaf, Settings};

pub static LOCAL: Manifest = Manifest {
    name: "file",
    schemes: &["file"],
    properties: &[],
    behaviours: &[Behaviour::DetectsChange],
    operations: &[Operation::Project, Operation::Limit],
};

pub static S3: Manifest = Manifest {
    name: "s3",
    schemes: &["s3"],
    properties: &[
        Property::optional("region", "The bucket's region"),
        Property::optional("endpoint", "The URL of a store other than Amazon's"),
        Property::secret("access_key_id", "Without it, the environment's credentials are used"),
        Property::secret("secret_access_key", "The secret of access_key_id"),
        Property::secret("session_token", "The token of temporary keys"),
        Property::optional("anonymous", "true reads a public bucket without credentials"),
    ],
    ..LOCAL
};

pub enum Store {
    /// A source's path says where it is.
    Anywhere,
    Folder(PathBuf),
    /// With the prefix of the keys, which is empty or ends in a slash.
    Bucket(Arc<Bucket>, String),
}

impl Store {
    pub fn new(settings: Settings) -> Result<Store> {
        let (scheme, path) = settings.url().split_once(':').unwrap_or_default();
        if !scheme.eq_ignore_ascii_case(S3.name) {
            return Ok(Store::Folder(settings.path(path.strip_prefix("//").unwrap_or(path))));
        }
        let (name, prefix) = s3::split(settings.url()).ok_or_else(|| settings.bad_url(s3::URL_FORM))?;
        let prefix =
            String::from_iter(prefix.split('/').filter(|name| !name.is_empty()).map(|name| format!("{name}/")));
        Ok(Store::Bucket(Bucket::connected(name, settings.clone())?, prefix))
    }

    pub fn manifest(&self) -> &'static Manifest {
        if let Store::Bucket(..) = self { &S3 } else { &LOCAL }
    }

    /// The files of a source, in the order of their paths.
    pub fn list(&self, source: &Files) -> Result<Vec<InputFile>> {
        let found = match (self.bucket(source)?, self) {
            (Some((bucket, prefix, path)), _) => s3::find(&bucket, prefix, path, source)?,
            (None, Store::Folder(folder)) => local::find(source, folder)?,
            (None, _) => local::find(source, &source.folder)?,
        };
        listing::select(source, found)
    }

    /// One that was listed.
    pub fn file(&self, source: &Files, leaf: &Leaf) -> Result<InputFile> {
        let content = match self.bucket(source)? {
            Some((bucket, ..)) => Content::Remote(Arc::new(Object::of_leaf(bucket, leaf)?)),
            None => Content::Local,
        };
        let options = Arc::new(source.options.clone());
        InputFile::new(leaf.name.clone().into(), content, leaf.constants.clone(), options, &source.folder)
    }

    /// A remote source's bucket, the prefix of its keys, and its path below that.
    fn bucket<'a>(&'a self, source: &'a Files) -> Result<Option<(Arc<Bucket>, &'a str, &'a str)>> {
        let is_url = source.path.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
        match self {
            Store::Anywhere if is_url => {
                let (name, path) = s3::split(&source.path).ok_or_else(|| source.path.error(s3::URL_FORM))?;
                Ok(Some((Bucket::of_environment(name), "", path)))
            }
            _ if is_url => Err(source.path.error("with a connection, the path starts at the connection's URL")),
            Store::Bucket(bucket, prefix) => Ok(Some((bucket.clone(), prefix, &source.path))),
            _ => Ok(None),
        }
    }
}
