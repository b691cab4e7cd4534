//! MongoDB's collections and views as tables.
//!
//! - `server` is a connection, and `fields` finds a collection's columns;
//! - `cell` says which values a column holds, and `filter` writes the conditions that select exactly those;
//! - `find` runs a select.

mod cell;
mod fields;
mod filter;
mod find;
mod json;
mod server;

use std::sync::Arc;

use async_trait::async_trait;
use keyway_catalog::definition::{Origin, Relation};
use keyway_protocol::{Column, Result, SqlState};

use self::server::Server;
use crate::manifest::{Manifest, Operation::*, Property};
use crate::select::Select;
use crate::{Connector, Description, Leaf, Prepared, Settings};

pub static MANIFEST: Manifest = Manifest {
    name: "mongodb",
    schemes: &["mongodb"],
    properties: &[
        Property::optional("user", "In place of the URL's."),
        Property::secret("password", "In place of the URL's."),
    ],
    behaviours: &[],
    operations: &[ListTables, Project, Filter, Limit],
};

struct MongoDb(Arc<Server>);

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(MongoDb(Server::new(settings)?.into())))
}

#[async_trait]
impl Connector for MongoDb {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn tables(&self, schema: Option<&str>) -> Result<Vec<String>> {
        let names = self.0.database(schema).await?.list_collection_names().authorized_collections(true).await;
        let mut names = names.map_err(|error| self.0.explain(error))?;
        names.retain(|name| !name.starts_with("system."));
        names.sort();
        Ok(names)
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        Ok(vec![Leaf::whole(origin)])
    }

    async fn describe(&self, leaf: &Leaf, expected: &[Column], by_position: bool) -> Result<Description> {
        let wrong = match &*leaf.origin {
            _ if by_position => "the fields of documents have no order; match them by name",
            Origin::Database { fetch, .. } if fetch.split_column.is_some() => "a collection has no split_column",
            Origin::Database { relation: Relation::Table { schema, name }, fetch } => {
                return fields::describe(&self.0, schema.as_deref(), name, fetch, expected).await;
            }
            _ => "a source of MongoDB has a `table`, which names a collection or a view",
        };
        Err(SqlState::BAD_CONFIGURATION.error(wrong))
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        Some(Arc::new(find::Find::new(self.0.clone(), select)?))
    }
}
