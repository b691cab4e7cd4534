//! JSON and XML web services as tables.
//!
//! - `service` is a connection: the hosts that may be called, their secrets, and one request with its retries;
//! - `layout` is an endpoint with its paths, and `columns` finds where each column comes from;
//! - `requests` turns a query's filters into URLs, and `pages` follows each to its last page, through `cache`;
//! - `reply` and `xml_path` find values in a page, and `scan` makes batches of them.

mod cache;
mod columns;
mod layout;
mod pages;
mod reply;
mod requests;
mod scan;
mod service;
mod urls;
mod xml_path;

use std::sync::Arc;

use async_trait::async_trait;
use keyway_catalog::definition::Origin;
use keyway_protocol::{Column, Error, Result, SqlState};

use self::layout::Layout;
use self::service::Service;
use crate::manifest::{Manifest, Operation};
use crate::select::Select;
use crate::{Connector, Description, Leaf, Prepared, Settings};

pub static MANIFEST: Manifest = Manifest {
    name: "web",
    schemes: &["http", "https"],
    properties: service::PROPERTIES,
    behaviours: &[],
    operations: &[Operation::Project, Operation::Limit],
};

struct Web(Arc<Service>);

fn failed(message: impl Into<String>) -> Error {
    SqlState::SOURCE_FAILED.error(message)
}

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(Web(Service::new(settings)?.into())))
}

#[async_trait]
impl Connector for Web {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        Ok(vec![Leaf::whole(origin)])
    }

    async fn describe(&self, leaf: &Leaf, expected: &[Column], by_position: bool) -> Result<Description> {
        let Origin::Web(endpoint) = &*leaf.origin else {
            return Err(SqlState::BAD_CONFIGURATION.error("a source of a web service has an `endpoint`"));
        };
        if by_position {
            return Err(endpoint.template.error("the fields of a web service have no order; match them by name"));
        }
        columns::describe(Layout::new(self.0.clone(), endpoint)?.into(), expected).await
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        Some(Arc::new(scan::Scan::new(select.plain()?)?))
    }
}
