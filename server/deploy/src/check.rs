//! Tries every source of a tablespace file.

use std::path::Path;
use std::sync::Arc;

use keyway_catalog::definition::{Live, Table, Tablespace};
use keyway_engine::{Conformance, Finding, Site, key_parts};
use keyway_protocol::Result;

use crate::{Node, copied};

/// Live sources are read by the node if there is one, and otherwise here, with these node constants.
pub fn check(file: &Path, node: Option<&Node>, constants: Vec<(String, String)>) -> Result<Vec<Finding>> {
    let Tablespace { tables, live, .. } = Tablespace::read(file)?;
    let mut findings = Vec::from_iter(tables.iter().map(|table| deployed(table, &live)));
    findings.extend(match node {
        Some(node) => node.check(&live)?,
        None => copied::runtime()?.block_on(Arc::new(Site::new("", constants)).check(&live))?,
    });
    Ok(findings)
}

/// Runs the suite of connectors against each live source, here and with these node constants.
pub fn conform(file: &Path, constants: Vec<(String, String)>) -> Result<Vec<Conformance>> {
    copied::runtime()?.block_on(Arc::new(Site::new("", constants)).conform(&Tablespace::read(file)?.live))
}

fn deployed(table: &Table, live: &Live) -> Finding {
    let mut rows = 0;
    let mut read = || {
        let source = copied::open(table, live)?;
        key_parts(&table.key, &source.columns()?)?;
        source
            .parts()?
            .into_iter()
            .flatten()
            .try_for_each(|chunk| chunk.map(|chunk| rows += chunk.batch.num_rows() as u64))
    };
    let failure = read().err().map(|error| error.to_string());
    let source = Vec::from_iter(table.from.iter().map(|source| source.name.as_str())).join(", ");
    Finding { table: table.name.clone(), source, rows, failure, ..Finding::default() }
}
