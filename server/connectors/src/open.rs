//! Opens the input of a table that is to be deployed.

use keyway_catalog::definition::{self, Connection, Origin};
use keyway_protocol::{Column, Result};

use crate::files::{FileSet, LOCAL, S3, Store};
use crate::{Settings, Source, connect};

/// Finds the files of some sources, without reading a row.
pub fn open(
    sources: &[definition::Source],
    declared: Option<Vec<Column>>,
    connections: &[Connection],
) -> Result<Box<dyn Source>> {
    let sources = sources.iter().map(|source| {
        let connection = connections.iter().find(|connection| Some(&connection.name) == source.connection.as_ref());
        match &source.origin {
            Origin::Files(origin) => Ok((source, &**origin, store(connection)?)),
            _ => Err(source.name.error("this source is not files")),
        }
    });
    Ok(Box::new(FileSet::open(&sources.collect::<Result<Vec<_>>>()?, declared)?))
}

fn store(connection: Option<&Connection>) -> Result<Store> {
    let Some(connection) = connection else { return Ok(Store::Anywhere) };
    let manifest = connect(connection)?.manifest();
    match [LOCAL.name, S3.name].contains(&manifest.name) {
        true => Store::new(Settings::new(connection, manifest)?),
        false => Err(connection.url.error("this is a database; give its source a `table` or a `query`, not a `path`")),
    }
}
