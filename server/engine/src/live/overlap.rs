//! Keeps two sources of a table from giving the rows of one file twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyway_catalog::definition::{Origin, Source};
use keyway_connectors::Leaf;
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;

/// A source's share in the files of the sources that would make the same rows of a file.
pub(super) struct Overlap {
    /// Its name. Two may be equal, so they are told apart by address.
    source: Arc<str>,
    /// Which source was the first to list each file.
    listers: Arc<Mutex<HashMap<PathBuf, Arc<str>>>>,
}

impl Overlap {
    /// For each source of a table, unless no other is like it.
    pub fn of(sources: &[Source]) -> Vec<Option<Overlap>> {
        let mut alike = HashMap::<String, Arc<Mutex<_>>>::new();
        let overlap = |source: &Source| {
            let Origin::Files(files) = &source.origin else { return None };
            let Source { connection, node, constants, map, .. } = source;
            let likeness =
                format!("{:?}", (connection, node, constants, map, &files.options.sheet, &files.options.cells));
            Some(Overlap { source: source.name.as_str().into(), listers: alike.entry(likeness).or_default().clone() })
        };
        let all = Vec::from_iter(sources.iter().map(overlap));
        drop(alike);
        all.into_iter().map(|overlap| overlap.filter(|it| Arc::strong_count(&it.listers) > 1)).collect()
    }

    pub fn check(&self, leaves: &[Leaf]) -> Result<()> {
        let mut listers = self.listers.lock();
        for Leaf { name, .. } in leaves {
            let first = listers.entry(name.into()).or_insert_with(|| self.source.clone());
            if !Arc::ptr_eq(first, &self.source) {
                let message = format!("{name} would be read twice, since source {first:?} has it too");
                return Err(SqlState::BAD_CONFIGURATION.error(message));
            }
        }
        Ok(())
    }

    /// For a file that is gone.
    pub fn forget(&self, name: &str) {
        self.listers.lock().remove(Path::new(name));
    }
}
