//! Files in an S3-compatible store. Readers wait here for requests that run on a small runtime of their own.

mod access;
mod find;
mod object;
mod request;

use std::collections::BTreeMap;
use std::sync::Arc;

use keyway_protocol::Result;
use object_store::aws::AmazonS3;
use parking_lot::Mutex;

use crate::Settings;
use access::Access;
pub use find::find;
pub use object::{Download, Object};

pub const URL_FORM: &str = "expected a URL such as s3://bucket/folder";

pub struct Bucket {
    name: String,
    settings: Option<Settings>,
    client: Mutex<Option<(Access, AmazonS3)>>,
}

/// A URL's bucket and key.
pub fn split(url: &str) -> Option<(&str, &str)> {
    let (_, rest) = url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"))?;
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name = !bucket.is_empty() && bucket.bytes().all(|c| c.is_ascii_alphanumeric() || b"-._".contains(&c));
    is_name.then_some((bucket, key))
}

impl Bucket {
    pub fn connected(name: &str, settings: Settings) -> Result<Arc<Bucket>> {
        access::check(&settings)?;
        Ok(Arc::new(Bucket { name: name.into(), settings: Some(settings), client: Mutex::default() }))
    }

    /// Shared by all its sources, and with it its connections and a role's credentials.
    pub fn of_environment(name: &str) -> Arc<Bucket> {
        static BUCKETS: Mutex<BTreeMap<String, Arc<Bucket>>> = Mutex::new(BTreeMap::new());
        let new = || Arc::new(Bucket { name: name.into(), settings: None, client: Mutex::default() });
        BUCKETS.lock().entry(name.into()).or_insert_with(new).clone()
    }

    fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    /// Keys are looked up again for each listing, so that new ones are used without a restart.
    fn renewed_client(&self) -> Result<AmazonS3> {
        let access = Access::find(self.settings.as_ref()).map_err(|error| error.context(self.url("")))?;
        let mut current = self.client.lock();
        if let Some((_, client)) = current.as_ref().filter(|(known, _)| *known == access) {
            return Ok(client.clone());
        }
        let client = access.client(&self.name).map_err(|error| error.context(self.url("")))?;
        *current = Some((access, client.clone()));
        Ok(client)
    }

    fn client(&self) -> Result<AmazonS3> {
        let current = self.client.lock().as_ref().map(|(_, client)| client.clone());
        current.map_or_else(|| self.renewed_client(), Ok)
    }
}
