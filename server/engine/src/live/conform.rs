//! Runs the suite of connectors against live sources.

use std::sync::Arc;

use keyway_catalog::definition::Live;
use keyway_connectors::conformance::{self, Outcome};
use keyway_protocol::Result;

use super::define::with_imports;
use super::fragment::{expected, leaf_constants};
use super::table::own_columns;
use super::{Connections, Site};

/// What the suite found in the first leaf of a source.
pub struct Conformance {
    pub source: String,
    pub outcomes: Vec<Outcome>,
}

impl Site {
    pub async fn conform(self: &Arc<Self>, live: &Live) -> Result<Vec<Conformance>> {
        let (connections, mut found) = (Connections::new(&live.connections), Vec::new());
        for table in with_imports(live, &connections).await? {
            let (_, table) = self.resolve(table, live, &connections).await?;
            for source in &table.sources {
                if source.only_for_queries().is_some() {
                    let verdict = source.probe(&table.shape).await.map(|()| 1).map_err(|error| error.to_string());
                    let outcomes = [("describe", verdict), ("scan", Ok(0))];
                    let outcomes = outcomes.map(|(check, verdict)| Outcome { check, verdict }).into();
                    found.push(Conformance { source: source.name().into(), outcomes });
                    continue;
                }
                let (leaf, definition) = (source.leaves().await?.remove(0), &source.definition);
                let constants = leaf_constants(source, &leaf, &table.shape)?;
                let expected = expected(definition, own_columns(&table.shape), &constants);
                let outcomes = conformance::run(&source.connector, &leaf, &expected, definition.by_position).await;
                found.push(Conformance { source: source.name().into(), outcomes });
            }
        }
        Ok(found)
    }
}
