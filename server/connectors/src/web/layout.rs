//! An endpoint of a service, with its paths parsed.

use std::sync::Arc;

use keyway_catalog::definition::{Endpoint, Located, Paging};
use keyway_protocol::{Result, same_name};

use super::reply::Path;
use super::service::Service;

pub struct Layout {
    pub service: Arc<Service>,
    pub endpoint: Endpoint,
    pub rows: Path,
    /// Of the next page's URL or cursor.
    pub onward: Option<Path>,
    pub total: Option<Path>,
}

impl Layout {
    pub fn new(service: Arc<Service>, endpoint: &Endpoint) -> Result<Layout> {
        let parsed = |path| parsed(path, endpoint.is_xml);
        let all = Located::new(if endpoint.is_xml { "/*/*" } else { "$" }.into(), "");
        let onward = match &endpoint.paging {
            Paging::Next(path) | Paging::Cursor { path, .. } => Some(parsed(path)?),
            _ => None,
        };
        let (rows, total) = (parsed(endpoint.rows.as_ref().unwrap_or(&all))?, endpoint.total.as_ref().map(parsed));
        Ok(Layout { service, endpoint: endpoint.clone(), rows, onward, total: total.transpose()? })
    }

    /// The path that `fields` gives a column.
    pub fn field(&self, column: &str) -> Result<Option<Path>> {
        let Some((_, text)) = self.endpoint.fields.iter().find(|(name, _)| same_name(name, column)) else {
            return Ok(None);
        };
        match parsed(text, self.endpoint.is_xml)? {
            Path::Xml(path) if path.is_absolute() => Err(text.error("a field's path starts at its row, not with /")),
            path => Ok(Some(path)),
        }
    }
}

fn parsed(path: &Located<String>, is_xml: bool) -> Result<Path> {
    Path::parse(path, is_xml).map_err(|why| path.error(why))
}
